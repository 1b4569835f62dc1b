"""`tile-lsp check`"""

import argparse
import sys
from dataclasses import replace
from typing import TextIO

from tile_analysis.model.findings import Severity
from tile_analysis.text.wording import counted
from tile_server.cli import fixing, formats, terminal
from tile_server.cli.batch import Outcome, plan, run_all
from tile_server.cli.errors import CannotRun

_FORMATS = {"text": terminal.render, "json": formats.as_json, "github": formats.as_github, "sarif": formats.as_sarif}


def check(arguments: argparse.Namespace) -> int:
    is_filter = arguments.fix and not arguments.diff and "-" in arguments.paths
    if (arguments.diff or is_filter) and arguments.format != "text":
        flag = "--diff" if arguments.diff else "--fix on standard input"
        raise CannotRun(f"{flag} and --format {arguments.format} both need standard output; choose one")
    if is_filter and len(arguments.paths) > 1:
        raise CannotRun("--fix on standard input prints the fixed text, so it takes no other path")
    # The summary of the text format counts the hints that it does not show.
    wanted = {
        "wants_fixes": arguments.fix or arguments.diff,
        "wants_hints": arguments.hints or arguments.format == "text",
    }
    jobs = [replace(each, **wanted) for each in plan(arguments, wants_summaries=False)]
    outcomes = run_all(jobs, arguments.jobs)
    fixing.tell_withheld(outcomes)
    if arguments.diff:
        return fixing.print_diffs(outcomes)
    is_written = fixing.write(outcomes) if arguments.fix else True
    status = _report(outcomes, arguments, sys.stderr if is_filter else sys.stdout)
    return status if is_written else 2


def _report(outcomes: list[Outcome], arguments: argparse.Namespace, stream: TextIO) -> int:
    counts = {
        level: sum(each.severity is level for outcome in outcomes for each in outcome.diagnostics) for level in Severity
    }
    if not arguments.hints:
        outcomes = [
            replace(outcome, diagnostics=[each for each in outcome.diagnostics if each.severity is not Severity.HINT])
            for outcome in outcomes
        ]
    stream.write(_FORMATS[arguments.format](outcomes))
    if arguments.format == "text":
        stream.flush()
        print(_summary(outcomes, counts, arguments.hints), file=sys.stderr)
    return int(counts[Severity.ERROR] + counts[Severity.WARNING] > 0)


def _summary(outcomes: list[Outcome], counts: dict[Severity, int], shows_hints: bool) -> str:
    scope = f"{counted(sum(each.kernels for each in outcomes), 'jit function')} in {counted(len(outcomes), 'file')}"
    found = ", ".join(
        counted(counts[level], level) for level in Severity if counts[level] or level is not Severity.HINT
    )
    return f"{scope}: {found}" + (" (shown with --hints)" if counts[Severity.HINT] and not shows_hints else "")
