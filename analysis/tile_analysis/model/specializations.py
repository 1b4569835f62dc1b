"""One way in which a kernel is compiled and launched."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

from tile_analysis.model.storages import Storage
from tile_analysis.model.values import Value
from tile_analysis.symbolic.names import Name
from tile_analysis.symbolic.terms import ONE, TRUE, Atom, Term


def contiguous_strides(sizes: Sequence[Term]) -> tuple[Term, ...]:
    """The strides of a row-major tensor with no gaps."""
    return tuple(prod(sizes[axis + 1 :], start=ONE) for axis in range(len(sizes)))


def span_of(sizes: Sequence[Term], strides: Sequence[Term]) -> Term:
    """How many cells there are from a tensor's first to its last."""
    return sum(((size - 1) * stride for size, stride in zip(sizes, strides, strict=True)), ONE)


class Layout(NamedTuple):
    """The host tensor behind a pointer argument."""

    parameter: str
    name: Name
    storage: Storage
    start: Term  # Where in that memory it starts, in elements.
    sizes: tuple[Term, ...] | None
    strides: tuple[Term, ...] | None
    elements: Term
    dtype: Term
    is_contiguous: bool
    is_allocated: bool  # The code that we read made it, with sizes of its own choosing.
    when: Term = TRUE  # The launch may choose between tensors.
    # Where the rank is open: the layout if it has just the axes that the code asks for.
    likely: "Layout | None" = None
    has_lost_sizes: bool = False  # It may be one that the code has allocated, which we have lost track of since.
    has_lost_strides: bool = False  # Code that we cannot follow may well have kept or made it contiguous.
    asked_strides: frozenset[Term] = frozenset()  # Where the rank is open: those that the code has asked for.
    # Where the rank is open: the sizes that the code has asked for, by their axes.
    asked_sizes: tuple[tuple[int, Term], ...] = ()
    # It comes from an op such as `expand` or `as_strided`, so several of its elements may be one cell.
    may_overlap_itself: bool = False
    laid_out_like: Name | None = None  # It is contiguous if that input is, as `empty_like(x)` is.

    @property
    def length(self) -> Term:
        """How many cells there are from its first to its last."""
        return self.elements if self.sizes is None or self.strides is None else span_of(self.sizes, self.strides)


class Schedule(NamedTuple):
    """The launch options that are numbers or flags and that change what a kernel does, each with Triton's default.

    None is a value that cannot be followed. Configs that differ only in their options share one `widened` schedule.
    """

    num_stages: int | None = 3
    num_ctas: int | None = 1
    num_warps: int | None = 4
    maxnreg: int | None = 0  # 0 sets no cap.
    waves_per_eu: int | None = 0  # Likewise.
    enable_fp_fusion: int | None = 1
    launch_cooperative_grid: int | None = 0
    launch_pdl: int | None = 0

    def widened(self, other: "Schedule") -> "Schedule":
        """The larger of each option: it loads as far ahead, and spreads a program over as many threads, as either."""
        if self == other:
            return self
        pairs = zip(self, other, strict=True)
        return Schedule(*[None if ours is None or theirs is None else max(ours, theirs) for ours, theirs in pairs])


DEFAULT_SCHEDULE = Schedule()


class MachineTest(NamedTuple):
    """A test in host code that asks about the machine or a setting, such as `is_hopper()`."""

    condition: Term
    source: str


@dataclass(frozen=True)
class Specialization:
    """A kernel's arguments, grid and options under one launch and one config.

    It is compared by value, so that equal launches share one trace.
    """

    arguments: tuple[tuple[str, Value], ...]
    grid: tuple[Term, ...] | None = None
    conditions: tuple[Term, ...] = ()  # What the host code has established by the time of the launch.
    layouts: tuple[Layout, ...] = ()
    # The inputs and tensors, by name, that reached host code which we cannot see and which may restrict them.
    maybe_restricted: frozenset[Name] = frozenset()
    signed: frozenset[Atom] = frozenset()  # What the host code shows to be negative at times.
    schedule: Schedule = DEFAULT_SCHEDULE
    # The unknown numbers that stand for long selections, each with its own. Under some conditions it may be short.
    condensed: tuple[tuple[Atom, Term], ...] = ()
    machine_tests: tuple[MachineTest, ...] = ()  # Those by which its sizes are selected.

    @cached_property
    def _hash(self) -> int:
        return hash((self.arguments, self.grid, self.conditions))

    def __hash__(self) -> int:
        return self._hash
