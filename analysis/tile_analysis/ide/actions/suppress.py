"""`x = f(y)` into the same, under `# tile-lsp: ignore[code]`."""

import ast
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, own_line_statement, start_of
from tile_analysis.ide.cursor import Cursor
from tile_analysis.model.findings import Finding
from tile_analysis.text.edits import Edit


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    found = own_line_statement(cursor)
    if found and not isinstance(found[0], ast.FunctionDef | ast.ClassDef):
        statement, indent = found
        edit = Edit(start_of(finding.span.fragment.span(statement)), f"# tile-lsp: ignore[{finding.code}]\n{indent}")
        yield Action(f"Ignore {finding.code} here", Purpose.FIX, [edit])
