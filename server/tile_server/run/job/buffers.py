"""The tensors of one launch, copied between guard zones. The user's own change only when a launch is committed."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import torch
from triton.tools.tensor_descriptor import TensorDescriptor

from tile_server.run.job.addressed_memory import AddressedMemory
from tile_server.run.job.allocating import poison_byte

GUARD_CELLS = 8192  # A multiple of any alignment that Triton looks for.
_ALIGNMENT_BYTES = 16
_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
StorageKey = tuple[int, int]  # The address of an allocation, and the width of the cells that it is seen in.


@dataclass(eq=False)
class LaunchedTensor:
    """One tensor among a launch's arguments."""

    name: str  # Its parameter, or such as `xs[0]` in a tuple.
    argument: Any  # The tensor, or an object that stands for a pointer into one, as `triton.reinterpret` gives.
    source: torch.Tensor  # The memory that the kernel may touch through it.
    start: int = 0  # Of `source` in its copy, after the first guard zone.
    is_meant_as_output: bool = False
    steered_by: list[str] = field(default_factory=list)  # The inputs whose made-up indices decide its accesses.

    @property
    def storage(self) -> StorageKey:
        return self.source.untyped_storage().data_ptr() or id(self), self.source.element_size()

    @property
    def shape(self) -> list[int]:
        return list(self.source.shape)

    @functools.cached_property
    def span(self) -> int:
        """How many cells there are from its first to its last."""
        pairs = zip(self.source.shape, self.source.stride(), strict=True)
        return 1 + sum((size - 1) * stride for size, stride in pairs) if self.source.numel() else 0

    @property
    def pointer_bytes(self) -> int:
        """How far the kernel's pointer lies from the start of `source`."""
        return 0 if self.argument is self.source else int(self.argument.data_ptr()) - self.source.data_ptr()

    def view_of(self, cells: torch.Tensor) -> torch.Tensor:
        """Its part of anything that has an element for each cell of its copy."""
        return cells.as_strided(self.source.shape, self.source.stride(), GUARD_CELLS + self.start)


def with_pointers(name: str, value: Any, replace: Callable[[str, Any], Any]) -> Any:
    """An argument with each tensor in it replaced."""
    if isinstance(value, TensorDescriptor):
        value = copy.copy(value)
        value.base = replace(name, value.base)
    elif isinstance(value, tuple):
        items = [with_pointers(f"{name}[{position}]", item, replace) for position, item in enumerate(value)]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    elif hasattr(value, "data_ptr"):
        return replace(name, value)
    return value


def launched_tensors(arguments: Mapping[str, Any]) -> list[LaunchedTensor]:
    """Raises `TypeError` for a pointer whose memory cannot be found."""
    found: list[LaunchedTensor] = []

    def note(name: str, argument: Any) -> Any:
        found.append(LaunchedTensor(name, argument, _memory_of(name, argument)))
        return argument

    for name, value in arguments.items():
        with_pointers(name, value, note)
    return found


def _memory_of(name: str, argument: Any) -> torch.Tensor:
    if isinstance(argument, torch.Tensor):
        return argument
    for member in getattr(argument, "__dict__", {}).values():
        if isinstance(member, torch.Tensor):
            return member.detach().as_strided([member.untyped_storage().nbytes() // member.element_size()], [1], 0)
    raise TypeError(f"`{name}` is a pointer to memory that no tensor holds")


@functools.cache
def _guard_noise(dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """Unlike a constant, noise also shows a stray lane that copies one guard zone into another."""
    noise = torch.rand(2, GUARD_CELLS, generator=torch.Generator().manual_seed(0), device="cpu") * 100 + 20
    return noise.to(dtype).view(_BITS[dtype.itemsize]).to(device)


class Stretch:
    """The part of one allocation that a launch's tensors span, as integers so that equal means equal bits."""

    def __init__(self, tensors: list[LaunchedTensor]) -> None:
        source = tensors[0].source
        self.dtype, width = source.dtype, source.element_size()
        first = min(int(tensor.source.storage_offset()) for tensor in tensors)
        first -= first % max(_ALIGNMENT_BYTES // width, 1)  # So that the copies are aligned as the tensors are.
        for tensor in tensors:
            tensor.start = int(tensor.source.storage_offset()) - first
        self.length = max(tensor.start + tensor.span for tensor in tensors)
        has_cells = any(tensor.span for tensor in tensors)
        self.own = torch.zeros(0 if has_cells else self.length, dtype=_BITS[width], device=source.device)
        if has_cells:
            self.own.set_(source.untyped_storage(), first, (self.length,), (1,))

    @property
    def is_poisoned(self) -> bool:
        """Whether nothing had written any of it before the launch."""
        poison = poison_byte(self.dtype)
        return bool(poison and self.length) and bool((self.own.view(torch.uint8) == poison).all())


class Buffers:
    """A copy of each stretch on one device. `addressed` are the tensors whose addresses the host code has taken."""

    def __init__(
        self, tensors: list[LaunchedTensor], device: torch.device, addressed: Sequence[torch.Tensor] = ()
    ) -> None:
        self.addressed = AddressedMemory(addressed)
        self.tensors, self.device = {tensor.name: tensor for tensor in tensors}, device
        sharing: dict[StorageKey, list[LaunchedTensor]] = {}
        for tensor in tensors:
            sharing.setdefault(tensor.storage, []).append(tensor)
        self.stretches = {key: Stretch(shared) for key, shared in sharing.items()}
        self.poisoned = {key for key, stretch in self.stretches.items() if stretch.is_poisoned}
        self.bits: dict[StorageKey, torch.Tensor] = {}
        for key, stretch in self.stretches.items():
            before, after = _guard_noise(stretch.dtype, device)
            self.bits[key] = torch.cat([before, stretch.own.to(device), after])

    def copy_of(self, name: str) -> torch.Tensor:
        tensor = self.tensors[name]
        return tensor.view_of(self.bits[tensor.storage].view(tensor.source.dtype))

    def in_place_of(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments with the copies for their tensors."""

        def replace(name: str, argument: Any) -> Any:
            tensor, own = self.tensors[name], self.copy_of(name)
            if argument is tensor.source:
                return own
            return SimpleNamespace(dtype=argument.dtype, data_ptr=lambda: own.data_ptr() + tensor.pointer_bytes)

        return {name: with_pointers(name, value, replace) for name, value in arguments.items()}

    def restore(self, keys: list[StorageKey]) -> None:
        for key in keys:
            self.bits[key][GUARD_CELLS:-GUARD_CELLS].copy_(self.stretches[key].own)
        self.addressed.restore()

    def changed(self, key: StorageKey) -> torch.Tensor:
        """For each cell of a copy, guard zones included, whether it differs from what the launch was given."""
        stretch, bits = self.stretches[key], self.bits[key]
        before, after = _guard_noise(stretch.dtype, self.device)
        body = bits[GUARD_CELLS:-GUARD_CELLS] != stretch.own.to(self.device)
        return torch.cat([bits[:GUARD_CELLS] != before, body, bits[-GUARD_CELLS:] != after])

    def changed_storages(self) -> list[StorageKey]:
        return [key for key in self.bits if self.changed(key).any()]

    def commit(self) -> None:
        """Write the changed cells to the user's tensors. Two stretches may be one memory, seen in two widths."""
        for key, is_changed in [(key, self.changed(key)) for key in self.changed_storages()]:
            own, body = self.stretches[key].own, slice(GUARD_CELLS, -GUARD_CELLS)
            torch.where(is_changed[body].to(own.device), self.bits[key][body].to(own.device), own, out=own)
        self.addressed.commit()
