"""Barriers that order nothing."""

from collections.abc import Iterator
from itertools import islice

from tile_analysis.model import limits
from tile_analysis.model.accesses import Step
from tile_analysis.model.findings import Code, Finding, Severity
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.ordering import exposures
from tile_analysis.verify.proofs.pairs import keep_their_position
from tile_analysis.verify.races import involves_store
from tile_analysis.verify.sharing import conflicts


def redundant_barriers(inquiry: Inquiry) -> Iterator[Finding]:
    """Each may go even if the ones reported before it have gone. A helper's barrier may serve another caller."""
    trace = inquiry.trace
    if not trace.barriers or any(each.is_volatile or each.region is None for each in trace.accesses):
        return
    pairs = list(islice(filter(involves_store, conflicts(trace)), limits.ACCESS_PAIRS + 1))
    kept: list[Step] = list(trace.barriers)
    for span in dict.fromkeys(
        each.span for each in trace.barriers if not each.calls and len(pairs) <= limits.ACCESS_PAIRS
    ):
        others = [each for each in kept if each.span != span]
        uncovered = (
            each
            for pair in pairs
            for each in exposures(*pair, others)
            if each not in set(exposures(*pair, kept)) or not each.is_certain
        )
        if all(keep_their_position(inquiry.scene, each, None) for each in uncovered):
            kept = others
            message = "this barrier orders nothing: no cell passes between tile positions across it"
            advice = "remove it" if trace.specialization.grid else "remove it, unless two arguments may share memory"
            yield Finding(Code.REDUNDANT_BARRIER, Severity.HINT, span, message, help=advice)
