"""What a kernel needs of its sizes for its grid and its tiles to fit the hardware, and to reach every index."""

from collections.abc import Iterator
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access, Role
from tile_analysis.model.needs import Need, Status, Topic, status_of
from tile_analysis.model.shapes import MOST_ELEMENTS, element_count
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import GRID_SIZES, PROGRAM_IDS, Dim, Load, Numel, lane_leaf
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import QUOTIENTS, Kind, Op
from tile_analysis.symbolic.terms import Atom, Term, constant
from tile_analysis.text.memos import once_per_object
from tile_analysis.verify.aliasing import reached
from tile_analysis.verify.counterexample.choosable_sizes import CHOOSABLE
from tile_analysis.verify.edges import Edge, address_edges
from tile_analysis.verify.prove.fuel import Fuel
from tile_analysis.verify.prove.inequalities import Prover
from tile_analysis.verify.prove.polynomials import coefficient
from tile_analysis.verify.trace_terms import terms_of

MOST_PROGRAMS = 65_535  # On each of the axes 1 and 2 of a CUDA grid.


def grid_needs(trace: Trace) -> Iterator[tuple[int, Need]]:
    """For each of the later axes of the grid that grows with the input, that it stays within CUDA's limit."""
    grid, facts = trace.specialization.grid, Facts.of(trace.specialization.conditions)
    if grid is None or trace.dialect.backend != "cuda":
        return
    for axis in (1, 2):
        extent = grid[axis]
        verdict = facts.decide(algebra.at_most(extent, constant(MOST_PROGRAMS)))
        if verdict is False or (extent.value is None and (may_be_large(trace, extent) or _counts_tokens(trace, axis))):
            yield axis, Need(Topic.LIMIT, f"{{}} <= {MOST_PROGRAMS}", (extent,), status=status_of(verdict))


def _counts_tokens(trace: Trace, axis: int) -> bool:
    """Whether the id on this axis is held against a loaded length as it is, so that each token has a program."""
    program = PROGRAM_IDS[axis]
    for access in reached(trace):
        for test in algebra.operands(access.path):
            gap = test.atom.args[0] if test.atom and test.atom.op is Op.LE else None
            if gap and dict(gap.parts).get((program,)) == 1 and any(isinstance(atom, Load) for atom in gap.atoms):
                return True
    return False


def may_be_large(trace: Trace, extent: Term) -> bool:
    """Whether it counts rows, tokens or all the heads of a batch. A count of tiles or of heads alone stays small."""
    for monomial, _ in extent.parts:
        sizes = [size for atom in monomial for size in _sizes_in(atom)]
        leading = [size for size in sizes if isinstance(size, Dim) and size.axis == 0]
        if any(isinstance(size, Numel) for size in sizes) or (leading and len(sizes) > 1):
            return True
        if leading and rank_of(trace, leading[0]) <= 3:
            return True
    return False


def _sizes_in(factor: Atom) -> list[Atom]:
    """The sizes that a factor grows in step with: itself, either arm of a choice, or a count of elements in rows."""
    if factor.op is Op.SELECT:
        return [size for atom in (*factor.args[1].atoms, *factor.args[2].atoms) for size in _sizes_in(atom)]
    if factor.op & QUOTIENTS:
        counts = (atom for atom in factor.args[0].atoms if isinstance(atom, Numel) or atom.op & QUOTIENTS)
        return [size for atom in counts for size in _sizes_in(atom)]
    return [factor] if factor.op & (CHOOSABLE | Kind.OPAQUE) else []


def rank_of(trace: Trace, size: Dim) -> int:
    """How many axes its tensor has, going by those that the launch mentions."""
    named = {leaf for term in terms_of(trace) for leaf in term.leaves if isinstance(leaf, Dim)}
    return max((leaf.axis + 1 for leaf in named if leaf.tensor == size.tensor), default=1)


def growing_tiles(trace: Trace) -> Iterator[tuple[Access, Need]]:
    """The accesses whose tile is as long as an axis that nothing bounds, other than a tensor's last.

    The last axis is mostly a model's width, which a kernel may well take whole.
    """
    facts = Facts.of(trace.conditions)
    for access in reached(trace):
        for size in access.shape or ():
            if size.value is not None or facts.interval(size.term)[1] <= MOST_ELEMENTS:
                continue
            leaves = list(_unbounded_leaves(size.term))
            counts_rows = any(isinstance(leaf, Dim) and leaf.axis == 0 for leaf in leaves)
            if counts_rows or (leaves and all(_is_length(trace, leaf) for leaf in leaves)):
                count = element_count(access.shape or ()).term
                yield access, Need(Topic.LIMIT, f"{{}} <= {MOST_ELEMENTS}", (count,), span=access.span)
                break


