"""Shrinking the input on which a sweep has failed."""

import re
import time
from dataclasses import replace

from tile_analysis.run_inputs.records import resized
from tile_server.run.job.executions import Execution
from tile_server.run.job.manners import Workshop
from tile_server.run.job.sweep_cases import Aspect, Case, size_case, variable_sizes
from tile_server.run.job.sweep_contract import strays_for_other_reasons
from tile_server.run.job.sweep_judging import GpuLost, Judge, Outcome

_SHARE_FOR_SHRINKING = 1 / 24  # Of the timeout.


def shrunk(shop: Workshop, judge: Judge, base: Execution, case: Case, outcome: Outcome) -> Outcome:
    """Make each size in turn as small as still shows the same fault."""
    deadline = time.monotonic() + _SHARE_FOR_SHRINKING * shop.request["timeout"]
    for size in sorted(variable_sizes(case.plan), reverse=True):
        plan = outcome.execution.plan
        taken = {own for tensor in plan["tensors"] for own in tensor["shape"]}
        for smaller in (own for own in _smaller_sizes(size) if own not in taken):
            if time.monotonic() > deadline:
                return outcome
            attempt = replace(case, plan=resized(plan, {size: smaller}), is_thorough=bool(outcome.twin))
            try:
                tried = judge.outcome(attempt, outcome.execution.manner.config or 0)
                if _identity(tried) == _identity(outcome) and _is_fair_to_shrink(
                    judge, base, size, smaller, case, tried
                ):
                    outcome = tried
                    break
            except GpuLost:
                return outcome
    return outcome


def _is_fair_to_shrink(judge: Judge, base: Execution, size: int, smaller: int, case: Case, tried: Outcome) -> bool:
    """Whether the smaller size is not itself the cause: it must pass without the change that the case makes."""
    if case.aspect is Aspect.NOTHING or (case.size and case.size[1] == size):
        return not strays_for_other_reasons(tried.execution, smaller)
    return judge.passes(size_case(base.plan, size, smaller), tried.execution)


def _identity(outcome: Outcome) -> object:
    """What stays the same when one fault shows at another size."""
    fault = outcome.fault
    return fault and (
        fault["kind"],
        fault["path"],
        fault["line"],
        outcome.twin,
        re.sub(r"[^A-Za-z]", "", fault["message"])[:20],
    )


def _smaller_sizes(size: int) -> list[int]:
    """From the smallest up: small numbers, and the edges of the usual tiles."""
    edges = {2, 3, 5, *(edge for power in range(3, 12) for edge in (1 << power, (1 << power) + 1))}
    return sorted(edge for edge in edges if edge < size)
