"""`tl.advance(block, (16,))` into `block = tl.advance(block, (16,))`."""

import ast
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, call_at, start_of
from tile_analysis.ide.cursor import Cursor
from tile_analysis.interpret.calls import op_called
from tile_analysis.model.findings import Cure, Finding
from tile_analysis.model.values import External
from tile_analysis.text.edits import Edit


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    is_relevant = finding.subject_of(Cure.KEEP_RESULT) is not None
    call = call_at(cursor, finding.span) if is_relevant else None
    function = cursor.value_of(call.func) if call else None
    statement = next((each for each in cursor.nodes if isinstance(each, ast.Expr) and each.value is call), None)
    if call is None or function is None or statement is None or op_called(function) != "advance":
        return
    pointer = next(iter(call.args), None) if isinstance(function, External) else getattr(call.func, "value", None)
    if isinstance(pointer, ast.Name):
        edit = Edit(start_of(finding.span.fragment.span(statement)), f"{pointer.id} = ")
        yield Action(f"Assign the result to `{pointer.id}`", Purpose.FIX, [edit])