def _unbounded_leaves(size: Term) -> Iterator[Atom]:
    """The leaves with which a size grows at least in step."""
    for atom in size.atoms if len(size.parts) == 1 else ():
        if atom.op in (Op.NEXT_POWER_OF_2, Op.MAX):
            for argument in atom.args:
                yield from _unbounded_leaves(argument)
        elif not atom.args:
            yield atom


def _is_length(trace: Trace, leaf: Atom) -> bool:
    """Whether it is a count of elements, or a size that is not surely that of a last axis."""
    if isinstance(leaf, Dim):
        return leaf.axis == 1 and rank_of(trace, leaf) > 2
    return isinstance(leaf, Numel) or leaf in _sizes_of_chosen_axes(trace)


@once_per_object
def _sizes_of_chosen_axes(trace: Trace) -> set[Atom]:
    """The unknown sizes of a tile's last axis, if that is no tensor's last, as with `x.shape[dim]` in a reduction."""
    found: set[Atom] = set()
    if any(use.role is Role.MULTIPLIED for use in trace.uses):
        return found
    for access in trace.accesses:
        for edge, stride in address_edges(access):
            size = edge.size.atom if edge.on(lane_leaf(0)) in algebra.operands(access.mask) else None
            if (
                size is not None
                and size.op is Kind.OPAQUE
                and stride.value is None
                and not stride.mentions(Kind.STRIDE)
            ):
                found.add(size)
    return found


class Coverage(NamedTuple):
    """How far the grid and the tile take an index that a mask bounds."""

    access: Access
    edge: Edge
    reach: Term  # How many values the index takes.
    need: Need

    @property
    def is_one_tile(self) -> bool:
        return self.edge.position == algebra.lane(0)


@once_per_object
def coverages(trace: Trace) -> list[Coverage]:
    """One for each access and edge whose index is a plain sum of program ids and a lane."""
    grid, found = trace.specialization.grid, list[Coverage]()
    if grid is None:
        return found
    facts = Facts.of(trace.conditions)
    prover = Prover(Fuel(limits.COVERAGE_GOALS)).assuming(map(facts.simplify, facts.conditions))
    last = {program: extent - 1 for program, extent in zip(PROGRAM_IDS, grid, strict=True)}
    last |= dict(zip(GRID_SIZES, grid, strict=True))
    for access in reached(trace):
        for edge, stride in address_edges(access):
            if not _is_plain(edge) or _is_moved_on(access, edge, stride):
                continue
            reach = facts.simplify(algebra.substitute(edge.position, last | {lane_leaf(0): edge.tile - 1}) + 1)
            size = facts.simplify(edge.size)
            if any(not leaf.op & CHOOSABLE for leaf in reach.leaves | size.leaves):
                continue
            condition = algebra.at_most(size, reach)
            verdict = facts.decide(condition)
            if verdict is None and _is_covered(prover, size, reach):
                verdict = True
            need = Need(Topic.TILE, "{} <= {}", (size, reach), access.region or "", access.span, status_of(verdict))
            found.append(Coverage(access, edge, reach, need))
    return found


def _is_covered(prover: Prover, size: Term, reach: Term) -> bool:
    divisors = [algebra.less(constant(0), atom.args[1]) for atom in reach.walk(QUOTIENTS)]
    return prover.assuming(divisors).at_most(size, reach)


def _is_plain(edge: Edge) -> bool:
    variables = [atom for atom in edge.position.atoms if atom.varies]
    return not edge.size.varies and all(atom.op in (Kind.PROGRAM, Kind.LANE) for atom in variables)


def _is_moved_on(access: Access, edge: Edge, stride: Term) -> bool:
    """Whether the mask does not speak of all of the index, as with `lane < count` on a pointer that a loop advances."""
    offset = access.offset
    assert offset is not None
    others = {atom for atom in offset.atoms if atom.varies and atom not in edge.position.atoms}
    return any(coefficient(offset, atom) == stride * edge.tile for atom in others if atom.op is not Kind.LANE)


def uncovered(trace: Trace) -> Iterator[Coverage]:
    """Those that are not ensured. One whose size has another edge too does not count: that may reach the rest."""
    found = coverages(trace)
    edges = [edge for access in reached(trace) for edge, _ in address_edges(access)]
    for coverage in found:
        if coverage.need.status is Status.ENSURED:
            continue
        rivals = [edge for edge in edges if (edge.size - coverage.edge.size).value is not None]
        if all(edge == coverage.edge for edge in rivals):
            yield coverage
