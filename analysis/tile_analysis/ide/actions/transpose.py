"""`tl.dot(a, b)` into `tl.dot(a, tl.trans(b))`."""

from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, call_at, rank_of, spelling, wrapped
from tile_analysis.ide.cursor import Cursor
from tile_analysis.model.findings import Cure, Finding


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    call, side = call_at(cursor, finding.span), finding.subject_of(Cure.TRANSPOSE)
    if call is None or side is None or len(call.args) < 2:
        return
    operand, function = call.args[side == "right"], spelling(cursor, "trans")
    # What `tl.trans` does to a higher rank depends on the version.
    if function and rank_of(cursor, operand) == 2:
        yield Action(
            f"Transpose the {side} operand", Purpose.FIX, wrapped(finding.span.fragment.span(operand), function)
        )
