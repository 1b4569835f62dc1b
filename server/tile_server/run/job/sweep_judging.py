"""Whether one input shows a fault, with no reference: by what the call does, and by how its *twins* differ from it.

A twin is the same call with one change that must not matter: another config, a dense copy, fp32, a wider tile.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch

from tile_analysis.run_inputs.records import Plan
from tile_server.run.job.allocating import poison_byte
from tile_server.run.job.comparing import Tolerance, comparable, compare, tolerance_for, typical_magnitude
from tile_server.run.job.executions import Execution, execute_plan
from tile_server.run.job.function_reference import reference_faults
from tile_server.run.job.manners import Manner, Workshop
from tile_server.run.job.messages import Fault, FaultKind, placeless_fault
from tile_server.run.job.sweep_cases import Aspect, Case

_LARGE_POISON = 30_000.0  # A maximum skips a NaN. This fits in fp16.
_SECONDS_FOR_A_LAUNCH, _MOST_CONFIGS = 3.0, 8
_ROUNDINGS = 8  # How many times a result may differ by what one rounding of the inputs does to it.
_SHARE_OF_FLIPPED_CELLS = 0.05  # Rounding moves a few cells across a threshold, as that of an `argmax`.


@dataclass(frozen=True)
class Outcome:
    """What one input came to."""

    execution: Execution
    fault: Fault | None = None
    twin: str = ""  # Which kind showed the fault, if one did.

    @property
    def is_rejected(self) -> bool:
        """Whether the call did not end, for a reason that is no fault."""
        return self.fault is None and not self.execution.is_finished


class GpuLost(Exception):
    """An execution has faulted on the GPU, so that no other can follow it."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution


