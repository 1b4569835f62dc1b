"""Small values that satisfy some conditions, and how a message spells them."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.algebra import substitute
from tile_analysis.symbolic.atoms import PROGRAM_IDS, lane_leaf, owner, twin
from tile_analysis.symbolic.operations import DIVISIONS, Kind, Op
from tile_analysis.symbolic.terms import ONE, TRUE, ZERO, Atom, Term, constant, of_atom
from tile_analysis.verify.counterexample.choosable_sizes import CHOOSABLE
from tile_analysis.verify.counterexample.exact_accesses import ExactAccess
from tile_analysis.verify.smt import Problem, relevant
from tile_analysis.verify.solver import Solver

_SHOWN = Kind.SIZE | Kind.INPUT | Kind.PARAMETER | Kind.CONSTEXPR  # The leaves whose values a message gives.


class Range(NamedTuple):
    """The largest program id and the largest size that a search may choose."""

    program: int
    size: int


class Ranges(NamedTuple):
    """Where a search looks: for any witness first, and then for one that is easy to read."""

    widest: Range
    smaller: tuple[Range, ...] = ()  # The smallest first.
    last_resort: Range | None = None  # For when the solver gives up. Products of small sizes are easier on it.


USUAL = Ranges(
    widest=Range(program=limits.WITNESS_PROGRAM, size=limits.WITNESS_SIZE),
    smaller=(Range(1, 4), Range(3, 8), Range(1, 64), Range(1, 512), Range(4, 2048)),
    last_resort=Range(1, 64),
)
HUGE = Ranges(widest=Range(program=2**31 - 1, size=limits.HUGE_WITNESS_SIZE))
# For fixing the sizes: how many elements, or how many tiles, the first, second and third of them get.
_ELEMENT_COUNTS = (5, 9, 3)
_TILE_COUNTS = ((3, 2, 5), (2, 3, 1), (5, 9, 3), (9, 5, 2))
_TYPICAL_TILE = 4
# What people pass for a size that a tile has to cover, and that no usual tile divides.
EDGE_SIZES = (80, 100, 1000)
_MOST_EDGE_SIZES = 2  # More would make a witness too large to run.
_SMALL_SIZES = (4, 8, 12, 16, 24)  # For a fault that takes more sizes than that.
_LARGE_SIZES = (80, 128, 256)  # For one of those, if the fault needs it.
_MOST_LARGE_SIZES_TRIED = 4
_BESIDE_EDGE_SIZES = Range(program=64, size=4)
_LARGEST_ODD_SIZE, _ROUND = 64, constant(16)


class Witness:
    """Values of sizes, program ids, lanes and passes at which something goes wrong, and their words in a message."""

    def __init__(self, model: Mapping[Atom, int], access: ExactAccess, deciding: Container[Atom]) -> None:
        """A message names only the `deciding` sizes. The others merely follow from those."""
        self._values = {atom: constant(value) for atom, value in model.items()}
        self._left_out = [f"{table}=None" for table in access.left_out]
        self._machine = [f"`{test.source}` false" for test in access.machine]
        self.choices = (*sorted(model.items()), *access.guessed)
        self._sizes = {
            leaf: value for leaf, value in self.choices if leaf.op & _SHOWN and (leaf in deciding or leaf not in model)
        }

    def value(self, term: Term) -> Term:
        """The term at these values. It is a number, unless it has a stride that the witness leaves open."""
        return substitute(term, {leaf: ZERO for leaf in term.leaves if leaf.varies} | self._values)

    def program(self, is_second: bool = False) -> str:
        """The program's id, as `(1,0,0)`. Of two executions, the first's unless `is_second`."""
        ids = (self.value(of_atom(twin(program) if is_second else program)) for program in PROGRAM_IDS)
        return f"({','.join(map(str, ids))})"

    def lane(self, rank: int, is_second: bool = False) -> str:
        """The position in a tile of this rank, as `[0, 3]`."""
        atoms = (lane_leaf(axis) for axis in reversed(range(rank)))
        return f"[{', '.join(str(self.value(of_atom(twin(lane) if is_second else lane))) for lane in atoms)}]"

    def cell(self, access: ExactAccess) -> str:
        """The cell that is touched, as `x_ptr[5]`. A message gives no stride's value, so a stride stays a symbol."""
        shown = {atom: value for atom, value in self._values.items() if atom.op is not Kind.STRIDE}
        offset = substitute(access.offset, {leaf: ZERO for leaf in access.offset.leaves if leaf.varies} | shown)
        is_nameless = access.is_in_slot or any(
            leaf.op is Kind.OPAQUE or not owner(leaf).shown for leaf in offset.leaves
        )
        return f"one cell of {access.original.region}" if is_nameless else f"{access.original.region}[{offset}]"

    @property
    def given(self) -> str:
        """The start of a message, as in `with n=5, `."""
        sizes = [f"{of_atom(leaf)}={value}" for leaf, value in self._sizes.items()]
        given = ", ".join([*sizes, *self._left_out, *self._machine])
        return f"with {given}, " if given else ""


