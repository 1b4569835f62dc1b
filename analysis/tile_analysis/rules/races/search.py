"""Every pair of accesses that could race: proved not to, shown to, or left open.

Algebra comes first because it is quick, the search for a witness second, and the solver's proof last.
"""

from itertools import islice, product

from tile_analysis import limits
from tile_analysis.check.checks import Disproof, SlowCheck, WiderViews
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.rules.races import MISSING_BARRIER, STORE_RACE
from tile_analysis.rules.races.early_unlock import early_releases
from tile_analysis.rules.races.obligations import Obligation, Pair, obligations
from tile_analysis.text.spans import Span
from tile_analysis.verify.aliasing import conflicts, may_share, overlaps, possible_alias, possible_regions, reached
from tile_analysis.verify.counterexample.collisions import meetings
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.prove.agreeing_sizes import holds_for_agreeing_sizes
from tile_analysis.verify.proved import proved
from tile_analysis.verify.refutation import holds_at
from tile_analysis.verify.solver import Solver
from tile_analysis.verify.unproved import why_unproved
from tile_analysis.verify.verdicts import OUT_OF_BUDGET, Judgement, Outcome, Question, Verdict

_APART = "arguments do not share memory, except where the launch is seen to pass one tensor or views of it"
_ONE_CTA = "the launch leaves `num_ctas` at 1"


class _RaceSearch:
    """Takes the obligations of one trace in turn, and keeps what they leave: findings, and reasons for "unknown"."""

    def __init__(self, inquiry: Inquiry, solver: Solver, findings: list[Finding], reasons: list[Note]) -> None:
        self._inquiry, self._solver = inquiry, solver
        self.findings, self.reasons = findings, reasons
        self._reported: set[tuple[Span, tuple[Span, ...]]] = set()  # The places of accesses that have a warning.

    @property
    def _may_be_proved(self) -> bool:
        return not (self.reasons or self.findings)

    def go_through(self, pairs: list[Pair]) -> None:
        unproved = 0
        for obligation in obligations(self._inquiry, pairs):
            if not self._is_worth_a_look(obligation) or obligation.prove(self._inquiry.scene, None):
                continue
            self._search_or_solve(obligation)
            unproved += 1
            if unproved > limits.UNPROVED_PAIRS and not self._may_be_proved:
                break

    def _is_worth_a_look(self, obligation: Obligation) -> bool:
        """Whether it may change the result. Once there can be no proof, it must be able to give a new finding."""
        if not self._inquiry.wants(obligation.code):
            return False
        if any((access.span, access.calls) in self._reported for access in obligation.accesses):
            return False
        return self._may_be_proved or _may_have_witness(self._inquiry, obligation)

    def _search_or_solve(self, obligation: Obligation) -> None:
        """For what the algebra has left open."""
        first, second = obligation.accesses
        if _may_be_synchronised(self._inquiry.trace, first, second):
            self.reasons.append(Note("a call that may be a barrier, before {place}", second.span))
        elif finding := obligation.refute(self._solver):
            self.findings.append(finding)
            # One fault, one diagnostic. A store that is merely repeated may still race with something else.
            if finding.severity is Severity.WARNING:
                self._reported.update((access.span, access.calls) for access in obligation.accesses)
        elif obligation.is_between_programs and self._inquiry.locks.may_order(first, second):
            self.reasons.append(Note("a lock or a wait for other programs, at {place}", second.span))
        elif self._may_be_proved and not self._is_proved_at_last(obligation):
            self.reasons.append(_reason(self._inquiry, obligation, self._solver))

    def _is_proved_at_last(self, obligation: Obligation) -> bool:
        """By the solver, or else for sizes that agree."""
        scene = self._inquiry.scene
        if obligation.prove(scene, self._solver):
            return True
        return holds_for_agreeing_sizes(scene, obligation.accesses, lambda case: obligation.prove(case, None))


def judge_races(inquiry: Inquiry, solver: Solver, why_no_proof: Note | None) -> Judgement:
    """Find the trace's races of the wanted codes, or prove that it has none."""
    pairs = list(islice(conflicts(inquiry.trace), limits.ACCESS_PAIRS + 1))
    reasons = [why_no_proof] if why_no_proof else _unpaired_accesses(inquiry.trace)
    if len(pairs) > limits.ACCESS_PAIRS:
        reasons.append(Note(f"{OUT_OF_BUDGET}: it has more than {limits.ACCESS_PAIRS} pairs of accesses"))
    findings = list(early_releases(inquiry)) if inquiry.wants(MISSING_BARRIER) else []
    search = _RaceSearch(inquiry, solver, findings, reasons)
    search.go_through(pairs)
    return Judgement(search.findings or _grid_of_one(inquiry), _verdict(inquiry, search.findings, search.reasons))


