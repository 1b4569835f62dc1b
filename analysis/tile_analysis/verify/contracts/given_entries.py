"""Holding the numbers that a caller has put into an index tensor against the tensor that they index."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access
from tile_analysis.model.specializations import Layout
from tile_analysis.model.storages import Fill, Storage
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import PROGRAM_IDS, Load
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import TRUE, ZERO, Atom, Term, constant, of_atom
from tile_analysis.verify.aliasing import changed_regions, layout_of, reached
from tile_analysis.verify.trace_terms import closed

_DRAWN = ("randint", "distinct")


class StrayEntry(NamedTuple):
    """An entry that takes an access out of its tensor."""

    access: Access
    table: str
    entry: int
    is_drawn: bool  # The entries are random, and this is one that may come up.
    offset: int
    length: int


def stray_entries(trace: Trace, contents_of: Callable[[Storage], Fill | None]) -> Iterator[StrayEntry]:
    """One for each access that is indexed by one entry, where all that it takes to tell is numbers."""
    for access in reached(trace):
        loads = list(access.offset.walk(Op.DATA)) if access.offset else []
        load = loads[0] if len(loads) == 1 else None
        if not isinstance(load, Load) or load.region in changed_regions(trace):
            continue
        table, tensor = layout_of(trace, load.region), layout_of(trace, access.region)
        # A part of a storage may have the rest behind it on purpose.
        if table is None or tensor is None or not (table.is_allocated and tensor.is_allocated):
            continue
        fill = contents_of(table.storage)
        extremes = _extremes(fill, table) if fill and table.is_contiguous else ()
        found = (_stray(trace, access, load, tensor, position, entry) for position, entry in extremes)
        if stray := next(filter(None, found), None):
            yield stray._replace(is_drawn=fill is not None and fill.kind in _DRAWN)


def _extremes(fill: Fill, table: Layout) -> Iterator[tuple[int, int]]:
    """The largest and the least entry, each after a position that it has or may have."""
    count = table.elements.value
    if fill.kind == "values" and count == len(fill.numbers):
        yield from ((fill.numbers.index(entry), int(entry)) for entry in (max(fill.numbers), min(fill.numbers)))
    elif fill.kind == "arange" and count:
        start, step = fill.numbers[:2]
        yield from ((position, int(start + step * position)) for position in (count - 1, 0))
    elif fill.kind in (*_DRAWN, "full") and fill.bounds and all(abs(bound) < 2**63 for bound in fill.bounds):
        yield from ((0, int(entry)) for entry in reversed(fill.bounds))


def _stray(trace: Trace, access: Access, load: Load, tensor: Layout, position: int, entry: int) -> StrayEntry | None:
    """If some execution reads the entry at that position, and then surely makes the access outside the tensor."""
    assert access.offset is not None
    facts = Facts.of(trace.conditions)
    execution = _execution_at(facts.simplify(load.address), position)
    if execution is None:
        return None

    def number(term: Term) -> Term:
        with_entry = facts.simplify(algebra.with_results(term, Op.DATA, {load: constant(entry)}))
        return algebra.substitute(with_entry, dict.fromkeys(_variables_in(with_entry), ZERO) | execution)

    offset, length = number(access.offset).value, facts.simplify(tensor.length).value
    is_made = all(algebra.truth(number(condition)) == TRUE for condition in (load.mask, *_conditions_of(trace, access)))
    is_asserted_away = any(number(closed(trace, statement)) == ZERO for statement in trace.stated)
    if not is_made or is_asserted_away or offset is None or not length or 0 <= offset < length:
        return None
    return StrayEntry(access, load.region, entry, False, offset, length)


def _conditions_of(trace: Trace, access: Access) -> Iterator[Term]:
    """All that must hold for a lane to make the access."""
    yield from (access.guard, access.path, access.mask, *(loop.running for loop in access.loops))
    for axis, size in enumerate(reversed(access.shape or ())):
        yield algebra.less(algebra.lane(axis), size.term)
    grid = trace.specialization.grid
    yield from (
        algebra.less(of_atom(program), extent) for program, extent in zip(PROGRAM_IDS, grid or (), strict=False)
    )
    yield constant(grid is not None and access.shape is not None)


def _variables_in(term: Term) -> list[Atom]:
    return [leaf for leaf in term.leaves if leaf.op in (Kind.PROGRAM, Kind.LANE, Kind.PASS)]


def _execution_at(address: Term, position: int) -> dict[Atom, Term] | None:
    """Values for the variables of an address that make it this position, if filling its digits from the top does."""
    execution, rest = {}, position - address.offset
    for monomial, step in sorted(address.parts, key=lambda part: -part[1]):
        if len(monomial) == 1 and step > 0 and monomial[0] in _variables_in(address):
            digit = max(rest, 0) // step
            execution[monomial[0]], rest = constant(digit), rest - digit * step
    everything = dict.fromkeys(_variables_in(address), ZERO) | execution
    return everything if algebra.substitute(address, everything).value == position else None
