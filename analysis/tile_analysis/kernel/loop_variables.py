"""The variables that a loop carries from one pass to the next, and their closed forms.

The body is checked once, with a placeholder for each carried term. If a pass adds the same amount every time,
the placeholder then becomes `initial + amount * passes` in every access that the body recorded.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.kernel.state import KernelState
from tile_analysis.model.marks import marks_of
from tile_analysis.model.shapes import Shape, Size
from tile_analysis.model.sources import Base, LoopVariable, Sources, Trait
from tile_analysis.model.values import BlockPointer, Tensor, TupleValue, Value, Window, sources_of
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import ZERO, Atom, Term, of_atom

Slot = tuple[Term | None, Shape]  # A term of a value, and the lanes that it varies over.


def _slots(value: Value) -> Iterator[Slot]:
    """Each term in a value, in the order in which `_rebuilt` takes them."""
    if isinstance(value, Tensor):
        yield value.term, value.shape or ()
    elif isinstance(value, TupleValue):
        for item in value.items:
            yield from _slots(item)
    elif isinstance(value, Window):
        yield value.base.term, ()
        offsets = value.offsets if isinstance(value, BlockPointer) else None
        for terms in filter(None, (value.extents, value.strides, offsets)):
            yield from ((term, ()) for term in terms)


def _rebuilt(value: Value, take: Callable[[], Term | None], sources: Sources) -> Value:
    """A copy of a value with these sources, and with each of its terms replaced by the next that `take` gives."""

    def several(terms: tuple[Term, ...] | None) -> tuple[Term, ...] | None:
        return terms and tuple(take() or term for term in terms)

    if isinstance(value, Tensor):
        return Tensor(value.dtypes, value.shape, take(), sources)
    if isinstance(value, TupleValue):
        return replace(value, items=tuple(_rebuilt(item, take, sources) for item in value.items))
    if isinstance(value, Window):
        base = replace(value.base, term=take())
        window = replace(
            value, base=base, extents=several(value.extents), strides=several(value.strides), sources=sources
        )
        return replace(window, offsets=several(window.offsets)) if isinstance(window, BlockPointer) else window
    return value


class _Placeholder(NamedTuple):
    """What stands for one carried term inside the body."""

    atom: Atom
    term: Term  # The atom, applied to the tile's lanes.
    start: Term  # The term before the loop.
    shape: Shape


class Ending(NamedTuple):
    """What the closed forms need to know of a loop, once its body has been interpreted."""

    passes: Atom  # Counts from 0.
    trips: Term | None  # How many passes there are, if that is known.
    varying: frozenset[Atom]  # The atoms that change from pass to pass.
    sources: Sources  # What the loop's condition is computed from.


class Carried:
    """One variable that a loop carries. `inside` is its value at the start of any pass."""

    def __init__(self, state: KernelState, initial: Value) -> None:
        self._state, self.initial = state, initial
        self.token = LoopVariable(state.fresh_name().serial)
        self._placeholders = [self._placeholder(term, shape) if term else None for term, shape in _slots(initial)]
        terms = (placeholder.term if placeholder else None for placeholder in self._placeholders)
        self._sources: Sources = frozenset(
            [self.token, *(source for source in sources_of(initial) if isinstance(source, Base))]
        )
        self.inside = _rebuilt(initial, terms.__next__, self._sources)

    def _placeholder(self, initial: Term, shape: Shape) -> _Placeholder:
        atom = atoms.leaf(Kind.CARRIED, self._state.fresh_name())
        term = algebra.at_lanes(of_atom(atom), *map(algebra.lane, range(len(shape))))
        return _Placeholder(atom, term, initial, shape)

    @property
    def atoms(self) -> list[Atom]:
        return [placeholder.atom for placeholder in self._placeholders if placeholder]

    def close(self, final: Value, ending: Ending) -> tuple[dict[Atom, Term], Value]:
        """From its value at the end of the body: what each placeholder is on a pass, and its value after the loop."""
        state, (passes, trips, varying, sources) = self._state, ending
        state.log.origins[self.token] = sources_of(self.initial) | sources_of(final) | sources
        ends = [term for term, _ in _slots(final)]
        if len(ends) != len(self._placeholders):
            ends = [None] * len(self._placeholders)
        forms: dict[Atom, Term] = {}
        results: list[Term | None] = []
        for placeholder, end in zip(self._placeholders, ends, strict=True):
            if placeholder is None:
                results.append(None)
                continue
            step = end and end - placeholder.term
            if end is not None and algebra.substitute(end, {placeholder.atom: placeholder.start}) == placeholder.start:
                step = ZERO  # The body assigns it what it held before, as `at = tl.arange(0, 64)` does again.
            if step is not None and step.leaves.isdisjoint(varying) and step.weight < limits.TERM_WEIGHT // 4:
                forms[placeholder.atom] = placeholder.start + step * of_atom(passes)
                count = trips or state.unknown_data()
                results.append(placeholder.start + step * count)
                continue
            # A pointer that only moves stays in its region, however it moves.
            region = self._region(placeholder, step)
            forms[placeholder.atom] = region + atoms.data(
                state.fresh_name(), state.unknown_data(placeholder.shape), of_atom(passes)
            )
            results.append(region + state.unknown_data(placeholder.shape))
        # What is accumulated keeps the undefined lanes of every pass.
        accumulates = isinstance(final, Tensor) and self.token in final.sources
        undefined = marks_of(sources_of(final), Trait.UNDEFINED) if accumulates else []
        after = _rebuilt(self.initial, iter(results).__next__, self._sources.union(undefined))
        return forms, _with_static_offsets(after, final)

    def _region(self, placeholder: _Placeholder, step: Term | None) -> Term:
        """The base of the region that a carried pointer stays in, or 0 if there is none."""
        if step is None or placeholder.atom in step.leaves:
            return ZERO
        name, offset = self._state.regions.split(placeholder.start, self._state.facts)
        return placeholder.start - offset if name and offset else ZERO


def _with_static_offsets(after: Value, final: Value) -> Value:
    """Give a block pointer its static offsets after a loop. A body counts once, unless the trips are known."""
    if not isinstance(after, BlockPointer) or not isinstance(final, BlockPointer):
        return after
    if after.offsets is None or any(offset.value is None for offset in after.offsets):
        return replace(after, static_offsets=final.static_offsets, underflows=())
    underflows = tuple(underflow for underflow in final.underflows if (after.offsets[underflow.axis].value or 0) < 0)
    return replace(after, static_offsets=tuple(Size(offset, offset) for offset in after.offsets), underflows=underflows)
