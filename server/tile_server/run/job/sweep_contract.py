"""Which of a sweep's failures are no fault: inputs that no caller may pass, and assumptions that go unchecked.

`base` is the first call, from which each case differs in one respect.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace

from tile_analysis.run_inputs.records import Plan, is_float_tensor, resized
from tile_server.run.job.executions import Execution
from tile_server.run.job.messages import Fault
from tile_server.run.job.sweep_cases import Aspect, Case
from tile_server.run.job.sweep_judging import Judge, Outcome

_MOST_RATIO = 8  # Between two sizes that may be tied, as heads are to groups.


def is_out_of_contract(judge: Judge, base: Execution, case: Case, outcome: Outcome, fault: Fault) -> bool:
    """Whether the case has broken a relation between the arguments that every caller keeps to."""
    execution, objection = outcome.execution, fault.get("objection")
    if objection in ("static-assert", "assembler"):
        return True  # The kernel itself rejects it, or the card lacks an instruction for it.
    if case.aspect is Aspect.OPTION and objection == "none-argument" and not case.omits_argument:
        return True  # A flag asks for a tensor that is not given.
    is_about_memory = fault["kind"] in ("stray", "race", "poison", "difference", "reference")
    if case.aspect is Aspect.NUMBER:
        return is_about_memory or objection == "tile-size"
    if case.size is None or not is_about_memory:
        return False
    if _signature(execution) == _signature(base) and case.size[1] and not outcome.twin:
        return True  # The wrapper never reads this size, so it is a fixed one.
    if fault["kind"] in ("stray", "race") and strays_for_other_reasons(execution, case.size[1]):
        return True
    if any(judge.passes(tied, execution) for tied in _tied_cases(base.plan, case)):
        return True
    # An axis of a fixed size may equal the changed one by chance. Then the same launch passes if that one stays.
    is_shorter = case.size[1] < case.size[0]
    if not is_shorter and fault["kind"] != "poison":
        return False
    for partly in _with_one_tensor_as_before(base.plan, case):
        retried = judge.outcome(partly, execution.manner.config or 0)
        if not (retried.fault or retried.is_rejected) and _signature(retried.execution) == _signature(execution):
            return True
    return False


def assumption_behind(base: Execution, case: Case, outcome: Outcome, fault: Fault) -> object:
    """What the failure is about, if it is an assumption that the wrapper leaves unchecked and no fault.

    That is where the call fails loudly for a dtype or a tile size that nothing in the project uses, or where a
    vector or a table is strided though its callers pass it dense. Those are mostly weights and caches.
    """
    plan, stopper = case.plan, outcome.execution.observed.stopper
    given = {row["name"] for row in plan["inputs"] if row["origin"] != "chosen"}
    if case.aspect is Aspect.DTYPE and fault["kind"] == "compile":
        is_given = any(tensor["name"] in given for tensor in filter(is_float_tensor, plan["tensors"]))
        return is_given and case.change
    if case.aspect is Aspect.SIZE and stopper and fault.get("objection") == "tile-size":
        passed = {value for value in stopper.launch.constexprs.values() if isinstance(value, int)}
        is_taken_as_it_is = case.size is None or not passed.isdisjoint((case.size[1], case.size[1] // 2))
        return is_taken_as_it_is and (fault["path"], fault["line"])
    if case.tensor in given:
        shape = next(tensor["shape"] for tensor in plan["tensors"] if tensor["name"] == case.tensor)
        return (len(shape) < 2 or case.tensor in _indexed_inputs(base)) and case.tensor
    return None


def _signature(execution: Execution) -> list[object]:
    """All that the launches so far were told of the sizes."""
    made = execution.observed.made
    return [({**own.launch.scalars, **dict.fromkeys(own.launch.options)}, own.row["grid"]) for own in made[:1]]


def strays_for_other_reasons(execution: Execution, size: int) -> bool:
    """Whether the faulty access goes by an index tensor, or to an input that lacks the size which was changed."""
    stopper, steered = execution.observed.stopper, execution.plan["traits"]["steered_by"]
    if stopper is None:
        return False
    for region in stopper.regions:
        has_race = region.history is not None and bool(region.history.in_race.any())
        owner = execution.inputs.owner_of(region.tensor.source)
        if (region.strays or has_race) and region.tensor.name in steered:
            return True
        if region.strays and owner and size not in owner["shape"]:
            return True
    return False


def _indexed_inputs(execution: Execution) -> set[str]:
    """The inputs that the kernel reaches through an index tensor."""
    regions = [region for trial in execution.observed.made for region in trial.regions]
    indexed = [region.tensor for region in regions if region.tensor.name in execution.plan["traits"]["steered_by"]]
    return {owner["name"] for tensor in indexed if (owner := execution.inputs.owner_of(tensor.source))}


def _tied_cases(plan: Plan, case: Case) -> Iterator[Case]:
    """The case again, with each size that may follow from the changed one kept so: `2 * n`, `n + 1`, `numel`."""
    assert case.size is not None
    old, new = case.size
    shapes = [tensor["shape"] for tensor in plan["tensors"]]
    others = {size for shape in shapes for size in shape} | {
        int(own) for own in plan["arguments"].values() if own.isdigit()
    }
    products = {
        math.prod(shape[start:end])
        for shape in shapes
        for start in range(len(shape))
        for end in range(start + 2, len(shape) + 1)
        if old in shape[start:end]
    }
    for other in sorted(others - {old, 0, 1}):
        if other % old == 0 and (other <= _MOST_RATIO * old or other in products):
            changes = {old: new, other: other // old * new}
        elif old % other == 0 and old <= _MOST_RATIO * other:
            fraction = math.ceil(new * other / old)
            changes = {old: fraction * old // other, other: fraction}
        elif abs(other - old) == 1:
            changes = {old: new, other: new + other - old}
        else:
            continue
        if changes[old] != old:
            yield replace(case, plan=resized(plan, changes))


def _with_one_tensor_as_before(plan: Plan, case: Case) -> Iterator[Case]:
    """The case again, with each of its resized tensors in turn left as the plan has it, if there are several."""
    pairs = enumerate(zip(plan["tensors"], case.plan["tensors"], strict=True))
    changed = [at for at, (before, after) in pairs if before["shape"] != after["shape"]]
    if len(changed) < 2:
        return
    for at in changed:
        partly = copy.deepcopy(case.plan)
        partly["tensors"][at] = copy.deepcopy(plan["tensors"][at])
        yield replace(case, plan=partly)
