"""Put `tl.debug_barrier()` before an access that needs one, or take out one that orders nothing."""

import ast
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, own_line_statement, removal, spelling, start_of
from tile_analysis.ide.cursor import Cursor
from tile_analysis.model.findings import Code, Finding
from tile_analysis.text.edits import Edit
from tile_analysis.text.spans import covers


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    found = own_line_statement(cursor)
    if found is None or not isinstance(found[0], ast.Expr | ast.Assign | ast.AugAssign):
        return
    span = finding.span.fragment.span(found[0])
    if finding.code is Code.MISSING_BARRIER and (barrier := spelling(cursor, "debug_barrier")):
        # Two accesses in one statement have no place between them.
        if not any(note.span and covers(span, note.span) for note in finding.notes):
            edit = Edit(start_of(span), f"{barrier}()\n{found[1]}")
            yield Action("Insert a barrier before this", Purpose.FIX, [edit], is_safe=True)
    elif finding.code is Code.REDUNDANT_BARRIER and span == finding.span:
        blocks = (getattr(each, field, None) for each in cursor.nodes for field in ("body", "orelse"))
        edit = Edit(span, "pass") if [found[0]] in blocks else removal(span)
        yield Action("Remove this barrier", Purpose.FIX, [edit])
