"""`tl.math.tanh(x)` into `libdevice.tanh(x)`, with the import if the file lacks it."""

import ast
import re
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, spelling, start_of
from tile_analysis.ide.cursor import Cursor
from tile_analysis.model.findings import Cure, Finding
from tile_analysis.text.edits import Edit


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    member = finding.subject_of(Cure.USE_FUNCTION)
    if member is None or cursor.kernel is None:
        return
    span = finding.span.fragment.span
    if not any(isinstance(each, ast.Attribute) and span(each) == finding.span for each in cursor.nodes):
        return
    new = spelling(cursor, member)
    if new and ".extra." not in new:
        yield Action(f"Use `{new}`", Purpose.FIX, [Edit(finding.span, new)], is_safe=True)
    elif member.startswith("extra."):
        yield from _with_import(cursor, finding, member.removeprefix("extra."))


def _with_import(cursor: Cursor, finding: Finding, new: str) -> Iterator[Action]:
    chunks = [index.chunk for index in cursor.report.module.indexes]
    statements = [(chunk, each) for chunk in chunks for each in chunk.statements]
    # `tl.libdevice` is an attribute, and cannot clash.
    is_taken = any(re.search(r"(?<![.\w])libdevice\b", chunk.text) for chunk in chunks)
    imports = (
        chunk.span(each)
        for chunk, each in statements
        if isinstance(each, ast.Import | ast.ImportFrom) and each.col_offset == 0 and "triton" in ast.unparse(each)
    )
    if not is_taken and (first := next(imports, None)):
        edits = [Edit(start_of(first), "from triton.language.extra import libdevice\n"), Edit(finding.span, new)]
        yield Action(f"Use `{new}`", Purpose.FIX, edits, is_safe=True)
