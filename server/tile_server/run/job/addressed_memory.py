"""The tensors that a kernel may reach through a table of raw addresses.

A launch gets copies of its arguments, but an address leads to the user's own memory. So what a launch writes there is
set aside and undone, and takes effect only if its config is the one that is committed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch


class _Written(NamedTuple):
    """The bytes of one allocation."""

    own: torch.Tensor
    before: torch.Tensor
    after: torch.Tensor


class AddressedMemory:
    """Saves the tensors' allocations as they are before a launch."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        by_address = {tensor.untyped_storage().data_ptr(): tensor for tensor in tensors if not tensor.is_meta}
        allocations = [_all_bytes(tensor) for tensor in by_address.values()]
        self._saved = [(own, own.clone()) for own in allocations]
        self._written: list[_Written] = []

    def set_writes_aside(self) -> None:
        """After the launch: keep what it has written for `commit`, and undo it."""
        for own, before in self._saved:
            if not torch.equal(own, before):
                self._written.append(_Written(own, before, after=own.clone()))
        self._saved = []
        self.restore()

    def restore(self) -> None:
        """Undo a repetition of the launch."""
        for written in self._written:
            written.own.copy_(written.before)

    def commit(self) -> None:
        for own, before, after in self._written:
            torch.where(after != before, after, own, out=own)


def _all_bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().new_zeros(0, dtype=torch.uint8).set_(tensor.untyped_storage())
