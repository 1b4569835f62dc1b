"""The memory behind a host tensor: who made it, what may alias it, what it holds, and which launches wrote it.

A `Storage` is the same for as long as the memory lives, and is part of a launch's `Specialization`. What changes from
launch to launch is in a `StorageHistory`, beside it in the `Launch`, so that equal launches still share one trace.
"""

import math
from enum import Enum, auto
from itertools import pairwise
from typing import Literal, NamedTuple, TypeGuard

from tile_analysis.symbolic.names import Name
from tile_analysis.text.spans import Span

# A run's plan has the same kinds, and says what the numbers of each mean: see `run_inputs/records.py`.
FillKind = Literal["randn", "masked", "rand", "empty", "full", "values", "arange", "randint", "distinct", "ascending"]


def is_cell_value(value: object) -> TypeGuard[float]:
    """Whether a `Fill` may hold it: an integer that fits 64 bits, or any float but NaN, which equals no other."""
    return not math.isnan(value) if isinstance(value, float) else isinstance(value, int) and abs(value) < 2**63


class Fill(NamedTuple):
    """A tensor's contents: nothing yet, a constant, listed values, a sequence, or random numbers from a range."""

    kind: FillKind
    numbers: tuple[float, ...] = ()  # As the code writes them. With none, a range is not known.

    @property
    def is_unwritten(self) -> bool:
        return self.kind == "empty"

    @property
    def bounds(self) -> tuple[float, float] | None:
        """Two numbers that no cell lies below or above, where they are known."""
        if self.kind == "rand":
            return 0, 1
        if self.kind in ("arange", "randn") or not self.numbers:
            return None
        is_half_open = self.kind in ("randint", "distinct")
        return min(self.numbers), max(self.numbers) - is_half_open

    @property
    def constant(self) -> float | None:
        """The number that every cell holds, if there is one."""
        bounds = self.bounds
        return bounds[0] if bounds and bounds[0] == bounds[1] else None

    @property
    def is_sorted(self) -> bool:
        """Whether no cell is below the one before it in the storage."""
        if self.kind == "arange":
            return self.numbers[1] > 0
        if self.kind == "values":
            return all(earlier <= later for earlier, later in pairwise(self.numbers))
        return self.kind in ("full", "ascending")

    @property
    def is_distinct(self) -> bool:
        """Whether no two cells are equal."""
        if self.kind == "values":
            return len(set(self.numbers)) == len(self.numbers)
        return self.kind in ("arange", "distinct")


class Maker(Enum):
    """Where a storage comes from."""

    CALLER = auto()  # It is an input of the function at which the evaluation starts.
    TORCH = auto()  # The code that we read allocates it.
    CONSTRUCTOR = auto()  # The object whose method starts the evaluation has kept it since it was built.
    UNSEEN = auto()  # It comes out of code that we cannot follow.


class Storage(NamedTuple):
    """One allocation. Tensors with equal storages surely share their memory, and others may if `may_overlap`.

    After `y = mystery(x)` and `z = x.float()`, each of the three has a storage of its own. Those of `y` and `z`
    may be that of `x`, and so they may be each other too.
    """

    name: Name
    maker: Maker
    may_be: frozenset[Name] = frozenset()  # The names of the storages that this one may turn out to be.
    initial: Fill | None = None  # What it holds when it is made.

    @property
    def candidates(self) -> frozenset[Name]:
        """The names of all the storages that it may be, its own among them."""
        return self.may_be | {self.name}

    def may_overlap(self, other: "Storage") -> bool:
        return not self.candidates.isdisjoint(other.candidates)


class Writer(NamedTuple):
    """An earlier launch that was given a storage, for a parameter through which its kernel may write."""

    site: Span
    kernel: str
    parameter: str  # Empty if we cannot tell which it is.
    is_same_storage: bool  # It was given this very storage, and not one that only may overlap it.


class StorageHistory(NamedTuple):
    """What has happened to a storage by the time of one launch."""

    storage: Storage
    # What all of it surely holds. None if that is not known, as after a launch or unseen code may have written it.
    contents: Fill | None
    # In the order of their latest launches. Those on a path that may not have been taken are among them.
    writers: tuple[Writer, ...] = ()

    def joined(self, later: "StorageHistory") -> "StorageHistory":
        """One history for a launch that is made with this one, and again with a later one."""
        earlier_only = [writer for writer in self.writers if writer not in later.writers]
        contents = self.contents if self.contents == later.contents else None
        return StorageHistory(self.storage, contents, (*earlier_only, *later.writers))
