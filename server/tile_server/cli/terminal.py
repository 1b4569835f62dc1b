"""Diagnostics for a person to read."""

import os
import re
import sys
import unicodedata
from collections.abc import Sequence
from functools import partial

from tile_analysis.model.findings import Severity
from tile_server.cli.rows import Row

_COLOURS = {Severity.ERROR: "1;31", Severity.WARNING: "1;33", Severity.HINT: "1;36"}
_BOLD, _GUTTER = "1", "34"
_WIDEST_LINE = 200
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def printable(text: str) -> str:
    """Replace tabs and control characters, so that the user's text cannot drive the terminal."""
    return _CONTROL_CHARACTER.sub("\ufffd", text.replace("\t", "    "))


def _width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    spacing = (character for character in printable(text) if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)


def _painted(text: str, style: str, coloured: bool) -> str:
    return f"\033[{style}m{printable(text)}\033[0m" if coloured else printable(text)


def _heading(row: Row, coloured: bool) -> str:
    diagnostic = row.diagnostic
    kind = _painted(f"{diagnostic.severity} {diagnostic.code}:", _COLOURS[diagnostic.severity], coloured)
    return f"{_painted(f'{row.place}:', _BOLD, coloured)} {kind} {printable(diagnostic.headline)}"


def render_concisely(rows: Sequence[Row]) -> str:
    """One line for each diagnostic. Where there are several setups, its last note says under which it holds."""
    coloured, lines = _wants_colour(), []
    for row in rows:
        scope = f" ({row.diagnostic.notes[-1]})" if row.setups else ""
        lines.append(f"{_heading(row, coloured)}{scope}\n")
    return "".join(lines)


def render(rows: Sequence[Row]) -> str:
    coloured = _wants_colour()
    return "".join(_rendered(row, coloured) for row in rows)


def _rendered(row: Row, coloured: bool) -> str:
    """One diagnostic: its heading, its source line with carets under the fault, its notes and its help."""
    paint = partial(_painted, coloured=coloured)
    diagnostic, where = row.diagnostic, row.place.location
    colour, lines = _COLOURS[diagnostic.severity], [_heading(row, coloured)]
    if source := row.source:
        # Of a very long line, only the part around the fault is shown.
        skipped = max(0, where.column - _WIDEST_LINE // 2) if len(source) > _WIDEST_LINE else 0
        end = where.end_column - 1 if where.end_line == where.line else len(source.rstrip())
        visible = source[skipped : skipped + _WIDEST_LINE]
        before, marked = visible[: where.column - 1 - skipped], visible[where.column - 1 - skipped : end - skipped]
        number = f"{where.line:>5}"
        underline = f"{'^' * max(_width(marked), 1)} {diagnostic.label}".rstrip()
        lines.append(f"{paint(f'{number} |', _GUTTER)} {printable(visible)}")
        lines.append(f"{paint(' ' * len(number) + ' |', _GUTTER)} {' ' * _width(before)}{paint(underline, colour)}")
    lines += [f"  {paint('note:', _BOLD)} {printable(note)}" for note in diagnostic.notes]
    if diagnostic.help:
        lines.append(f"  {paint('help:', _BOLD)} {printable(diagnostic.help)}")
    return "\n".join(lines) + "\n\n"
