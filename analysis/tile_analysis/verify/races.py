"""Every pair of accesses that could race: proved not to, shown to, or left open.

Algebra comes first because it is quick, the search for a witness second, and the solver's proof last.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model import limits
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Code, Finding, Note, Severity
from tile_analysis.text.spans import Span
from tile_analysis.verify.between_programs import race_between_programs
from tile_analysis.verify.inquiry import Budget, Inquiry, obstacle
from tile_analysis.verify.ordering import exposures
from tile_analysis.verify.proofs.pairs import keep_their_position, stay_in_one_program
from tile_analysis.verify.sharing import conflicts, may_share, overlaps, possible_alias, possible_regions, reached
from tile_analysis.verify.smt import Solve
from tile_analysis.verify.verdicts import OUT_OF_BUDGET, Outcome, Verdict
from tile_analysis.verify.within_program import is_reduced_into, race_within_program


class _Obligation(NamedTuple):
    accesses: tuple[Access, Access]
    prove: Callable[[Solve | None], bool]
    refute: Callable[[Solve], Finding | None]
    is_between_programs: bool


def _obligations(inquiry: Inquiry, pairs: list[tuple[Access, Access]]) -> Iterator[_Obligation]:
    for pair in pairs:
        prove = partial(stay_in_one_program, inquiry.scene, *pair)
        yield _Obligation(pair, prove, partial(race_between_programs, inquiry, *pair), True)
    for pair in pairs:
        for exposure in exposures(*pair, inquiry.trace.barriers):
            is_reduced = is_reduced_into(inquiry.trace, exposure)
            if not (is_reduced and exposure.later.shape == ()):
                # The model does not say whether an atomic is complete before a later plain read.
                has_store = any(each.effect is Effect.WRITE for each in pair)
                searched = exposure._replace(is_certain=exposure.is_certain and has_store and not is_reduced)
                prove = partial(keep_their_position, inquiry.scene, exposure)
                yield _Obligation(pair, prove, partial(race_within_program, inquiry, searched), False)


def judge_races(inquiry: Inquiry, budget: Budget, gap: Note | None) -> tuple[Verdict, list[Finding]]:
    """With a `gap`, no proof is tried beyond what spares the search."""
    trace = inquiry.trace
    pairs = list(islice(conflicts(trace), limits.ACCESS_PAIRS + 1))
    reasons = [gap] if gap else _blind_spots(trace)
    if len(pairs) > limits.ACCESS_PAIRS:
        reasons.append(Note(f"{OUT_OF_BUDGET}: it has more than {limits.ACCESS_PAIRS} pairs of accesses"))
    findings: list[Finding] = []
    reported: set[tuple[Span, tuple[Span, ...]]] = set()
    unproved = 0
    for accesses, prove, refute, is_between_programs in _obligations(inquiry, pairs):
        places = {(each.span, each.calls) for each in accesses}
        # Once there can be no proof, a pair that can have no witness is not worth a look.
        is_moot = (reasons or findings) and not all(map(inquiry.sites.of, accesses))
        if is_moot or not reported.isdisjoint(places) or prove(None):
            continue
        if finding := refute(budget.solve):
            findings.append(finding)
            # One fault, one diagnostic. A store that is merely repeated may still race with something else.
            reported |= places if finding.severity is Severity.WARNING else set()
        elif is_between_programs and inquiry.locks.may_order(*accesses):
            reasons.append(Note("a lock or a wait for other programs, at {place}", accesses[1].span))
        elif reasons or findings or not prove(budget.solve):
            reasons.append(_reason(inquiry, accesses, budget))
        unproved += 1
        if unproved > limits.UNPROVED_PAIRS and (reasons or findings):
            break
    if findings:
        worst = min(findings, key=lambda each: each.severity is Severity.HINT)
        what = "a race" if worst.severity is Severity.WARNING else "a race between writers of the same value"
        return Verdict(Outcome.FOUND, Note(f"{what}, at {{place}}", worst.span)), findings
    return Verdict(Outcome.UNKNOWN, reasons[0]) if reasons else Verdict(Outcome.PROVED), _grid_of_one(inquiry)


def _reason(inquiry: Inquiry, accesses: tuple[Access, Access], budget: Budget) -> Note:
    first, second = accesses
    if not all(each.is_certain for each in overlaps(inquiry.trace, first.region, second.region)):
        return Note(f"`{first.region}` and `{second.region}` may be parts of one tensor, at {{place}}", second.span)
    return obstacle(inquiry, accesses, budget, "neither a proof nor a witness")


def _blind_spots(trace: Trace) -> list[Note]:
    """An access in no one region is in no pair, which is harmless only if nothing could be paired with it."""
    accesses = reached(trace)
    for lost in (each for each in accesses if each.region is None):
        own = possible_regions(trace, lost)
        rivals = [each for each in accesses if each.effect is not lost.effect or each.effect is Effect.WRITE]
        theirs = {region for each in rivals for region in possible_regions(trace, each)}
        if any(None in (one, other) or may_share(trace, one, other) for one in own for other in theirs):
            return [Note("a pointer that cannot be followed, at {place}", lost.span)]
    if pair := possible_alias(trace):
        return [Note(f"`{pair[0].region}` and `{pair[1].region}` may be one tensor, at {{place}}", pair[1].span)]
    return []


def _grid_of_one(inquiry: Inquiry) -> list[Finding]:
    trace = inquiry.trace
    if trace.specialization.grid is not None or trace.axes_read or trace.unseen:
        return []
    stores = [
        each
        for each in reached(trace)
        if each.effect is Effect.WRITE and not inquiry.locks.may_order(each, each) and inquiry.sites.of(each)
    ]
    message = "this kernel reads no program id, so it is safe only on a grid of one program"
    advice = "on a larger grid, every program makes this same store"
    return [
        Finding(Code.STORE_RACE, Severity.HINT, each.span, message, help=advice, calls=each.calls)
        for each in stores[:1]
    ]
