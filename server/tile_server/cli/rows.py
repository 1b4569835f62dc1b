"""Diagnostics as a command prints them: with the user's spelling of each path, and in a notebook by cell."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tile_analysis.check.diagnostics import Diagnostic
from tile_analysis.text.spans import Location
from tile_server.cli.tasks import Outcome, Setup
from tile_server.workspace.cells.line_mentions import with_lines_respelled
from tile_server.workspace.files import relative_path


class Place(NamedTuple):
    """A location, whose lines count within its cell if it has one."""

    location: Location
    cell: int | None = None

    def __str__(self) -> str:
        cell = "" if self.cell is None else f"cell {self.cell}:"
        return f"{self.location.path}:{cell}{self.location.line}:{self.location.column}"


@dataclass(frozen=True)
class Row:
    """One diagnostic, ready to print. Its own locations are superseded by `place` and `related`."""

    diagnostic: Diagnostic
    place: Place
    related: list[tuple[Place, str]]
    source: str  # The line on which it starts.
    fingerprint: str | None
    setups: list[Setup]  # Those under which it holds, if the command checks several.


def rows_of(outcomes: Sequence[Outcome]) -> list[Row]:
    return [_row(diagnostic, outcome) for outcome in outcomes for diagnostic in outcome.diagnostics]


def _row(diagnostic: Diagnostic, outcome: Outcome) -> Row:
    place = _place(diagnostic.location, outcome)
    identity = outcome.identities.get(outcome.occurrences_of(diagnostic)[0])

    def words(text: str) -> str:
        return _by_cell(text, place.cell, outcome)

    source = outcome.lines.get(diagnostic.location.line, "")
    if outcome.notebook and place.cell is not None:
        source = outcome.notebook.cell_at(diagnostic.location.line).lines[place.location.line - 1]
    return Row(
        diagnostic=replace(
            diagnostic,
            headline=words(diagnostic.headline),
            label=words(diagnostic.label),
            notes=tuple(map(words, diagnostic.notes)),
            help=words(diagnostic.help),
        ),
        place=place,
        related=[(_place(location, outcome), words(text)) for location, text in diagnostic.related],
        source=source,
        fingerprint=identity.fingerprint if identity else None,
        setups=outcome.setups.get(diagnostic, []),
    )


def _place(location: Location, outcome: Outcome) -> Place:
    """Spell a path the way the user spelt the file that led to it."""
    task = outcome.task
    if location.path != task.path:
        return Place(location if os.path.isabs(task.shown) else location._replace(path=relative_path(location.path)))
    location = location._replace(path=task.shown)
    if not (outcome.notebook and outcome.notebook.cells):
        return Place(location)
    cell = outcome.notebook.cell_at(location.line)
    line, end_line = (min(own - cell.first_line + 1, len(cell.lines)) for own in (location.line, location.end_line))
    return Place(location._replace(line=line, end_line=end_line), cell.number)


def _by_cell(text: str, home: int | None, outcome: Outcome) -> str:
    """Turn "line 12" into "line 3", or into "line 3 of cell 4" if that is not the home cell."""
    notebook = outcome.notebook
    if notebook is None or home is None:
        return text

    def spelling(line: int) -> str:
        cell = notebook.cell_at(line)
        return f"line {line - cell.first_line + 1}" + ("" if cell.number == home else f" of cell {cell.number}")

    return with_lines_respelled(text, spelling)
