"""`tile-lsp inspect`"""

import argparse
import json
import sys
from dataclasses import asdict

from tile_analysis.check.summaries import BindingSummary, KernelSummary
from tile_analysis.model.findings import Code
from tile_analysis.text.wording import counted
from tile_server.cli.batch import plan, run_all
from tile_server.cli.terminal import printable


def inspect(arguments: argparse.Namespace) -> int:
    outcomes = run_all(plan(arguments, wants_summaries=True), arguments.jobs)
    for outcome in outcomes:
        for each in outcome.diagnostics:
            if each.code in (Code.UNREADABLE_FILE, Code.LIMIT_EXCEEDED, Code.INTERNAL_ERROR):
                print(
                    printable(f"{outcome.job.shown}:{each.location.line}: {each.code}: {each.headline}"),
                    file=sys.stderr,
                )
    kernels = [each for outcome in outcomes for each in outcome.summaries]
    if arguments.format == "json":
        print(json.dumps([asdict(each) for each in kernels], indent=2))
    else:
        sys.stdout.write("\n".join(map(_as_text, kernels)))
    return 0


def _as_text(kernel: KernelSummary) -> str:
    subset = "in the verified subset" if kernel.in_subset else "outside the verified subset"
    lines = [
        f"{kernel.path}:{kernel.line}: {kernel.kernel}",
        f"  {counted(kernel.launches, 'launch', 'launches')}; races: {kernel.races}; bounds: {kernel.bounds}; {subset}",
        *(
            f"  {name}: {reason}"
            for name, reason in (("races", kernel.races_reason), ("bounds", kernel.bounds_reason))
            if reason
        ),
        *(f"  assumes that {each}" for each in kernel.assumptions),
        *(f"{each.line:>7} | {each.name}: {_type_text(each)}" for each in kernel.bindings),
    ]
    return "".join(printable(line) + "\n" for line in lines)


def _type_text(binding: BindingSummary) -> str:
    if binding.shape is None:
        return f"{binding.dtype}[...]" if binding.dtype else "?"
    return (binding.dtype or "?") + (f"[{', '.join(size or '?' for size in binding.shape)}]" if binding.shape else "")
