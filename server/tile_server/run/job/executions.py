"""One execution: fresh inputs, the call under a watcher, its `backward`, and what it all came to."""

import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
import triton

from tile_analysis.run_inputs.records import Plan
from tile_server.run.job.entries import Entry, entry_for
from tile_server.run.job.exceptions import fault_of
from tile_server.run.job.inputs import Inputs, shares_memory
from tile_server.run.job.manners import Manner, Workshop
from tile_server.run.job.messages import Fault, Refusal
from tile_server.run.job.watching import Grown, Observed, Stopped, Watcher

_MOST_GROWTHS = 4
_ACCIDENTS = (ZeroDivisionError, UnboundLocalError)  # Nobody raises these to reject an input.
RESULT = "the result"
Tensors = dict[str, torch.Tensor]


@dataclass
class Execution:
    """What came of one call."""

    plan: Plan
    manner: Manner
    entry: Entry
    inputs: Inputs
    observed: Observed
    returned: Tensors = field(default_factory=dict)  # Each tensor in what the function returned.
    originals: list[torch.Tensor] = field(default_factory=list)  # Those, if they were copied before a `backward`.
    updated: Tensors = field(default_factory=dict)  # The inputs that a kernel has written.
    gradients: Tensors = field(default_factory=dict)  # By input.
    raised: Fault | None = None  # What the host code raised.
    is_accident: bool = False  # That is a fault of its own, and no way of rejecting the inputs.
    is_finished: bool = False
    printed: str = ""  # By the host code.

    @property
    def results(self) -> Tensors:
        """All that a caller would see, by what a message calls it."""
        updated = {f"`{name}`": tensor for name, tensor in self.updated.items()}
        return self.returned | updated | {f"the gradient of `{name}`": own for name, own in self.gradients.items()}

    @property
    def faults(self) -> list[Fault]:
        """Those of the launch that ended the call, and an accident in the host code."""
        faults = list(self.observed.stopper.faults) if self.observed.stopper else []
        if self.raised and self.is_accident:
            faults.append(self.raised)
        return faults

    @property
    def broke_the_gpu(self) -> bool:
        """Whether a launch has faulted on the GPU, after which not even a tensor can be made there."""
        return any(trial.broke_the_gpu for trial in (*self.observed.made, *self.observed.trials))

    @property
    def has_written(self) -> bool:
        return any(trial.has_written for trial in self.observed.made)


def execute_plan(shop: Workshop, plan: Plan, manner: Manner) -> Execution:
    """Make the call, again with longer tensors while it reaches past sizes that were guessed. Raises `Refusal`."""
    entry = entry_for(plan, shop.sources, shop.machine.device)
    printed, growths = shop.channel.printed.take(), 0
    while True:
        try:
            execution = _execute_once(shop, plan, manner, entry, may_grow=growths < _MOST_GROWTHS)
        except Grown:
            growths += 1
        else:
            for tensor in plan["tensors"]:
                tensor.pop("may_gain_axis", None)  # A sweep's sizes must not change a rank that has served.
            execution.printed = printed + execution.printed
            return execution


def fresh_inputs(shop: Workshop, plan: Plan, manner: Manner) -> Inputs:
    """Make a plan's tensors anew. If there is a `backward`, the floats ask for gradients."""
    shop.allocations.gives_poison = manner.poisons_empty if manner.runs else None
    inputs = Inputs(plan, shop.machine.device, shop.allocations, manner.runs)
    if manner.transform:
        inputs.transform(manner.transform)
    if plan["function"] and plan["function"]["has_backward"]:
        inputs.transform(lambda own: own.requires_grad_(own.dtype.is_floating_point and own.element_size() > 1))
    return inputs


