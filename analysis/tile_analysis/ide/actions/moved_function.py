"""`tl.math.tanh(x)` into `libdevice.tanh(x)`, with the import if the file lacks it."""

import ast
import re
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, spelling, start_of
from tile_analysis.ide.cursor import Cursor
from tile_analysis.model.findings import Code, Finding
from tile_analysis.text.edits import Edit


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    moved = re.match(r"use (tl|libdevice)\.(\w+)(,|$)", finding.help) if finding.code is Code.UNKNOWN_NAME else None
    span = finding.span.fragment.span
    old = next((each for each in cursor.nodes if isinstance(each, ast.Attribute) and span(each) == finding.span), None)
    # Under another name it is another function, whose arguments may differ.
    if moved is None or old is None or old.attr != moved[2] or cursor.kernel is None:
        return
    if moved[1] == "tl":
        if new := spelling(cursor, old.attr):
            yield Action(f"Use `{new}`", Purpose.FIX, [Edit(finding.span, new)])
        return
    new = spelling(cursor, f"extra.libdevice.{old.attr}")
    if new and ".extra." not in new:
        yield Action(f"Use `{new}`", Purpose.FIX, [Edit(finding.span, new)])
        return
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
        new, line = f"libdevice.{old.attr}", "from triton.language.extra import libdevice\n"
        yield Action(f"Use `{new}`", Purpose.FIX, [Edit(start_of(first), line), Edit(finding.span, new)])
