"""What a kernel uses each unknown integer for, and so which value suits it. Names are never looked at.

An unknown is a *tile* if it is the size of one or of a chunk, a *stride* if it only multiplies an index in an address,
and a *flag* if it is only compared with 0. Any other is a *size*. A size is *ragged* if its last tile is only partly
filled, which is when a missing mask shows.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.run_inputs.access_terms import atoms_of, conditions_of, gaps_in
from tile_analysis.run_inputs.chosen_values import Chosen, assume_arguments_given, term_under
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import Coordinate, Dim, ElementSize
from tile_analysis.symbolic.operations import DIVISIONS, QUOTIENTS, Kind, Op
from tile_analysis.symbolic.terms import ZERO, Atom, Term, constant, of_atom, of_parts
from tile_analysis.verify.variables import has_varying_atom, shared_leaves

TILE = 32
_VECTOR_TILE, _MATRIX_TILE = 1024, 64  # For a kernel that is only compiled.
# Unknowns take turns among three values, so that a kernel which mixes up two sizes shows it.
_COUNTS = (5, 3, 4)  # Of programs or of passes.
_FREE_SIZES = (37, 50, 21)  # For those that nothing else suggests.
_RAGGED_ENDS = (0.4, 0.2, 0.6)  # As parts of a tile.
_DESCRIPTOR_ALIGNMENT = 16  # In bytes, and so enough in elements of any dtype.


class Sizing(NamedTuple):
    """How large the sizes that we choose are."""

    whole_tiles: int  # In a size that is cut into tiles, before its ragged end.
    # If not 0, such a size is this, and 16 divides the others: Triton compiles better code for those, as for real ones.
    aligned: int = 0


class _Tiling(NamedTuple):
    """One way in which the kernel cuts a size into tiles."""

    tile: int
    repeats: bool  # Several tiles may follow each other. Otherwise one must cover the whole size.


def suits_descriptor(width: Term) -> Term:
    """The condition that rows of this width are aligned as a descriptor needs."""
    return algebra.equal(algebra.floormod(width, constant(_DESCRIPTOR_ALIGNMENT)))


class IntegerRoles:
    """The roles of the unknowns in one trace, its grid, and the conditions that the host code puts on them."""

    def __init__(self, trace: Trace, grid: Sequence[Term], facts: Sequence[Term]) -> None:
        self._trace = trace
        self._grid = grid = [assume_arguments_given(size) for size in grid]
        self._offsets = [assume_arguments_given(access.offset) for access in trace.accesses if access.offset]
        tests = [*facts, *trace.conditions, *conditions_of(*trace.accesses)]
        self._tests = [assume_arguments_given(test) for test in tests]
        self._terms = [*self._tests, *self._offsets, *grid]
        shapes = [access.shape for access in trace.accesses] + [assigned.shape for assigned in trace.assigned]
        tile_sizes = [assume_arguments_given(size.term) for shape in shapes for size in shape or ()]
        self._in_tile_sizes = shared_leaves(*tile_sizes)
        self._bounding = shared_leaves(*self._tests, *tile_sizes, *grid)  # They decide which lanes execute.
        extents = [axis.extent for access in trace.accesses for axis in access.axes]
        self._extents = shared_leaves(*map(assume_arguments_given, extents))
        self.tiles = _must_be_powers_of_two(tile_sizes) | _chunk_sizes(grid)
        mentioned = self._bounding | self._extents | shared_leaves(*self._offsets)
        self.used = {leaf for leaf in mentioned if leaf.op is not Kind.TEXT}

    @cached_property
    def strides(self) -> set[Atom]:
        """The unknowns that only ever multiply an index in an address."""
        factors, added = set[Atom](), set[Atom]()
        for offset in self._offsets:
            for monomial, _ in offset.parts:
                factors.update(atom for atom in monomial if not atom.args and not atom.varies)
                if not has_varying_atom(monomial):
                    added.update(atom for atom in monomial if atom.op is not Kind.STRIDE)
        operands = [operand for atom in atoms_of(self._offsets) if atom.op is not Op.DATA for operand in atom.args]
        return factors - self._bounding - self._extents - shared_leaves(*operands) - added

    @cached_property
    def _flags(self) -> set[Atom]:
        tested = {gap.atom for gap in gaps_in(self._terms, Op.EQ) if gap.atom and not gap.atom.args}
        operands = [operand for atom in atoms_of(self._terms) if atom.op is not Op.EQ for operand in atom.args]
        counted = {atom for term in (*operands, *self._offsets, *self._grid) for atom in term.atoms}
        return tested - counted - self.tiles

    def is_flag(self, leaf: Atom) -> bool:
        return leaf in self._flags and leaf.op is not Kind.SIZE

    def conventions(self, leaves: set[Atom]) -> Iterator[Term]:
        """Conditions on these leaves that callers keep to and wrappers seldom assert, the most needed first."""
        for leaf in sorted(self.tiles & leaves):
            yield algebra.equal(algebra.next_power_of_2(of_atom(leaf)), of_atom(leaf))
        yield from (condition for condition in self._trace.stated if condition.leaves <= leaves)
        for access in self._trace.accesses:
            if access.uses_descriptor and len(access.axes) > 1 and access.axes[-1].extent.leaves <= leaves:
                yield suits_descriptor(access.axes[-1].extent)
        # `heads // groups` is meant to leave no remainder, unlike `(n + 31) // 32`.
        for quotient in atoms_of(self._terms, QUOTIENTS):
            if len(quotient.args[0].parts) == 1 and quotient.leaves <= leaves:
                yield algebra.equal(algebra.floormod(*quotient.args))

    def preferred(self, leaves: Iterable[Atom], given: Chosen, sizing: Sizing) -> dict[Atom, Term]:
        """A value that suits each leaf.

        Those with the best reason for their value come first, so that they decide where two must be equal.
        """
        fixed = {**dict.fromkeys(self.tiles, constant(self._tile if sizing.aligned else TILE)), **given}
        tilings = self._tilings({leaf: value for leaf, value in fixed.items() if leaf in self.tiles})
        values = {}
        for position, leaf in enumerate(sorted(leaves)):
            # Equal axes of two tensors get equal sizes, since a wrapper may take that for granted.
            turn = (leaf.axis if isinstance(leaf, Dim) else position) % len(_FREE_SIZES)
            values[leaf] = fixed.get(leaf) or constant(self._number(leaf, tilings.get(leaf, []), turn, sizing))
        ranked = sorted(values, key=lambda leaf: (leaf not in fixed, leaf not in tilings, leaf not in self.used))
        return {leaf: values[leaf] for leaf in ranked}

    def _number(self, leaf: Atom, tilings: list[_Tiling], turn: int, sizing: Sizing) -> int:
        """The value for a leaf that is no tile."""
        if isinstance(leaf, ElementSize):
            return 4
        if self.is_flag(leaf):
            return 0
        whole_tiles = sizing.whole_tiles
        if whole_tiles < 2 and leaf in self._margins:
            return 1
        if sizing.aligned:
            return self._aligned_number(leaf, tilings, sizing.aligned)
        if single := [tiling.tile for tiling in tilings if not tiling.repeats]:
            return min(single) - min(single) // 4
        tile = max((tiling.tile for tiling in tilings), default=0)
        if tile > 1:
            return whole_tiles * tile + (int(tile * _RAGGED_ENDS[turn]) | 1)
        if leaf in self._divisors - self._in_tile_sizes:  # A count, as of heads, and not the width of one.
            return 2
        return _COUNTS[turn] if tile == 1 or not whole_tiles or self._is_count(leaf) else _FREE_SIZES[turn]

    @cached_property
    def _tile(self) -> int:
        """A usual side for this kernel's tiles: a vector is far longer than the side of a matrix."""
        shapes = [access.shape or () for access in self._trace.accesses]
        is_flat = all(sum(size.value != 1 for size in shape) < 2 for shape in shapes)
        return _VECTOR_TILE if is_flat else _MATRIX_TILE

    def _aligned_number(self, leaf: Atom, tilings: list[_Tiling], large: int) -> int:
        if single := [tiling.tile for tiling in tilings if not tiling.repeats]:
            return min(single)
        if leaf in self._in_tile_sizes:
            return self._tile
        tile = max((tiling.tile for tiling in tilings), default=0)
        return max(large, tile) if tile > 1 else _DESCRIPTOR_ALIGNMENT

    def _is_count(self, leaf: Atom) -> bool:
        """Whether it multiplies the number of programs, or only moves addresses. A large one would cost much."""
        return any(leaf in size.atoms for size in self._grid) or (leaf in self.used and leaf not in self._bounding)

    @cached_property
    def _margins(self) -> set[Atom]:
        """The unknowns that an index must reach, as it must a convolution's padding: `index >= margin`."""
        margins = set()
        for gap in gaps_in(self._tests, Op.LE):
            for monomial, factor in gap.parts:
                if gap.varies and len(monomial) == 1 and factor > 0 and monomial[0].op in (Kind.INPUT, Kind.PARAMETER):
                    margins.add(monomial[0])
        return margins

    @cached_property
    def _divisors(self) -> set[Atom]:
        return {atom for division in atoms_of(self._terms, DIVISIONS) for atom in division.args[1].atoms}

    def _tilings(self, tiles: Chosen) -> dict[Atom, list[_Tiling]]:
        """How each size is cut into tiles, by what the masks, the quotients and the remainders show."""
        found: list[tuple[Atom, _Tiling]] = []
        terms = [*self._grid, *self._offsets]
        for access in self._trace.accesses:
            conditions = [term_under(condition, tiles) for condition in conditions_of(access)]
            conditions += [algebra.less(term_under(axis.position, tiles), axis.extent) for axis in access.axes]
            widths = [term_under(size.term, tiles).value for size in reversed(access.shape or ())]
            terms += conditions
            for gap in gaps_in(conditions, Op.LE):
                found += _tilings_by_mask(gap, widths)
        found += _tilings_by_quotient([term_under(term, tiles) for term in terms])
        found += _tilings_by_wrapping(self._offsets, tiles)
        tilings: dict[Atom, list[_Tiling]] = {}
        for leaf, tiling in found:
            tilings.setdefault(leaf, []).append(tiling)
        return tilings


