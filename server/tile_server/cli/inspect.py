"""`tile-lsp inspect`"""

import argparse
import json
import sys
from dataclasses import asdict

from tile_analysis.check.summaries import BindingSummary, KernelSummary
from tile_analysis.model.findings import Code
from tile_analysis.text.wording import counted
from tile_server.cli.batch import check_all, once_each
from tile_server.cli.tasks import TaskMaker
from tile_server.cli.terminal import printable


def inspect(arguments: argparse.Namespace) -> int:
    """Print each kernel's verdicts and types. Of the diagnostics, only those that say what is missing are shown."""
    outcomes = once_each(check_all(TaskMaker(arguments).named(), arguments.paths, arguments.jobs))
    for outcome in outcomes:
        for diagnostic in outcome.diagnostics:
            if diagnostic.code in (Code.UNREADABLE_FILE, Code.LIMIT_EXCEEDED, Code.INTERNAL_ERROR):
                place = f"{outcome.task.shown}:{diagnostic.location.line}"
                print(printable(f"{place}: {diagnostic.code}: {diagnostic.headline}"), file=sys.stderr)
    kernels = [kernel for outcome in outcomes for kernel in outcome.summaries]
    if arguments.format == "json":
        print(json.dumps([asdict(kernel) for kernel in kernels], indent=2))
    else:
        sys.stdout.write("\n".join(map(_as_text, kernels)))
    return 0


def _as_text(kernel: KernelSummary) -> str:
    subset = "in the verified subset" if kernel.in_subset else "outside the verified subset"
    lines = [
        f"{kernel.path}:{kernel.line}: {kernel.kernel}",
        f"  {counted(kernel.launches, 'launch', 'launches')}; races: {kernel.races}; bounds: {kernel.bounds}; {subset}",
    ]
    if kernel.races_reason:
        lines.append(f"  races: {kernel.races_reason}")
    if kernel.bounds_reason:
        lines.append(f"  bounds: {kernel.bounds_reason}")
    lines += [f"  requires {requirement.condition} ({requirement.status})" for requirement in kernel.requires]
    lines += [f"  assumes that {assumption}" for assumption in kernel.assumptions]
    lines += [f"{binding.line:>7} | {binding.name}: {_type_text(binding)}" for binding in kernel.bindings]
    return "".join(printable(line) + "\n" for line in lines)


def _type_text(binding: BindingSummary) -> str:
    """Spell a type as in `(bf16 | fp16)[BLOCK, ?]`. A shape of which not even the rank is known is `[...]`."""
    dtype = " | ".join(binding.dtypes)
    if binding.shape == [] or (binding.shape is None and not dtype):
        return dtype or "?"
    sizes = "..." if binding.shape is None else ", ".join(size or "?" for size in binding.shape)
    return f"({dtype})[{sizes}]" if len(binding.dtypes) > 1 else f"{dtype or '?'}[{sizes}]"
