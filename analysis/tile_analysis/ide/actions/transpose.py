"""`tl.dot(a, b)` into `tl.dot(a, tl.trans(b))`."""

import re
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, call_at, rank_of, spelling, wrapped
from tile_analysis.ide.cursor import Cursor
from tile_analysis.model.findings import Code, Finding


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    call = call_at(cursor, finding.span) if finding.code is Code.SHAPE_MISMATCH else None
    side = re.match("transpose the (left|right) operand", finding.help)
    if call is None or side is None or len(call.args) < 2:
        return
    operand, function = call.args[side[1] == "right"], spelling(cursor, "trans")
    # What `tl.trans` does to a higher rank depends on the version.
    if function and rank_of(cursor, operand) == 2:
        yield Action(side[0].capitalize(), Purpose.FIX, wrapped(finding.span.fragment.span(operand), function))