def _must_be_powers_of_two(sizes: Iterable[Term]) -> set[Atom]:
    """The leaves that must be powers of two for these sizes to be: `BLOCK` for `2 * BLOCK` or `BLOCK // 2`."""
    leaves = set()
    for size in sizes:
        for atom in size.atoms:
            if not atom.args:
                leaves.add(atom)
            elif atom.op & QUOTIENTS:
                leaves |= _must_be_powers_of_two([atom.args[0]])
    return leaves


def _chunk_sizes(grid: Sequence[Term]) -> set[Atom]:
    """The numbers that a caller gives and that the grid cuts an axis by, as in `cdiv(T, chunk_size)`."""
    chunks = set()
    for quotient in atoms_of(grid, QUOTIENTS):
        dividend, divisor = quotient.args
        if divisor.atom and divisor.atom.op is Kind.INPUT and divisor.atom in dividend.atoms:
            chunks.add(divisor.atom)
    return chunks


def _last_factors(term: Term) -> list[Atom]:
    """One leaf of each product of sizes that the term adds. One is enough to make the product ragged and long."""
    products = (monomial for monomial, factor in term.parts if monomial and factor > 0)
    return [product[-1] for product in products if not any(atom.args or atom.varies for atom in product)]


def _tilings_by_mask(gap: Term, widths: list[int | None]) -> list[tuple[Atom, _Tiling]]:
    """From `index < size`. `widths` are those of the access's tile, the last axis first."""
    index = of_parts(tuple((monomial, factor) for monomial, factor in gap.parts if has_varying_atom(monomial)))
    axes = [leaf.axis for leaf in index.leaves if isinstance(leaf, Coordinate) and leaf.op is Kind.LANE]
    lengths = [widths[axis] if axis < len(widths) else None for axis in axes]
    if index == ZERO or None in lengths:
        return []
    # With no lane in it, the index is where a tile starts, and moves by the tile's size.
    tile = max(length or 1 for length in lengths) if lengths else max(abs(factor) for _, factor in index.parts)
    tiling = _Tiling(tile, repeats=index.mentions(Kind.PROGRAM | Kind.PASS | Op.DATA))
    return [(leaf, tiling) for leaf in _last_factors(index - gap)]


def _tilings_by_quotient(terms: list[Term]) -> Iterator[tuple[Atom, _Tiling]]:
    """From `cdiv(size, 32)` and `size // 32`."""
    for quotient in atoms_of(terms, QUOTIENTS):
        dividend, divisor = quotient.args
        if not quotient.varies and divisor.value is not None and divisor.value > 1:
            for leaf in _last_factors(dividend):
                yield leaf, _Tiling(divisor.value, repeats=True)


def _tilings_by_wrapping(offsets: list[Term], tiles: Chosen) -> Iterator[tuple[Atom, _Tiling]]:
    """From `index % size`, which wraps a tile around in place of a mask."""
    for remainder in atoms_of(offsets, Op.MOD):
        index, size = remainder.args
        step = max((abs(factor) for _, factor in term_under(index, tiles).parts), default=1)
        if index.mentions(Kind.LANE) and step > 1:
            for leaf in _last_factors(size):
                yield leaf, _Tiling(step, repeats=True)
