"""`tl.load(p, mask=m)` into `tl.load(p, mask=m, other=-float("inf"))`, with the identity of what its lanes reach."""

import re
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, call_at, with_keyword
from tile_analysis.ide.cursor import Cursor, values_of
from tile_analysis.model import dtypes
from tile_analysis.model.findings import Code, Finding
from tile_analysis.model.values import Tensor


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    call = call_at(cursor, finding.span) if finding.code is Code.UNDEFINED_LANES else None
    argument = re.match(r"pass `((\w+)=[^`]+)`", finding.help)
    if call is None or argument is None or len(call.args) > 2 or any(each.arg == argument[2] for each in call.keywords):
        return
    loaded = [value for _, value in values_of(cursor.runs, call) if isinstance(value, Tensor)]
    if "inf" in argument[1] and any(each.dtypes <= dtypes.INTEGERS for each in loaded):
        return
    if edit := with_keyword(finding.span, call, argument[1]):
        yield Action(f"Add `{argument[1]}`", Purpose.FIX, [edit])
