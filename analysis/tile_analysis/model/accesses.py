"""The memory accesses of one kernel, as terms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from tile_analysis.model.algebra import substitute
from tile_analysis.model.shapes import Shape
from tile_analysis.model.terms import Atom, Term
from tile_analysis.model.values import Sources
from tile_analysis.text.spans import Span


class Effect(StrEnum):
    READ = "read"
    WRITE = "write"
    ATOMIC = "atomic"


class Loop(NamedTuple):
    """A run-time loop around an access."""

    passes: Atom  # Counts from 0.
    running: Term  # The condition on `passes` under which the body runs.
    span: Span
    is_testing: bool = False  # The access is in the loop's condition, as a spin on a lock is.


class Axis(NamedTuple):
    """One axis of an access through a block pointer or a descriptor."""

    position: Term
    extent: Term
    checked: bool


@dataclass(frozen=True)
class Access:
    name: str  # Unique in its trace. What a read gives has this among its sources.
    effect: Effect
    op: str
    span: Span
    calls: tuple[Span, ...]
    region: str | None  # The parameter that the pointer comes from, if it traces to just one.
    offset: Term | None  # In elements from the region's start, for each lane.
    shape: Shape | None
    mask: Term
    path: Term  # The run-time conditions under which the statement is reached.
    guard: Term  # Likewise, the constexpr conditions that are still undecided.
    loops: tuple[Loop, ...]
    phase: int  # How many barriers come before it in the source.
    sources: Sources  # What the stored value is computed from.
    axes: tuple[Axis, ...] = ()

    def substituted(self, values: Mapping[Atom, Term]) -> "Access":
        return replace(
            self,
            offset=self.offset and substitute(self.offset, values),
            mask=substitute(self.mask, values),
            path=substitute(self.path, values),
            loops=tuple(loop._replace(running=substitute(loop.running, values)) for loop in self.loops),
            axes=tuple(Axis(substitute(at, values), substitute(end, values), on) for at, end, on in self.axes),
        )
