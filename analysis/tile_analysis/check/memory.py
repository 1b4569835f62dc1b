"""The slow pass: what needs the solver. It reads only a finished report, so it can run on another thread."""

from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

from tile_analysis.check.files import FileReport, contained
from tile_analysis.check.kernels import KernelReport, Run
from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model.findings import Code, Finding, Severity
from tile_analysis.verify.bounds import find_stray_accesses
from tile_analysis.verify.pair_races import find_pair_races
from tile_analysis.verify.smt import Solve
from tile_analysis.verify.store_races import find_store_races

SOLVED_CODES = frozenset({Code.STORE_RACE, Code.READ_WRITE_RACE, Code.OUT_OF_BOUNDS})
_MOST_RUNS = 24
# An edit keeps the traces of the kernels that it does not touch, and with them these results.
_FOUND: WeakKeyDictionary[Trace, list[Finding]] = WeakKeyDictionary()


def _runs(kernel: KernelReport) -> list[Run]:
    """The terms of a kernel that does not compile mean nothing."""
    distinct = {run.trace: run for run in reversed(kernel.runs)}
    sound = [
        run
        for run in reversed(distinct.values())
        if all(each.severity is not Severity.ERROR or each.code.endswith("-api") for each in run.trace.findings)
    ]
    return sound[:_MOST_RUNS] if kernel.is_entry_point and not kernel.definition.chunk.damages else []


def _search(trace: Trace, solve: Solve) -> Iterator[Finding]:
    store_races = list(find_store_races(trace, solve))
    yield from store_races
    yield from find_pair_races(trace, solve, {each.span for each in store_races})
    yield from find_stray_accesses(trace, solve)


def is_solved(report: FileReport) -> bool:
    return all(run.trace in _FOUND for kernel in report.kernels for run in _runs(kernel))


def solve_memory(report: FileReport, solve: Solve, is_wanted: Callable[[], bool] = lambda: True) -> None:
    for kernel in report.kernels:
        for run in _runs(kernel):
            if run.trace not in _FOUND and is_wanted():
                found: list[Finding] = []
                found += contained(kernel.definition.span, found.extend, _search(run.trace, solve))
                _FOUND[run.trace] = found


def memory_findings(kernel: KernelReport) -> list[Finding]:
    """Those found so far."""
    runs, findings = _runs(kernel), []
    for run in runs:
        # A config that may be pruned is believed only if the others agree.
        peers = [each for each in runs if each.launch is run.launch] if run.case and run.case.may_be_pruned else []
        for finding in _FOUND.get(run.trace, ()):
            if all(any(each.span == finding.span for each in _FOUND.get(peer.trace, ())) for peer in peers):
                findings.append(run.explained(finding))
    return findings