def _verdict(inquiry: Inquiry, findings: list[Finding], reasons: list[Note]) -> Verdict:
    if findings:
        worst = min(findings, key=lambda finding: finding.severity.rank)
        what = "a race" if worst.severity is Severity.WARNING else "a race between writers of the same value"
        return Verdict(Outcome.FOUND, Note(f"{what}, at {{place}}", worst.span))
    if reasons:
        return Verdict(Outcome.UNKNOWN, reasons[0])
    if inquiry.trace.barriers and inquiry.trace.specialization.grid is None:
        return proved(inquiry, _APART, _ONE_CTA)
    return proved(inquiry, _APART)


def _may_be_synchronised(trace: Trace, first: Access, second: Access) -> bool:
    """Whether a call that we cannot see lies between the two. It may be a library's barrier for the whole grid."""
    return any(first.position < position <= second.position for position in trace.possible_barriers)


def _may_have_witness(inquiry: Inquiry, obligation: Obligation) -> bool:
    if obligation.may_have_witness is not None:
        return obligation.may_have_witness
    first, second = obligation.accesses
    found = meetings(inquiry.exact_trace, first, second)
    # Only the programs that make one store can collide whatever the unknown sizes are.
    return bool(found) and (not found[0].is_vague or (obligation.is_between_programs and first is second))


def _reason(inquiry: Inquiry, obligation: Obligation, solver: Solver) -> Note:
    """Why an obligation has neither a proof nor a witness."""
    first, second = obligation.accesses
    if obligation.obstacle:
        return Note(f"{obligation.obstacle}, at {{place}}", second.span)
    if not all(overlap.is_certain for overlap in overlaps(inquiry.trace, first.region, second.region)):
        return Note(f"`{first.region}` and `{second.region}` may be parts of one tensor, at {{place}}", second.span)
    return why_unproved(inquiry, obligation.accesses, solver, "neither a proof nor a witness")


def _unpaired_accesses(trace: Trace) -> list[Note]:
    """A reason for "unknown", if two accesses may conflict and are in no pair, since their regions are not known."""
    accesses = reached(trace)
    for lost in accesses:
        if lost.region is None and _may_conflict(trace, lost, accesses):
            return [Note("a pointer that cannot be followed, at {place}", lost.span)]
    if pair := possible_alias(trace):
        first, second = pair
        return [Note(f"`{first.region}` and `{second.region}` may be one tensor, at {{place}}", second.span)]
    return []


def _may_conflict(trace: Trace, lost: Access, accesses: list[Access]) -> bool:
    """Whether an access in no one region may share memory with one whose order would matter."""
    rivals = [access for access in accesses if access.effect is not lost.effect or access.effect is Effect.WRITE]
    theirs = {region for rival in rivals for region in possible_regions(trace, rival)}
    pairs = product(possible_regions(trace, lost), theirs)
    return any(None in (one, other) or may_share(trace, one, other) for one, other in pairs)


def _grid_of_one(inquiry: Inquiry) -> list[Finding]:
    """A hint at the first store, if the kernel reads no program id and has no launch in sight."""
    trace = inquiry.trace
    if trace.specialization.grid is not None or trace.axes_read or trace.unseen:
        return []
    for access in reached(trace):
        is_plain_store = access.effect is Effect.WRITE and not inquiry.locks.may_order(access, access)
        if is_plain_store and inquiry.exact_trace.of(access):
            message = "this kernel reads no program id, so it is safe only on a grid of one program"
            advice = "on a larger grid, every program makes this same store"
            return [Finding(STORE_RACE, Severity.HINT, access.span, message, help=advice, calls=access.calls)]
    return []


def _rules_out(inquiry: Inquiry, finding: Finding, solver: Solver) -> bool:
    """Whether a launch's trace proves that a wider view's race cannot happen."""

    def is_safe(accesses: list[Access], partners: list[Access]) -> bool:
        return _cannot_race(inquiry, finding.code, accesses, partners or accesses, solver)

    return holds_at(inquiry, finding, is_safe)


def _cannot_race(inquiry: Inquiry, code: str, accesses: list[Access], partners: list[Access], solver: Solver) -> bool:
    """Whether each obligation of this code, between one of the accesses and one of their partners, is proved."""
    pairs = [
        (first, second)
        for first, second in conflicts(inquiry.trace)
        if (first in accesses and second in partners) or (second in accesses and first in partners)
    ]
    for obligation in obligations(inquiry, pairs):
        first, second = obligation.accesses
        is_meant = first is second or obligation.is_between_programs == (code != MISSING_BARRIER)
        if obligation.may_have_witness is False:
            continue  # Which thread holds a lane is left open, but the launch's options leave no hazard to report.
        if is_meant and not (obligation.prove(inquiry.scene, None) or obligation.prove(inquiry.scene, solver)):
            return False
    return True


RACE_SEARCH = SlowCheck(
    search=judge_races, question=Question.RACES, proves=True, wider_views=WiderViews(rules_out=_rules_out)
)
A_RACE = Disproof(Question.RACES, "a race")
