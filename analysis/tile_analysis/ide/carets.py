"""From an editor's line and column to a chunk's span and back, for the requests that range over a project."""

from typing import NamedTuple

from tile_analysis.db.definitions import ChunkIndex
from tile_analysis.db.modules import Module
from tile_analysis.db.project import Project
from tile_analysis.text.spans import Location, Span, locate


class Caret(NamedTuple):
    """An empty span, and the chunk that it is in."""

    owner: ChunkIndex
    span: Span


def caret_at(module: Module, line: int, column: int) -> Caret | None:
    """Both numbers count from 1. None if no chunk starts at or above the line."""
    above = [index for index in module.indexes if module.first_lines[index.chunk] <= line]
    if not above:
        return None
    chunk = above[-1].chunk
    line = min(line - module.first_lines[chunk] + 1, len(chunk.lines))
    offset = len(chunk.lines[line - 1][: column - 1].encode())
    return Caret(above[-1], Span(chunk, line=line, column=offset, end_line=line, end_column=offset))


def located_in(project: Project, span: Span) -> Location:
    module = project.module(span.fragment.path)
    return locate(span, module.first_lines.get(span.fragment, 1) if module else 1)
