"""One version of a notebook, and where each cell lies in the text that they make together."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from lsprotocol import types

from tile_server.lsp.documents import Document
from tile_server.lsp.notebooks.script import CellScript, joined
from tile_server.lsp.positions import Columns


@dataclass(frozen=True, eq=False)
class Cell:
    document: Document
    is_python: bool

    @cached_property
    def script(self) -> CellScript:
        if not self.is_python:
            return CellScript("\n" * len(self.document.lines))
        return CellScript("".join(line.rstrip("\r\n") + "\n" for line in self.document.lines))


@dataclass(frozen=True)
class Placed:
    cell: Cell
    number: int  # From 1, among all cells, as an editor counts them.
    first_line: int  # In the joined text, from 0.

    @property
    def uri(self) -> str:
        return self.cell.document.uri


@dataclass(frozen=True, eq=False)
class Notebook:
    uri: str
    version: int
    order: tuple[str, ...]  # The URIs of the cells; a client may list one whose text it does not send.
    cells: Mapping[str, Cell]

    @staticmethod
    def opened(params: types.DidOpenNotebookDocumentParams) -> "Notebook":
        given = params.notebook_document
        order = tuple(each.document for each in given.cells)
        return Notebook(given.uri, given.version, order, _cells(params.cell_text_documents))

    def changed(self, params: types.DidChangeNotebookDocumentParams, columns: Columns) -> "Notebook":
        order, cells = list(self.order), dict(self.cells)
        change = params.change.cells or types.NotebookDocumentCellChanges()
        if structure := change.structure:
            splice = structure.array
            order[splice.start : splice.start + splice.delete_count] = [each.document for each in splice.cells or ()]
            for closed in structure.did_close or ():
                cells.pop(closed.uri, None)
            cells |= _cells(structure.did_open or ())
        for content in change.text_content or ():
            if cell := cells.get(content.document.uri):
                edited = cell.document.edited(content.changes, content.document.version, columns)
                cells[content.document.uri] = replace(cell, document=edited)
        return Notebook(self.uri, params.notebook_document.version, tuple(order), cells)

    @cached_property
    def layout(self) -> list[Placed]:
        known = [(self.cells[uri], number) for number, uri in enumerate(self.order, 1) if uri in self.cells]
        starts = accumulate((len(cell.document.lines) + 1 for cell, _ in known), initial=0)
        return [Placed(cell, number, start) for (cell, number), start in zip(known, starts, strict=False)]

    @property
    def text(self) -> str:
        return joined([placed.cell.script for placed in self.layout])

    def find(self, uri: str) -> Placed | None:
        return next((each for each in self.layout if each.uri == uri), None)

    def at(self, line: int) -> Placed:
        """The cell around a line of the joined text. The notebook must have a cell."""
        return self.layout[max(bisect_right(self.layout, line, key=lambda each: each.first_line) - 1, 0)]


def _cells(items: Iterable[types.TextDocumentItem]) -> dict[str, Cell]:
    return {
        each.uri: Cell(Document(each.uri, each.uri, each.text, each.version), each.language_id == "python")
        for each in items
    }
