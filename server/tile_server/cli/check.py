"""`tile-lsp check`"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from typing import TextIO

from tile_analysis.model.findings import Severity
from tile_analysis.text.wording import counted
from tile_server.cli import formats, statistics, terminal
from tile_server.cli.batch import once_each
from tile_server.cli.errors import CannotRun
from tile_server.cli.rows import rows_of
from tile_server.cli.scope import Scope
from tile_server.cli.tasks import Outcome

_FORMATS = {
    "text": terminal.render,
    "concise": terminal.render_concisely,
    "json": formats.as_json,
    "github": formats.as_github,
    "gitlab": formats.as_gitlab,
    "sarif": formats.as_sarif,
}
_STATISTICS = {"text": statistics.as_text, "concise": statistics.as_text, "json": statistics.as_json}
_FOR_PEOPLE = ("text", "concise")


def check(arguments: argparse.Namespace) -> int:
    """Return the exit status: 1 for an error, a warning or a diff, and 2 if a fixed file cannot be written."""
    if not arguments.paths and arguments.since is None:
        raise CannotRun("give the files or folders to check, such as `.`")
    arguments.paths = arguments.paths or ["."]
    # As a filter, the command prints the fixed text of its input, and the diagnostics go to standard error.
    is_filter = arguments.fix and not arguments.diff and "-" in arguments.paths
    _refuse_clashing_flags(arguments, is_filter)
    status = _check(arguments, sys.stderr if is_filter else sys.stdout)
    return 0 if status == 1 and arguments.exit_zero else status


def _check(arguments: argparse.Namespace, stream: TextIO) -> int:
    new_findings = None
    has_known = any(flag is not None for flag in (arguments.baseline, arguments.write_baseline, arguments.since))
    if has_known or arguments.format in ("sarif", "gitlab"):
        from tile_server.cli.new_findings import NewFindings  # A plain check does not pay for these two imports.

        new_findings = NewFindings(arguments)
    scope = Scope(arguments)
    outcomes, is_written = scope.outcomes(), True
    if arguments.fix or arguments.diff:
        from tile_server.cli import fixing

        fixing.tell_withheld(outcomes)
        if arguments.diff:
            return fixing.print_diffs(outcomes)
        is_written = fixing.write(outcomes)
    shown = once_each(new_findings.among(outcomes, scope) if new_findings else outcomes)
    known = max(_faults_in(once_each(outcomes)) - _faults_in(shown), 0)
    status = _report(shown, known, arguments, stream)
    return status if is_written else 2


def _refuse_clashing_flags(arguments: argparse.Namespace, is_filter: bool) -> None:
    if (arguments.diff or is_filter) and arguments.format not in _FOR_PEOPLE:
        flag = "--diff" if arguments.diff else "--fix on standard input"
        raise CannotRun(f"{flag} and --format {arguments.format} both need standard output; choose one")
    if is_filter and len(arguments.paths) > 1:
        raise CannotRun("--fix on standard input prints the fixed text, so it takes no other path")
    if arguments.statistics and arguments.format not in _STATISTICS:
        raise CannotRun(f"--statistics has no format {arguments.format}; use text or json")
    if "-" in arguments.paths and (arguments.since is not None or arguments.dependents):
        raise CannotRun("--since and --dependents take files, and not standard input")
    if arguments.write_baseline is not None and (arguments.diff or arguments.since is not None):
        raise CannotRun("--write-baseline records all findings, so it goes with neither --diff nor --since")


def _faults_in(outcomes: list[Outcome]) -> int:
    """How many errors and warnings there are."""
    return sum(outcome.fault_count for outcome in outcomes)


def _report(outcomes: list[Outcome], known: int, arguments: argparse.Namespace, stream: TextIO) -> int:
    """Print the diagnostics, and return the exit status. `known` errors and warnings have been left out."""
    shown = outcomes if arguments.hints else [_without_hints(outcome) for outcome in outcomes]
    stream.write((_STATISTICS if arguments.statistics else _FORMATS)[arguments.format](rows_of(shown)))
    if arguments.format in _FOR_PEOPLE:
        stream.flush()
        # Under `--since`, hints that are not shown have not been compared with the revision's.
        counted_outcomes = outcomes if arguments.since is None else shown
        print(_summary(counted_outcomes, known, arguments.hints), file=sys.stderr)
    return int(_faults_in(outcomes) > 0)


def _without_hints(outcome: Outcome) -> Outcome:
    kept = [diagnostic for diagnostic in outcome.diagnostics if diagnostic.severity is not Severity.HINT]
    return replace(outcome, diagnostics=kept)


def _summary(outcomes: list[Outcome], known: int, shows_hints: bool) -> str:
    """The last line of the text format, such as `2 jit functions in 1 file: 1 error, 0 warnings`."""
    counts = Counter(diagnostic.severity for outcome in outcomes for diagnostic in outcome.diagnostics)
    kernels = sum(outcome.kernels for outcome in outcomes)
    summary = f"{counted(kernels, 'jit function')} in {counted(len(outcomes), 'file')}: "
    summary += f"{counted(counts[Severity.ERROR], 'error')}, {counted(counts[Severity.WARNING], 'warning')}"
    if hints := counts[Severity.HINT]:
        summary += f", {counted(hints, 'hint')}" + ("" if shows_hints else " (shown with --hints)")
    return summary + (f"; {counted(known, 'known finding')} left out" if known else "")
