"""`tl.load(p, mask=m)` into `tl.load(p, mask=m, other=-float("inf"))`, with the identity of what its lanes reach."""

from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, call_at, with_keyword
from tile_analysis.ide.cursor import Cursor, values_of
from tile_analysis.model import dtypes
from tile_analysis.model.findings import Cure, Finding
from tile_analysis.model.values import Tensor


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    call, argument = call_at(cursor, finding.span), finding.subject_of(Cure.PASS_ARGUMENT)
    if call is None or argument is None or len(call.args) > 2:
        return
    keyword, _, identity = argument.partition("=")
    loaded = [each.dtypes for _, each in values_of(cursor.telling_runs, call) if isinstance(each, Tensor)]
    if "inf" in identity and any(each <= dtypes.INTEGERS for each in loaded):
        dtype = dtypes.sole(frozenset().union(*loaded))
        if dtype is None:
            return
        argument = f"{keyword}={_extreme(dtype, is_lowest=identity.startswith('-'))}"
    if all(each.arg != keyword for each in call.keywords) and (edit := with_keyword(finding.span, call, argument)):
        yield Action(f"Add `{argument}`", Purpose.FIX, [edit])


def _extreme(dtype: dtypes.DType, is_lowest: bool) -> str:
    """Integers have no infinity."""
    power = f"2**{dtype.bits - dtype.is_signed}"
    return f"{power} - 1" if not is_lowest else f"-({power})" if dtype.is_signed else "0"
