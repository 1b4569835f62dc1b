"""`tile-lsp check`"""

import argparse
import sys
from dataclasses import replace

from tile_analysis.model.findings import Severity
from tile_analysis.text.wording import counted
from tile_server.cli import formats, terminal
from tile_server.cli.batch import Outcome, plan, run_all

_FORMATS = {"text": terminal.render, "json": formats.as_json, "github": formats.as_github, "sarif": formats.as_sarif}


def check(arguments: argparse.Namespace) -> int:
    outcomes = run_all(plan(arguments, wants_summaries=False), arguments.jobs)
    counts = {
        level: sum(each.severity is level for outcome in outcomes for each in outcome.diagnostics) for level in Severity
    }
    if not arguments.hints:
        outcomes = [
            replace(outcome, diagnostics=[each for each in outcome.diagnostics if each.severity is not Severity.HINT])
            for outcome in outcomes
        ]
    sys.stdout.write(_FORMATS[arguments.format](outcomes))
    if arguments.format == "text":
        sys.stdout.flush()
        print(_summary(outcomes, counts, arguments.hints), file=sys.stderr)
    return int(counts[Severity.ERROR] + counts[Severity.WARNING] > 0)


def _summary(outcomes: list[Outcome], counts: dict[Severity, int], shows_hints: bool) -> str:
    scope = f"{counted(sum(each.kernels for each in outcomes), 'jit function')} in {counted(len(outcomes), 'file')}"
    found = ", ".join(
        counted(counts[level], level) for level in Severity if counts[level] or level is not Severity.HINT
    )
    return f"{scope}: {found}" + (" (shown with --hints)" if counts[Severity.HINT] and not shows_hints else "")