def _execute_once(shop: Workshop, plan: Plan, manner: Manner, entry: Entry, may_grow: bool) -> Execution:
    inputs = fresh_inputs(shop, plan, manner)
    watcher, device = Watcher(shop, plan, manner, inputs, may_grow), shop.machine.device
    execution = Execution(plan, manner, entry, inputs, watcher.observed)
    try:
        arguments = inputs.arguments(entry.file_globals)
    except Refusal:
        if manner.is_variation:  # A descriptor's strides, say, are no longer aligned in a narrower dtype.
            return execution
        raise
    shop.allocations.addressed.clear()
    # Descriptors that a kernel makes need scratch memory, which the user may provide in code that does not run.
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device=device))
    if plan["function"] and not manner.is_brief:
        shop.channel.send(stage=f"calling `{plan['function']['name']}`", executes="natively")
    try:
        # On a GPU a `backward` would run on a thread of torch's, and Triton keeps an allocator for each thread.
        with watcher.watching(), torch.autograd.set_multithreading_enabled(False):
            execution.returned = dict(tensors_of(RESULT, entry.call(arguments)))
            execution.updated = _written_inputs(execution)
            if manner.wants_backward or not watcher.observed.trials:
                _run_backward(execution)
        execution.is_finished = True
    except Stopped as stop:
        if stop.args and not manner.is_variation:
            raise stop.args[0] from None
    except (Grown, KeyboardInterrupt):
        raise
    except BaseException as failure:  # Also `sys.exit` and `pytest.skip`.
        execution.raised = fault_of(failure, shop.request["sources"])
        execution.is_accident = _is_accident(failure, plan, shop.request["sources"])
    execution.printed = watcher.observed.printed + shop.channel.printed.take()
    return execution


def _is_accident(failure: BaseException, plan: Plan, sources: Mapping[str, object]) -> bool:
    if plan["function"] and plan["function"]["is_test"] and isinstance(failure, AssertionError):
        return True
    return isinstance(failure, _ACCIDENTS) and traceback.extract_tb(failure.__traceback__)[-1].filename in sources


def tensors_of(name: str, value: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors and the numbers in what a function has returned."""
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, float | int):
        yield name, torch.tensor(value)
    elif isinstance(value, tuple | list | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            yield from tensors_of(f"item {key!r} of {name}", item)


def _written_inputs(execution: Execution) -> Tensors:
    regions = [region for trial in execution.observed.made for region in trial.regions]
    written = [region.tensor.source for region in regions if region.is_written or region.tensor.is_meant_as_output]
    inputs = execution.inputs.tensors.items()
    return {name: tensor.detach() for name, tensor in inputs if any(shares_memory(tensor, own) for own in written)}


def _run_backward(execution: Execution) -> None:
    outputs = execution.originals = list(execution.returned.values())
    if not any(output.requires_grad for output in outputs):
        return
    # A `backward` may reuse the memory of what `forward` has returned or was given.
    returned = {name: tensor.detach().clone() for name, tensor in execution.returned.items()}
    updated = {name: tensor.clone() for name, tensor in execution.updated.items()}
    execution.gradients = gradients_of(outputs, execution.inputs.tensors, execution.manner)
    execution.returned, execution.updated = returned, updated


def gradients_of(outputs: list[torch.Tensor], inputs: Tensors, manner: Manner) -> Tensors:
    """The gradients that the inputs get from a seeded one for each output."""
    leaves = {name: tensor for name, tensor in inputs.items() if tensor.requires_grad}
    pairs = [(output, _incoming(output, at, manner)) for at, output in enumerate(outputs) if output.requires_grad]
    if not (leaves and pairs):
        return {}
    differentiable, incoming = zip(*pairs, strict=True)
    found = torch.autograd.grad(differentiable, list(leaves.values()), incoming, allow_unused=True)
    return {name: gradient for name, gradient in zip(leaves, found, strict=True) if gradient is not None}


def _incoming(output: torch.Tensor, seed: int, manner: Manner) -> torch.Tensor:
    if manner.gradients == "random":
        # Rounded as the narrowest dtype would, so that it is the same gradient in each.
        noise = torch.randn(output.shape, generator=torch.Generator().manual_seed(seed), device="cpu").bfloat16()
        return noise.to(output.device, output.dtype)
    expanded = torch.ones((), dtype=output.dtype, device=output.device).expand(output.shape)
    return expanded if manner.gradients == "expanded" else expanded.contiguous()
