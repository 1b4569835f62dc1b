"""A kernel's verdicts on races and bounds, from those of all its scenarios."""

from collections.abc import Iterator
from typing import NamedTuple

from tile_analysis.check.caller_sizes import caller_with_other_sizes
from tile_analysis.check.contracts import contract
from tile_analysis.check.judged_scenarios import distinct_scenarios, fails_to_compile, judged_scenarios, needs_proof
from tile_analysis.check.judgements import believed, judgements_of, standing_findings
from tile_analysis.check.kernels import KernelReport
from tile_analysis.launch.records import Role
from tile_analysis.model.findings import Code, Finding, Note, Severity
from tile_analysis.model.needs import Status
from tile_analysis.verify.verdicts import OUT_OF_BUDGET, Outcome, Question, Verdict, overall, unknown

_PENDING = unknown("no proof has been tried")


class Verdicts(NamedTuple):
    """A kernel's verdict on each `Question`."""

    races: Verdict
    bounds: Verdict


def verdicts(kernel: KernelReport) -> Verdicts:
    """The kernel's verdicts, by what the slow checks have found so far."""
    shared = list(_of_the_launches(kernel))
    if any(requirement.status is Status.BROKEN for requirement in contract(kernel)):
        shared.append(unknown("a launch breaks its contract"))
    own = [finding for finding in kernel.findings if finding.severity is not Severity.HINT]
    faults = [*standing_findings(kernel), *own]

    def verdict_on(question: Question) -> Verdict:
        return overall([*shared, *_of_the_scenarios(kernel, question), *_of_faults(kernel, faults, question)])

    return Verdicts(races=verdict_on(Question.RACES), bounds=verdict_on(Question.BOUNDS))


def _of_the_launches(kernel: KernelReport) -> Iterator[Verdict]:
    """What holds for any question, since the judged traces may not be all that the kernel does."""
    if reason := _why_not_all_is_judged(kernel):
        yield unknown(reason)
    if kernel.unfollowed:
        yield Verdict(Outcome.UNKNOWN, kernel.unfollowed)
    if kernel.unseen_call:
        yield Verdict(Outcome.UNKNOWN, Note("a call that cannot be followed, at {place}", kernel.unseen_call))
    direct = {launch.site for launch in kernel.launches if not launch.callers}
    if indirect := [launch for launch in kernel.launches if launch.site not in direct]:
        crosses_files = any(launch.crosses_files and launch.role is Role.MAIN for launch in indirect)
        caller = "the project" if crosses_files else "this file"
        yield Verdict(Outcome.PROVED, None, (f"the wrapper is called only as {caller} calls it",))


def _why_not_all_is_judged(kernel: KernelReport) -> str | None:
    if not kernel.is_entry_point:
        return "it is a helper, which is judged in the kernels that call it"
    scenarios = distinct_scenarios(kernel)
    has_unbound_launch = not all(launch.cases for launch in kernel.launches)
    if kernel.definition.chunk.damages or not scenarios or any(map(fails_to_compile, scenarios)) or has_unbound_launch:
        return "it has errors"
    codes = {finding.code for finding in kernel.findings}
    if Code.INTERNAL_ERROR in codes:
        return "the check did not finish"
    is_all_judged = sum(map(needs_proof, scenarios)) == sum(map(needs_proof, judged_scenarios(kernel)))
    if Code.LIMIT_EXCEEDED in codes or not is_all_judged:
        return OUT_OF_BUDGET
    return None


def _of_the_scenarios(kernel: KernelReport, question: Question) -> Iterator[Verdict]:
    """The verdict of each check that bears on the question, for each scenario."""
    scenarios = judged_scenarios(kernel)
    checks = [check for check in kernel.slow_checks if check.question is question]
    for scenario in scenarios:
        judgements = judgements_of(scenario.trace)
        is_decisive = needs_proof(scenario)
        if is_decisive and not any(check.proves and check in judgements for check in checks):
            yield _PENDING
        for check in checks:
            verdict = judgements[check].verdict if check in judgements else None
            if verdict is None or not (is_decisive or verdict.outcome is Outcome.FOUND):
                continue
            places = {finding.span for finding in believed(check, scenario, scenarios)}
            if verdict.outcome is Outcome.FOUND and verdict.reason and verdict.reason.span not in places:
                yield unknown("a fault under a config that may be pruned")
            else:
                yield verdict
    if question is Question.BOUNDS and (call := caller_with_other_sizes(kernel)):
        yield Verdict(Outcome.UNKNOWN, call)
    for untraced in kernel.untraced:
        yield untraced.verdicts.get(question, _PENDING)


def _of_faults(kernel: KernelReport, faults: list[Finding], question: Question) -> Iterator[Verdict]:
    """The verdict "found" for each of these findings whose rule decides the question."""
    disproofs = {check.code: check.disproves for check in kernel.checks}
    for finding in faults:
        disproof = disproofs.get(finding.code)
        if disproof and disproof.question is question:
            yield Verdict(Outcome.FOUND, Note(f"{disproof.fault}, at {{place}}", finding.span))