class Judge:
    """Runs inputs, and their twins."""

    def __init__(self, shop: Workshop) -> None:
        self._shop = shop

    def passes(self, case: Case, like: Execution) -> bool:
        """Whether a case runs to its end with no fault, under another execution's config."""
        outcome = self.outcome(case, like.manner.config or 0)
        return outcome.fault is None and not outcome.is_rejected

    def outcome(self, case: Case, config: int = 0) -> Outcome:
        """Run one input, and its twins until one shows a fault. Raises `GpuLost`."""
        case.plan["is_misfit"] = False
        manner = Manner(
            config,
            is_brief=True,
            is_variation=True,
            seconds=_SECONDS_FOR_A_LAUNCH,
            lane_poison=math.nan,
            wants_backward=True,
        )
        execution = self._executed(case.plan, manner)
        if execution.is_finished and (fault := self._undefined_results(execution)):
            return Outcome(execution, fault)
        if faults := execution.faults or reference_faults(self._shop, execution):
            return Outcome(execution, self._with_cause(execution, faults[0]))
        if not execution.is_finished:
            return Outcome(execution)
        twins: dict[str, Callable[[Execution], Iterator[Fault]]] = {"dense": self._against_dense_copies}
        if case.aspect in (Aspect.NOTHING, Aspect.DTYPE, Aspect.VALUES):
            twins["precision"] = self._against_fp32
        if case.is_thorough:
            twins |= {"config": self._against_other_configs, "lanes": self._against_other_lanes}
            twins |= {"padding": self._against_wider_tiles, "gradient": self._against_expanded_gradients}
        for twin, faults_against in twins.items():
            if fault := next(faults_against(execution), None):
                return Outcome(execution, fault, twin)
        return Outcome(execution)

    def _executed(self, plan: Plan, manner: Manner) -> Execution:
        execution = execute_plan(self._shop, plan, manner)
        if execution.broke_the_gpu:
            raise GpuLost(execution)
        return execution

    def _twin(self, execution: Execution, manner: Manner) -> Execution:
        return self._executed(execution.plan, manner)

    def _with_cause(self, execution: Execution, fault: Fault) -> Fault:
        """Say so if it is the poison in masked-off lanes that brings a fault about."""
        if fault["kind"] in ("stray", "race", "reference"):
            clean = self._twin(execution, replace(execution.manner, lane_poison=None))
            if clean.is_finished and not reference_faults(self._shop, clean):
                return {**fault, "message": f"{fault['message']}, if masked-off lanes with no `other` do not hold 0"}
        return fault

    def _undefined_results(self, execution: Execution) -> Fault | None:
        """Poison or a new NaN in a result. Taking the poison away tells which it is."""
        manner = execution.manner
        if not any(map(_suspect_cells, execution.results.values())):
            return None
        filled = self._twin(execution, replace(manner, poisons_empty=False))
        if difference := self._difference(execution, filled):
            return placeless_fault(
                "poison", f"{difference[0]} depends on cells of `torch.empty` that nothing wrote, {difference[1]}"
            )
        clean = self._twin(execution, replace(manner, poisons_empty=False, lane_poison=None))
        if difference := self._difference(filled, clean):
            return _lane_fault(*difference)
        for name, tensor in execution.results.items():
            if (count := _count_nans(tensor)) and not self._overflows_its_dtype(execution, name):
                return placeless_fault(
                    "nan", f"{name} is NaN in {count:,} of {tensor.numel():,} cells, and no input is"
                )
        return None

    def _overflows_its_dtype(self, execution: Execution, name: str) -> bool:
        """Whether the true result is too large for 16 bits, which no kernel can help."""
        narrow = execution.results[name]
        if narrow.element_size() > 2:
            return False
        wide = self._twin(execution, replace(execution.manner, transform=_in_fp32)).results.get(name)
        return wide is not None and not _count_nans(wide) and bool((wide.abs() > torch.finfo(narrow.dtype).max).any())

    def _difference(self, execution: Execution, twin: Execution) -> tuple[str, str] | None:
        """The first result that differs by more than the order of a sum explains, and how."""
        has_tf32 = self._shop.machine.has_gpu and any(trial.has_tf32 for trial in execution.observed.made)
        others = twin.results if twin.is_finished and execution.is_finished else {}
        for name, tensor in execution.results.items():
            if name in others and others[name].shape == tensor.shape:
                inputs = execution.inputs.tensors.values()
                comparison = compare(tensor, others[name], tolerance_for(execution.plan, tensor, inputs, has_tf32))
                if comparison.wrong:
                    return name, str(comparison)
        return None

    def _differences(
        self, execution: Execution, twin: Execution, words: str, kind: FaultKind = "difference"
    ) -> Iterator[Fault]:
        if difference := self._difference(execution, twin):
            yield placeless_fault(kind, f"{difference[0]} differs {words} {difference[1]}")

    def _against_dense_copies(self, execution: Execution) -> Iterator[Fault]:
        tensors = execution.plan["tensors"]
        is_strided = any(not tensor.is_contiguous() for tensor in execution.inputs.tensors.values())
        if is_strided and execution.plan["function"] and len({own["storage"] for own in tensors}) == len(tensors):
            dense = self._twin(execution, replace(execution.manner, transform=torch.Tensor.contiguous))
            yield from self._differences(execution, dense, "from that for a dense copy")

    def _against_other_configs(self, execution: Execution) -> Iterator[Fault]:
        if not execution.observed.trials:
            return
        first = execution.observed.trials[0]
        for config in execution.observed.distinct_configs[:_MOST_CONFIGS]:
            if config != (execution.manner.config or 0) % execution.observed.config_count:
                twin = self._twin(execution, replace(execution.manner, config=config))
                name = twin.observed.trials[0].row["name"] if twin.observed.trials else ""
                yield from (with_preface(f"under {name}", fault) for fault in twin.faults)
                yield from self._differences(twin, execution, f"under {name} from that under {first.row['name']}")

    def _against_other_lanes(self, execution: Execution) -> Iterator[Fault]:
        twin = self._twin(execution, replace(execution.manner, lane_poison=_LARGE_POISON))
        if difference := self._difference(twin, execution):
            yield _lane_fault(*difference)

    def _against_wider_tiles(self, execution: Execution) -> Iterator[Fault]:
        """A wider tile that touches the same cells has only added masked-off lanes, so it must give the same result."""
        for name in execution.plan["traits"]["padded_tiles"]:
            twin = self._twin(execution, replace(execution.manner, widened_tile=name))
            if (
                twin.is_finished
                and _footprints(twin) == _footprints(execution)
                and not _draws_random_numbers(execution)
            ):
                yield from filter(None, [self._undefined_results(twin)])
                yield from self._differences(execution, twin, f"when `{name}` is doubled, so padding lanes count,")

    def _against_expanded_gradients(self, execution: Execution) -> Iterator[Fault]:
        if execution.gradients:
            dense, expanded = (
                self._twin(execution, replace(execution.manner, gradients=own)) for own in ("ones", "expanded")
            )
            words = "for an expanded gradient, as `.sum().backward()` gives"
            yield from (with_preface(words, fault) for fault in expanded.faults)
            yield from self._differences(expanded, dense, f"{words},")

    def _against_fp32(self, execution: Execution) -> Iterator[Fault]:
        """Rounding is measured: the fp32 call is made again with each input moved by one rounding."""
        narrow = [
            own.dtype for own in execution.inputs.tensors.values() if own.dtype in (torch.float16, torch.bfloat16)
        ]
        if not narrow or _draws_random_numbers(execution):
            return
        epsilon = max(torch.finfo(dtype).eps for dtype in narrow)
        exact = self._twin(execution, replace(execution.manner, transform=_in_fp32))
        moved = self._twin(execution, replace(execution.manner, transform=lambda own: _jiggled(own, epsilon)))
        if not (exact.is_finished and moved.is_finished):
            return
        for name, tensor in execution.results.items():
            wide, other = exact.results.get(name), moved.results.get(name)
            if (
                wide is None
                or other is None
                or not tensor.dtype.is_floating_point
                or not wide.shape == other.shape == tensor.shape
            ):
                continue
            noise = (comparable(wide) - comparable(other)).detach().nan_to_num(0, 0, 0)
            spread = (
                max(float(noise.square().mean().sqrt()), epsilon * typical_magnitude(wide) / 8) if noise.numel() else 0
            )
            slack = 8 if tensor.numel() < 8 else 1  # So few cells may hardly move, by luck.
            comparison = compare(tensor, wide.to(tensor.dtype), Tolerance(4 * epsilon, _ROUNDINGS * slack * spread))
            if comparison.wrong > _SHARE_OF_FLIPPED_CELLS * comparison.cells:
                yield placeless_fault(
                    "difference", f"{name} differs from that in fp32 by more than rounding {comparison}"
                )