class Search:
    """Looks for values that meet some conditions on an access's lanes, and what the launch has established."""

    def __init__(self, access: ExactAccess, conditions: Iterable[Term], assumed: Sequence[Term] = ()) -> None:
        self._access = access
        self._conditions = list(conditions)
        # The cell is part of the witness, so the sizes in its address are too.
        in_address = sorted(leaf for leaf in access.offset.leaves if leaf.op & CHOOSABLE)
        self._conditions += [algebra.at_most(ZERO, of_atom(leaf)) for leaf in in_address]
        self._own_leaves = {leaf for condition in self._conditions for leaf in condition.leaves}
        self._conditions += relevant(list(dict.fromkeys((*access.assumed, *assumed))), self._conditions)
        self._has_asked = False  # Only the first, widest question can rule a witness out.
        self.is_ruled_out = any(condition.value == 0 for condition in self._conditions)

    def witness(self, solver: Solver, ranges: Ranges = USUAL, shrink: bool = True) -> Witness | None:
        """A witness, a small one if `shrink`. If none is found, `is_ruled_out` tells whether none exists."""
        first = None if self.is_ruled_out else self._within(ranges.widest, solver)
        if self.is_ruled_out or (first and not shrink):
            return first
        if first and ranges is USUAL and (usual := self._with_usual_sizes(solver)):
            return usual
        if first:
            return next(filter(None, (self._round_within(smaller, solver) for smaller in ranges.smaller)), first)
        # The solver has given up on products of sizes. With the sizes fixed, none are left.
        for sizes in self._ragged_sizes():
            if witness := self._within(HUGE.widest, solver, sizes):
                return witness
        return self._within(ranges.last_resort, solver) if ranges.last_resort else None

    def _round_within(self, bounds: Range, solver: Solver) -> Witness | None:
        """A witness in the range. Where it takes large sizes, those are multiples of 16 if they can be."""
        found = self._within(bounds, solver)
        if found is None or bounds.size <= _LARGEST_ODD_SIZE:
            return found
        sizes = [of_atom(leaf) for leaf in sorted(self._own_leaves) if leaf.op & CHOOSABLE]
        wishes = [
            algebra.disjunction(algebra.less(size, _ROUND), algebra.equal(algebra.floormod(size, _ROUND)))
            for size in sizes
        ]
        return self._within(bounds, solver, wishes=wishes) or found

    def _with_usual_sizes(self, solver: Solver) -> Witness | None:
        """A witness that a person might pass: ragged sizes where a tile meets them, and 2 to 4 for the others."""
        chosen = sorted(leaf for leaf in self._own_leaves if leaf.op & _SHOWN)
        tiled = {leaf for term in (*self._access.tile, *self._conditions) for leaf in _tiled_sizes(term)}
        at_edges = [leaf for leaf in chosen if leaf in tiled] or chosen
        others = [algebra.less(ONE, of_atom(leaf)) for leaf in chosen if leaf not in at_edges and leaf.op is Kind.SIZE]
        for sizes in (EDGE_SIZES, EDGE_SIZES[1:], EDGE_SIZES[2:]) if 0 < len(at_edges) <= _MOST_EDGE_SIZES else ():
            if witness := self._within(_BESIDE_EDGE_SIZES, solver, dict(zip(at_edges, cycle(sizes))), others):
                return witness
        small = {leaf: is_one_of(of_atom(leaf), _SMALL_SIZES) for leaf in chosen if not self._is_flag(leaf)}
        if small and (witness := self._within(USUAL.widest, solver, wishes=list(small.values()))):
            return witness
        return self._with_one_large_size(solver, small, at_edges) if len(small) > _MOST_EDGE_SIZES else None

    def _with_one_large_size(self, solver: Solver, small: Mapping[Atom, Term], tiled: Sequence[Atom]) -> Witness | None:
        """For a fault that takes one size beyond a tile. `small` has, for each size, the wish that it is small."""
        for large in tiled[-_MOST_LARGE_SIZES_TRIED:]:
            wishes = [is_one_of(of_atom(large), _LARGE_SIZES), *(small[leaf] for leaf in small if leaf is not large)]
            if witness := self._within(USUAL.widest, solver, wishes=wishes):
                return witness
        return None

    def _is_flag(self, leaf: Atom) -> bool:
        """Whether the conditions ask if it is 0."""
        is_zero = algebra.equal(of_atom(leaf)).atom
        return leaf.op is not Kind.SIZE and any(
            test is is_zero for condition in self._conditions for test in condition.walk(Op.EQ)
        )

    def _ragged_sizes(self) -> Iterator[dict[Atom, int]]:
        """Values to try for all the sizes: a few elements; then a few tiles, with the last one short or full."""
        leaves = sorted(leaf for leaf in self._own_leaves if leaf.op & CHOOSABLE)
        if not leaves:
            return
        yield dict(zip(leaves, cycle(_ELEMENT_COUNTS)))
        tile = max((_TYPICAL_TILE, *(size.value or 1 for size in self._access.tile)))
        for counts in _TILE_COUNTS:
            full = {leaf: count * tile for leaf, count in zip(leaves, cycle(counts))}
            yield {leaf: full[leaf] - min(2 * at + 1, tile - 1) for at, leaf in enumerate(leaves)}
            yield full

    def _within(
        self, bounds: Range, solver: Solver, sizes: Mapping[Atom, int] | None = None, wishes: Sequence[Term] = ()
    ) -> Witness | None:
        """Values that satisfy every condition, as checked by our own arithmetic and not only the solver's."""
        sizes = sizes or {}
        fixed = {leaf: constant(value) for leaf, value in sizes.items()}
        conditions = [substitute(condition, fixed) for condition in (*self._conditions, *wishes)]
        if any(condition.value == 0 for condition in conditions):
            return None
        problem = Problem([*conditions, *self._in_range(conditions, bounds)])
        answer = solver.solve(problem)
        self.is_ruled_out |= not self._has_asked and answer.is_unsatisfiable
        self._has_asked = True
        if answer.model is None:
            return None
        model = {atom: answer.model.get(name, 0) for atom, name in problem.names.items()}
        witness = Witness({**model, **sizes}, self._access, self._own_leaves)
        is_confirmed = all(algebra.truth(witness.value(condition)) == TRUE for condition in self._conditions)
        return witness if is_confirmed else None

    def _in_range(self, conditions: Sequence[Term], bounds: Range) -> list[Term]:
        """The conditions that keep each leaf of these to the values that a witness may have."""
        kept: list[Term] = []
        for leaf in sorted({leaf for condition in conditions for leaf in condition.leaves}):
            variable = of_atom(leaf)
            if leaf.op is Kind.TEXT:
                # Each string is a number of its own, which no other leaf can be.
                kept.append(algebra.equal(variable, constant(-2 - len(kept))))
            elif leaf.op & (_SHOWN | Kind.GRID):
                largest = max(bounds.size, bounds.program + 1) if leaf.op is Kind.GRID else bounds.size
                kept.append(algebra.at_most(ZERO if self._may_be_zero(leaf) else ONE, variable))
                kept.append(algebra.at_most(variable, constant(largest)))
            else:
                kept.append(algebra.at_most(ZERO, variable))
                if leaf.op is Kind.PROGRAM:
                    kept.append(algebra.at_most(variable, constant(bounds.program)))
        return kept

    def _may_be_zero(self, leaf: Atom) -> bool:
        """Whether it is a flag that must be off, or that is only tested. No caller means a size of zero."""
        if not self._is_flag(leaf):
            return False
        is_zero = algebra.equal(of_atom(leaf))
        if is_zero in self._conditions:
            return True
        tests = (is_zero.atom, algebra.at_most(ZERO, of_atom(leaf)).atom)
        users = (atom for condition in self._conditions for atom in condition.walk())
        return all(atom in tests for atom in users if any(leaf in argument.atoms for argument in atom.args))


def _tiled_sizes(term: Term) -> Iterator[Atom]:
    """The leaves that a term rounds or divides, or compares with a lane."""
    for atom in term.walk(DIVISIONS | Op.NEXT_POWER_OF_2 | Op.LE | Op.EQ):
        if not atom.is_condition or atom.mentions(Kind.LANE):
            yield from atom.args[0].leaves


def is_one_of(size: Term, numbers: Sequence[int]) -> Term:
    return algebra.disjunction(*[algebra.equal(size, constant(number)) for number in numbers])
