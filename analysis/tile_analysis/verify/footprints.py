"""The cells that one access touches, as conditions that a solver can take."""

from collections.abc import Iterable
from dataclasses import dataclass

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model import algebra
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.algebra import substitute, unbounded
from tile_analysis.model.facts import Facts
from tile_analysis.model.terms import ONE, TRUE, ZERO, Atom, Kind, Monomial, Term, constant, of_atom
from tile_analysis.model.values import PROGRAM_SOURCES, UNKNOWN_SOURCE
from tile_analysis.verify.smt import is_expressible

# These differ from one executed lane to another. All other leaves are fixed for a launch.
PRIVATE = (Kind.PROGRAM, Kind.LANE, Kind.PASS)
# The code does not say how these relate to each other, so a witness may not rely on choosing them.
_UNRELATED = (Kind.CONSTEXPR, Kind.OPAQUE)


@dataclass(frozen=True)
class Footprint:
    offset: Term
    # The address as one index per symbolic stride. Equal indices give one cell whatever the strides are.
    indices: tuple[Term, ...]
    active: tuple[Term, ...]  # When a lane of a program executes the access.
    grid: tuple[Term, ...]
    assumed: tuple[Term, ...]  # What the host code has established.
    guessed: tuple[Atom, ...]  # The tile sizes that no launch fixes, all set to one value.
    # The axes whose id goes through a division or a selection that depends on something that we do not know.
    doubtful_axes: frozenset[int]
    inputs: tuple[Term, ...] | None  # The parts of the program id that the value depends on; None if on more.

    @property
    def in_grid(self) -> list[Term]:
        return [algebra.less(of_atom(each), extent) for each, extent in zip(PROGRAM_SOURCES, self.grid, strict=True)]


def footprint(trace: Trace, access: Access, tile_size: int) -> Footprint | None:
    """None if the access depends on something that we cannot reason about, such as loaded data."""
    if access.offset is None or access.shape is None or access.region is None:
        return None
    launched = trace.specialization.grid is not None
    if access.guard != TRUE and (not launched or access.guard.mentions(*_UNRELATED)):
        return None
    facts = Facts.of((*trace.conditions, access.guard))
    sizes = [facts.simplify(size.term) for size in access.shape]
    guessed = sorted({leaf for size in sizes for leaf in size.leaves if leaf.op in _UNRELATED})
    grid = [_extent(trace, axis) for axis in range(3)]
    values = dict.fromkeys(guessed, constant(tile_size))
    values |= {
        Atom(Kind.GRID, str(axis)): substitute(facts.simplify(extent), values) for axis, extent in enumerate(grid)
    }
    if not launched:
        # Without a launch, a loop's bounds are unrelated to the strides around it.
        values |= {loop.passes: ZERO for loop in access.loops}

    def prepared(term: Term) -> Term:
        return substitute(facts.simplify(unbounded(term)), values)

    active = [prepared(each) for each in (access.mask, access.path, *(loop.running for loop in access.loops))]
    active += [algebra.less(algebra.lane(axis), prepared(size)) for axis, size in enumerate(reversed(sizes))]
    offset, extents = prepared(access.offset), tuple(values[Atom(Kind.GRID, str(axis))] for axis in range(3))
    if not all(map(is_expressible, (offset, *active, *extents))) or any(
        each.mentions(Kind.CARRIED) for each in (offset, *active)
    ):
        return None
    assumed = [substitute(unbounded(each), values) for each in facts.conditions]
    indices = _indices(offset)
    if is_doubted(trace, (*indices, *active, *extents)):
        return None
    inputs = _inputs(trace, access)
    return Footprint(
        offset,
        indices,
        tuple(active),
        extents,
        tuple(filter(is_expressible, assumed)),
        tuple(guessed),
        _doubtful_axes(indices, extents) | _perhaps_single(trace, offset),
        None if inputs is None else tuple(map(prepared, inputs)),
    )


def is_doubted(trace: Trace, terms: Iterable[Term]) -> bool:
    """Whether a size in these terms may be restricted in a way that the solver would not be told of."""
    doubted = set(trace.specialization.doubted)
    for condition in map(unbounded, trace.conditions):
        names = [leaf.name for leaf in condition.leaves if leaf.op in (Kind.SIZE, Kind.INPUT)]
        if not is_expressible(condition):
            doubted.update(names)
        else:
            # While a tensor's rank is unknown, nothing relates its number of elements to its sizes.
            doubted.update(f"{name.partition('.shape[')[0]}.numel()" for name in names if ".shape[" in name)
    chosen = {leaf.name for each in terms for leaf in each.leaves if leaf.op in (Kind.SIZE, Kind.INPUT)}
    return any(name in doubted or name.partition(".")[0] in doubted for name in chosen)


def _doubtful_axes(indices: tuple[Term, ...], grid: tuple[Term, ...]) -> frozenset[int]:
    vague = (*_UNRELATED, Kind.PARAMETER, Kind.GRID)
    compound = [of_atom(atom) for index in indices for atom in index.atoms() if atom.args]
    return frozenset(
        axis
        for axis, program in enumerate(PROGRAM_SOURCES)
        for term in compound
        if program in term.leaves and (term.mentions(*vague) or grid[axis].mentions(*vague))
    )


def _perhaps_single(trace: Trace, offset: Term) -> frozenset[int]:
    """Ignored axes like `cdiv(K, BK)` with an unknown `BK`, which is often chosen so that there is one program."""
    return frozenset(
        axis
        for axis, extent in enumerate(trace.specialization.grid or ())
        if PROGRAM_SOURCES[axis] not in offset.leaves
        and any(atom.args and of_atom(atom).mentions(Kind.OPAQUE) for atom in extent.atoms())
    )


def _inputs(trace: Trace, access: Access) -> list[Term] | None:
    sources, pending = set(), list(access.sources)
    while pending:
        if (source := pending.pop()) not in sources:
            sources.add(source)
            pending += trace.carried_sources.get(source, ())
    written = {None, *(each.region for each in trace.accesses if each.effect is not Effect.READ)}
    unstable = {UNKNOWN_SOURCE, *(each.name for each in trace.accesses if each.region in written)}
    inputs = [of_atom(each) for each in sorted(sources) if isinstance(each, Atom)]
    is_known = sources.isdisjoint(unstable) and all(is_expressible(unbounded(each)) for each in inputs)
    return inputs if is_known else None


def _extent(trace: Trace, axis: int) -> Term:
    """Where the launch does not say, an axis is in use if the kernel reads its program id."""
    grid = trace.specialization.grid
    if grid is not None and (axis in trace.axes_read or not grid[axis].mentions(Kind.OPAQUE)):
        return grid[axis]
    return algebra.grid_size(axis) if axis in trace.axes_read else ONE


def is_private(atom: Atom) -> bool:
    return of_atom(atom).mentions(*PRIVATE)


def indices_by_stride(offset: Term) -> dict[Monomial, Term]:
    groups: dict[Monomial, list[tuple[Monomial, int]]] = {}
    for monomial, factor in offset.parts:
        private = tuple(filter(is_private, monomial))
        groups.setdefault(tuple(atom for atom in monomial if atom not in private), []).append((private, factor))
    return {stride: Term.of(parts) for stride, parts in groups.items()}


def _indices(offset: Term) -> tuple[Term, ...]:
    return tuple(each for each in indices_by_stride(offset).values() if each.value is None)
