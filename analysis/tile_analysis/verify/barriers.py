"""Barriers that order nothing."""

from collections.abc import Iterator
from itertools import islice

from tile_analysis.model import limits
from tile_analysis.model.accesses import Access, Effect, Step
from tile_analysis.model.findings import Code, Finding, Severity
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.ordering import Exposure, exposures
from tile_analysis.verify.proofs.pairs import keep_their_position
from tile_analysis.verify.sharing import conflicts, possible_alias


def redundant_barriers(inquiry: Inquiry) -> Iterator[Finding]:
    """Each may go even if the ones reported before it have gone. A helper's barrier may serve another caller."""
    trace = inquiry.trace
    may_be_helper = trace.specialization.grid is None and not trace.axes_read
    if not trace.barriers or may_be_helper or any(each.is_volatile or each.region is None for each in trace.accesses):
        return
    pairs = list(islice(conflicts(trace), limits.ACCESS_PAIRS + 1))
    if len(pairs) * len(trace.barriers) > limits.ACCESS_PAIRS or possible_alias(trace):
        return
    kept: list[Step] = list(trace.barriers)
    for span in dict.fromkeys(each.span for each in trace.barriers if not each.calls):
        others = [each for each in kept if each.span != span]
        if all(_is_harmless(inquiry, each) for pair in pairs for each in _uncovered(pair, kept, others)):
            kept = others
            message = "this barrier orders nothing: no cell passes between tile positions across it"
            advice = "remove it, unless it is there to steer the compiler"
            advice += "" if trace.specialization.grid else ", or two arguments may share memory"
            yield Finding(Code.REDUNDANT_BARRIER, Severity.HINT, span, message, help=advice)


def _uncovered(pair: tuple[Access, Access], before: list[Step], after: list[Step]) -> list[Exposure]:
    anyway = {each for each in exposures(*pair, before) if each.is_certain}
    return [each for each in exposures(*pair, after) if each not in anyway]


def _is_harmless(inquiry: Inquiry, exposure: Exposure) -> bool:
    # One thread stores a scalar and every thread loads it, so there one position is not one thread.
    is_broadcast = any(each.effect is Effect.READ and each.shape == () for each in (exposure.earlier, exposure.later))
    return keep_their_position(inquiry.scene, exposure, None, may_meet=not is_broadcast)
