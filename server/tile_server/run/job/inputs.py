"""The arguments of one execution, with seeded data."""

import zlib
from collections import namedtuple
from collections.abc import Callable, Mapping
from typing import Any

import torch
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from tile_analysis.run_inputs.records import Plan, TensorPlan, span_of_tensor
from tile_server.run.job.allocating import Allocations
from tile_server.run.job.exceptions import described
from tile_server.run.job.messages import Refusal

_TORCH_DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64", "int1": "bool"}
_TORCH_DTYPES |= {"fp8e4nv": "float8_e4m3fn", "fp8e5": "float8_e5m2"}
_TORCH_DTYPES |= {"fp8e4b8": "float8_e4m3fnuz", "fp8e5b16": "float8_e5m2fnuz"}
_SHORT_DTYPES = {torch_name: name for name, torch_name in _TORCH_DTYPES.items()}
UNMASKED_CELLS = 2  # At the end of each row of a `masked` tensor.
_MOST_FILLED_TO_COMPILE = 1 << 20
Transform = Callable[[torch.Tensor], torch.Tensor]


def torch_name_of(dtype: str) -> str:
    return _TORCH_DTYPES.get(dtype, dtype)


def short_name_of(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    return _SHORT_DTYPES.get(name, name)


def _generated(tensor: TensorPlan, count: int, dtype: torch.dtype, generator: torch.Generator) -> torch.Tensor:
    fill, numbers = tensor["fill"], tensor["numbers"]
    wide = torch.float64 if dtype.is_floating_point else torch.int64
    if fill in ("randn", "rand", "masked"):
        if dtype.is_floating_point:
            mean, deviation = numbers or (0, 1)
            return (torch.rand if fill == "rand" else torch.randn)(count, generator=generator) * deviation + mean
        return torch.randint(0, 2, (count,), generator=generator) if dtype == torch.bool else _small(count, generator)
    if fill in ("full", "values"):
        return torch.tensor(numbers, dtype=wide).repeat(-(-count // len(numbers)))[:count]
    if fill == "arange":
        return numbers[0] + numbers[1] * torch.arange(count, dtype=wide)
    low, high = int(numbers[0]), int(numbers[1])
    if fill == "distinct":
        choices = min(high - low, max(16 * count, 1 << 20))
        return low + torch.randperm(choices, generator=generator).repeat(-(-count // choices))[:count]
    values = torch.randint(low, high, (count,), generator=generator)
    if fill == "ascending":
        # Uneven steps, but none far longer than the rest: a grid often allows for only so long a sequence.
        steps = (1 + torch.rand(count, generator=generator, dtype=torch.float64) / 2).cumsum(0)
        values = low + ((steps - steps[:1]) / (steps[-1:] - steps[:1]).clamp(min=1) * (high - 1 - low)).round().long()
    return values


def _small(count: int, generator: torch.Generator) -> torch.Tensor:
    """Small random integers. None is zero, since a kernel may divide by it."""
    return torch.randint(1, 10, (count,), generator=generator)


class Inputs:
    """Makes a plan's tensors and arguments. If nothing will run, large tensors are allocated and never touched."""

    def __init__(self, plan: Plan, device: torch.device, allocations: Allocations, will_run: bool) -> None:
        self._plan, self._device, self._allocations, self._will_run = plan, device, allocations, will_run
        sharing: dict[str, list[TensorPlan]] = {}
        for tensor in plan["tensors"]:
            sharing.setdefault(tensor["storage"], []).append(tensor)
        self.tensors: dict[str, torch.Tensor] = {}
        storages = {name: self._storage(tensors) for name, tensors in sharing.items()}
        for tensor in plan["tensors"]:
            view = storages[tensor["storage"]].as_strided(tensor["shape"], tensor["strides"], tensor["start"])
            if tensor["fill"] == "masked" and view.dim() and view.dtype.is_floating_point:
                view[..., :-UNMASKED_CELLS] = -torch.inf
            self.tensors[tensor["name"]] = view.detach()

    def _storage(self, tensors: list[TensorPlan]) -> torch.Tensor:
        first = next((tensor for tensor in tensors if tensor["fill"] != "empty"), tensors[0])
        dtype = getattr(torch, torch_name_of(first["dtype"]), None)
        if dtype is None:
            raise Refusal(f"torch has no dtype for `{first['name']}`, which is {first['dtype']}.")
        length = max(tensor["start"] + span_of_tensor(tensor) for tensor in tensors)
        if first["fill"] == "empty" or not length or (not self._will_run and length > _MOST_FILLED_TO_COMPILE):
            cells = torch.empty(length, dtype=dtype, device=self._device)
            self._allocations.fill(cells)
            return cells
        generator = torch.Generator().manual_seed(zlib.crc32(f"{self._plan['seed']} {first['name']}".encode()))
        return _generated(first, length, dtype, generator).to(dtype).to(self._device)

    def transform(self, change: Transform) -> None:
        self.tensors = {name: change(tensor) for name, tensor in self.tensors.items()}

    def arguments(self, file_globals: Mapping[str, Any]) -> dict[str, Any]:
        """The value of each argument. A tensor that a comment's own expression makes becomes one of the inputs."""
        torch.manual_seed(self._plan["seed"] % 2**63)
        values = {}
        for name, expression in self._plan["arguments"].items():
            value = _argument_value(name, expression, {**file_globals, "TENSORS": self.tensors})
            if isinstance(value, torch.Tensor) and "TENSORS[" not in expression:
                value = self.tensors[name] = value.detach().to(self._device)
            values[name] = value
        return values

    def owner_of(self, tensor: torch.Tensor) -> TensorPlan | None:
        """The plan of the input that a tensor is, or is a view of."""
        plans = {plan["name"]: plan for plan in self._plan["tensors"]}
        owners = [name for name, own in self.tensors.items() if name in plans and shares_memory(own, tensor)]
        same = [name for name in owners if self.tensors[name] is tensor]
        return plans[(same or owners)[0]] if owners else None


def shares_memory(one: torch.Tensor, other: torch.Tensor) -> bool:
    storage = one.untyped_storage()
    return storage.nbytes() > 0 and storage.data_ptr() == other.untyped_storage().data_ptr()


def _argument_value(name: str, expression: str, names: Mapping[str, Any]) -> Any:
    ours = {"TensorDescriptor": TensorDescriptor, "namedtuple": namedtuple}
    try:
        return eval(expression, {"tl": tl, "torch": torch, **names, **ours})
    except Exception as failure:
        raise Refusal(
            f"The value of `{name}` could not be made ({described(failure)}). "
            f"Give it in a comment above the kernel: `# tile-lsp: run {name}=...`."
        ) from None
