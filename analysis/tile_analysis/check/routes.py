"""The routes by which a diagnostic's fault is reached, so that a new bad launch is told from an old one.

One diagnostic stands for all the launches that give its code at its place. Each of those is an *occurrence*. Its
*route* leads outwards from the fault: the calls of helpers in the kernel's file, the launch, and the calls that lead to
that. A route ends where the rest makes no difference. So it is empty for a fault that the kernel has alone, and it ends
at the launch if the wrapper has the fault with any arguments.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tile_analysis.check.both_ends import brought_home
from tile_analysis.check.diagnostics import Diagnostic, all_findings, diagnostic_of, place_of
from tile_analysis.check.files import FileReport
from tile_analysis.check.judgements import judgements_of, slow_findings
from tile_analysis.check.kernels import KernelReport, Scenario
from tile_analysis.check.silencing import is_silenced
from tile_analysis.model.findings import Finding, Severity
from tile_analysis.text.spans import Location, Span


@dataclass(frozen=True)
class Occurrence:
    """A fault under one route, with the message that it would have if it had no other."""

    diagnostic: Diagnostic
    route: tuple[Location, ...] = ()
    # A caller of the wrapper is to blame. Only some callers are traced, so a check may miss such an occurrence.
    is_by_caller: bool = False


class _Reached(NamedTuple):
    """A fault with all that leads to it, the innermost first."""

    code: str
    severity: Severity
    places: tuple[Span, ...]


def occurrences(report: FileReport, shown: Sequence[Diagnostic]) -> list[list[Occurrence]]:
    """Those of each of the report's diagnostics. The list is empty for one that is its own only occurrence."""
    found: dict[Diagnostic, dict[object, Occurrence]] = {diagnostic: {} for diagnostic in shown}
    by_place: dict[tuple[Location, str], list[Diagnostic]] = {}
    for diagnostic in shown:
        by_place.setdefault((diagnostic.location, diagnostic.code), []).append(diagnostic)
    for occurrence in _all_occurrences(report) if shown else ():
        own = occurrence.diagnostic
        candidates = by_place.get((own.location, own.code), [])
        if candidates:
            owner = next((other for other in candidates if other.headline == own.headline), candidates[0])
            found[owner].setdefault((own.other_end, own.severity, occurrence.route), occurrence)
    listed = [list(found[diagnostic].values()) for diagnostic in shown]
    return [[] if own == [Occurrence(diagnostic)] else own for diagnostic, own in zip(shown, listed, strict=True)]


def _all_occurrences(report: FileReport) -> Iterator[Occurrence]:
    reported = {(finding.span, finding.code, finding.other_end) for finding in all_findings(report)}
    groups: list[tuple[Sequence[Finding], Sequence[Span]]] = [(report.findings, ())]
    groups += [([*kernel.findings, *slow_findings(kernel)], kernel.sites) for kernel in report.kernels]
    reached = {_reached(finding, _launch_places(finding, sites)) for findings, sites in groups for finding in findings}
    for kernel in report.kernels:
        reached.update(_reached_in_traces(kernel))
    for findings, sites in groups:
        for finding in findings:
            for at_home in brought_home(report.module.path, [finding], sites):
                if (at_home.span, at_home.code, at_home.other_end) in reported and not is_silenced(report, at_home):
                    places = _deciding_places(_reached(finding, _launch_places(finding, sites)), reached)
                    yield _occurrence(report, at_home, places, callers=_callers(finding))


def _occurrence(report: FileReport, finding: Finding, places: Sequence[Span], callers: Sequence[Span]) -> Occurrence:
    """The route starts after the place of the fault, which may itself be a call or the launch."""
    fault = finding.other_end or finding.span
    route = places[places.index(fault) + 1 :] if fault in places else ()
    return Occurrence(
        diagnostic=diagnostic_of(report, finding),
        route=tuple(place_of(report, span) for span in route),
        is_by_caller=any(span in callers for span in route),
    )


def _callers(finding: Finding) -> list[Span]:
    return [note.span for note in finding.notes if note.is_caller and note.span]


def _launch_places(finding: Finding, sites: Sequence[Span]) -> list[Span]:
    """The launch and its callers, as the finding's notes name them."""
    launched_at = [note.span for note in finding.notes if note.span and note.span in sites]
    return [*launched_at[:1], *_callers(finding)]


def _reached(finding: Finding, launch_places: Sequence[Span]) -> _Reached:
    places = dict.fromkeys([finding.span, *reversed(finding.calls), *launch_places])
    return _Reached(finding.code, finding.severity, tuple(places))


def _reached_in_traces(kernel: KernelReport) -> Iterator[_Reached]:
    """The faults of all the kernel's traces, also of those that are not reported on."""
    alone = [Scenario(kernel.symbolic)] if kernel.symbolic else []
    for scenario in (*alone, *kernel.wider, *kernel.scenarios):
        findings = list(scenario.trace.findings)
        for judgement in judgements_of(scenario.trace).values():
            findings += judgement.findings
        for finding in findings:
            yield _reached(finding, scenario.launch.places if scenario.launch else ())


def _deciding_places(fault: _Reached, reached: set[_Reached]) -> tuple[Span, ...]:
    """The fewest of its places that lead to a fault of that code which is at least as grave."""
    severities = [severity for severity in Severity if severity.rank <= fault.severity.rank]
    for count in range(1, len(fault.places)):
        if any(_Reached(fault.code, severity, fault.places[:count]) in reached for severity in severities):
            return fault.places[:count]
    return fault.places
