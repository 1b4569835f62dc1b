"""A quick tree for a chunk in which a line is being typed. Repair reads all of a long kernel, which takes too long."""

import re

from tile_analysis.syntax.chunks import Chunk
from tile_analysis.syntax.trees import DAMAGED, parse
from tile_analysis.text.line_changes import LineChanges

_TARGETS = re.compile(r"\s*+(\w+(?: *, *\w+)*) *(?::[^=]*|[-+*/%&|^@<>]{1,2})?=(?!=)")
_MOST_LINES = 20


def parse_around_edits(chunk: Chunk, earlier: Chunk) -> None:
    """Give a new chunk a tree with stand-ins for its half-typed lines, if it is only those that Python rejects."""
    if chunk.is_parsed or chunk.take_tree_of(chunk.text):
        return
    changed = [number for change in LineChanges(earlier.lines, chunk.lines).changes for number in change.new]
    suspects = {*changed, *(damage.line for damage in earlier.damages)}
    if len(suspects) > _MOST_LINES:
        return
    damaged = {number for number, line in enumerate(chunk.lines, 1) if number in suspects and not _is_sound(line)}
    for stand_in in (_as_statement, _as_argument):
        lines = (stand_in(line) if number in damaged else line for number, line in enumerate(chunk.lines, 1))
        if chunk.take_tree_of("\n".join(lines)):
            return


def _is_sound(line: str) -> bool:
    statement = line.strip()
    if statement.endswith(":"):
        statement += " pass"
    try:
        parse(statement)
    except (SyntaxError, RecursionError, MemoryError):
        return False
    return True


def _as_statement(line: str) -> str:
    """It binds what the line seems to."""
    targets = _TARGETS.match(line)
    return _indent_of(line) + (f"{targets[1]} = {DAMAGED}" if targets else DAMAGED)


def _as_argument(line: str) -> str:
    """For a line inside a call's brackets."""
    return f"{_indent_of(line)}{DAMAGED}={DAMAGED},"


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