def with_preface(words: str, fault: Fault) -> Fault:
    return {**fault, "message": f"{words}, {fault['message']}"}


def _lane_fault(name: str, difference: str) -> Fault:
    return placeless_fault("poison", f"{name} depends on the masked-off lanes of a load with no `other`, {difference}")


def _count_nans(tensor: torch.Tensor) -> int:
    return int(comparable(tensor.detach()).isnan().sum())


def _suspect_cells(tensor: torch.Tensor) -> int:
    """How many are NaN, or hold the integers' poison."""
    if tensor.dtype.is_floating_point or tensor.is_complex() or not poison_byte(tensor.dtype):
        return _count_nans(tensor)
    poison = torch.full((tensor.element_size(),), poison_byte(tensor.dtype), dtype=torch.uint8).view(tensor.dtype)
    return int((comparable(tensor) == comparable(poison).item()).sum())


def _in_fp32(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def _jiggled(tensor: torch.Tensor, epsilon: float) -> torch.Tensor:
    if tensor.dtype not in (torch.float16, torch.bfloat16):
        return tensor
    noise = torch.randn(tensor.shape, generator=torch.Generator().manual_seed(1), device="cpu").to(tensor.device)
    return tensor.float() * (1 + epsilon * noise)


def _footprints(execution: Execution) -> list[object]:
    """For each launch, the cells that it has read and written. Nothing equals it if that is not known."""
    found: list[object] = []
    for trial in execution.observed.made:
        if not (trial.tracer and trial.tracer.is_complete and trial.tracer.has_histories):
            return [object()]
        for history in filter(None, (region.history for region in trial.tracer.regions)):
            found.append([(events >= 0).tobytes() for events in (history.first_read, history.last_write)])
    return found


def _draws_random_numbers(execution: Execution) -> bool:
    """Those may rightly depend on the tile and the dtype."""
    return any(".rand" in trial.launch.function.src for trial in execution.observed.made)
