"""One trace as the proofs see it, and the cells that each of its accesses touches.

A *scene* is a trace with what may be taken for granted of its launch. A *case* is a scene that is narrowed by one more
condition which the launch decides, such as `HAS_BIAS`. A *footprint* is an access in a scene: its address and the
conditions on its lanes, in canonical form.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access
from tile_analysis.model.needs import Need
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import GRID_SIZES, PROGRAM_IDS, lane_leaf
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import DIVISIONS, Op
from tile_analysis.symbolic.terms import ONE, TRUE, ZERO, Atom, Term, constant, of_atom
from tile_analysis.verify.prove.assumptions import (
    are_positive,
    divisibility,
    divisors_of_counts,
    few_values,
    fixed_divisors,
    known_sizes,
    multiples,
    tested_for_sign,
    with_short_selections,
)
from tile_analysis.verify.prove.canonical_form import CanonicalForm
from tile_analysis.verify.prove.fuel import Fuel
from tile_analysis.verify.prove.index_tables import Tables
from tile_analysis.verify.prove.inequalities import Prover, said_not_zero
from tile_analysis.verify.trace_terms import index_conditions
from tile_analysis.verify.variables import shared_leaves

_MOST_LAUNCH_SPLITS = 5
_MOST_LANE_SPLITS = 3
_MOST_ADDENDS = 64


@dataclass(frozen=True)
class Footprint:
    """The cells that an access touches: `offset`, for each program, lane and pass that meets the conditions."""

    offset: Term
    conditions: tuple[Term, ...]
    tile: tuple[Term, ...]  # The sizes other than 1, the last first. Lanes are numbered by their place in this.
    prover: Prover = field(compare=False)  # It knows those conditions, and the launch's.


class _Context(NamedTuple):
    """All of an access that bears on how its terms are prepared. Most accesses of a kernel share theirs."""

    guard: Term
    passes: tuple[Atom, ...]
    is_wide: tuple[bool, ...]  # For each axis from the last, whether its size is other than 1.


class Scene:
    """A trace, perhaps narrowed to one case of the conditions that a launch decides.

    Make one from a trace alone, and its cases with `case`. They share their fuel and their list of assumptions.
    """

    def __init__(self, trace: Trace, parent: "Scene | None" = None, condition: Term = TRUE) -> None:
        self.trace = trace
        self.signed = tested_for_sign(trace)
        if parent is None:
            self.fuel: Fuel = Fuel(limits.PROOF_GOALS)
            self.assumptions: dict[str | Need, None] = {}  # What the proofs so far have relied on.
            self._depth: int = 0
            self._tables: Tables = Tables(trace)
            self._stated: Facts = Facts.of(trace.conditions)
        else:
            self.fuel, self.assumptions, self._tables = parent.fuel, parent.assumptions, parent._tables
            self._depth = parent._depth + 1
            self._stated = with_short_selections(trace, parent._stated.assume(condition))
        self.facts: Facts = self._stated.assume(divisors_of_counts(trace, self._stated))
        self._multiples = {leaf: value for leaf, value in multiples(self.facts).items() if leaf not in self.signed}
        extents = [self._extent(axis) for axis in range(3)]
        self._values = self._multiples | _fixed_by_grid(extents)
        granted = self._taken_for_granted(extents)
        self.canonical_form = CanonicalForm(Prover(self.fuel, self.signed).assuming(granted))
        self.conditions = tuple(dict.fromkeys(map(self.canonical_form.of, granted)))
        self.prover = Prover(self.fuel, self.signed).assuming(self.conditions)
        self.grid = tuple(map(self.canonical_form.of, extents))
        # What has been worked out so far.
        self._bounding_leaves: set[Atom] | None = None
        self._cases: dict[Term, Scene] = {}
        self._contexts: dict[Access, _Context] = {}
        self._prepared: dict[tuple[Term, _Context], Term] = {}
        self._footprints: dict[Access, list[Footprint]] = {}
        self._provers: dict[tuple[Term, ...], Prover] = {}

    def _extent(self, axis: int) -> Term:
        """The number of programs on an axis. With no launch, an axis whose id the kernel never reads has one."""
        grid = self.trace.specialization.grid
        if grid is None:
            return algebra.grid_size(axis) if axis in self.trace.axes_read else ONE
        return self._simplified(grid[axis])

    def _simplified(self, term: Term) -> Term:
        return algebra.substitute(self.facts.simplify(term), self._multiples)

    def _taken_for_granted(self, extents: Sequence[Term]) -> list[Term]:
        """The launch's conditions, and that sizes, the grid and whatever is surely divided by are at least 1."""
        compiled = [access for access in self.trace.accesses if access.offset and self.facts.decide(access.guard)]
        computed = dict.fromkeys(term for access in compiled for term in (access.offset, access.mask) if term)
        divisors = fixed_divisors((*extents, *map(self.facts.simplify, computed)))
        conditions = [*self.facts.conditions, *are_positive((*known_sizes(self.trace), *extents, *divisors))]
        return [algebra.substitute(self.facts.simplify(condition), self._values) for condition in conditions]

    @property
    def bounding_leaves(self) -> set[Atom]:
        """The arguments and sizes on which a mask, a branch, a loop, a tile or the grid depends."""
        if self._bounding_leaves is None:
            bounds = (*index_conditions(self.trace), *(self.trace.specialization.grid or ()))
            self._bounding_leaves = shared_leaves(*map(self._simplified, bounds))
        return self._bounding_leaves

    def start_afresh(self) -> None:
        """Fill up the fuel, and forget the assumptions of earlier proofs."""
        self.fuel.left = limits.PROOF_GOALS
        self.assumptions.clear()

    def rely_only_on(self, assumptions: Iterable[str | Need]) -> None:
        """Put a copy of some earlier assumptions in the place of the present ones."""
        self.assumptions.clear()
        self.assumptions.update(dict.fromkeys(assumptions))

    def case(self, condition: Term) -> "Scene":
        """This scene, under one more condition that is the same for all programs."""
        if self.facts.decide(condition):
            return self
        if condition not in self._cases:
            self._cases[condition] = Scene(self.trace, self, condition)
        return self._cases[condition]

    def prepared(self, term: Term, access: Access) -> Term:
        """The term as it stands where the access is made, in canonical form."""
        if term.value is not None:
            return term
        if access not in self._contexts:
            passes = tuple(loop.passes for loop in access.loops)
            is_wide = tuple(size.value != 1 for size in reversed(access.shape or ()))
            self._contexts[access] = _Context(access.guard, passes, is_wide)
        key = term, self._contexts[access]
        if key not in self._prepared:
            self._prepared[key] = self._prepare(*key)
        return self._prepared[key]

    def _prepare(self, term: Term, context: _Context) -> Term:
        fixed = [member for member in algebra.operands(context.guard) if not member.varies]
        facts = self.facts.assume(algebra.conjunction(*fixed))
        term = facts.simplify(_decided(term, facts))
        values = self._values | _renumbered_lanes(context.is_wide)
        # Of a value that each pass computes anew, we know only that it is a function of the passes.
        for leaf in self.trace.per_pass & term.leaves:
            values[leaf] = atoms.data(leaf.name, *map(of_atom, context.passes))
        return self.canonical_form.of(self._tables.read(algebra.substitute(term, values)))

    def footprints(self, access: Access) -> list[Footprint]:
        """One for each arm of the run-time choices in the address. There are none if it is never reached."""
        if access not in self._footprints:
            self._footprints[access] = self._footprints_of(access)
        return self._footprints[access]

    def _footprints_of(self, access: Access) -> list[Footprint]:
        assert access.offset is not None and access.shape is not None
        sizes = [size.term for size in reversed(access.shape)]
        reached = [access.mask, access.path, *(loop.running for loop in access.loops)]
        reached += [algebra.less(algebra.lane(axis), size) for axis, size in enumerate(sizes)]
        reached += [part for condition in (access.mask, access.path) for part in _implied_by_bits(condition)]
        conditions = [self.prepared(condition, access) for condition in reached]
        conditions.append(self.canonical_form.of(self._tables.read(self._simplified(access.guard))))
        for program, extent in zip(PROGRAM_IDS, self.grid, strict=True):
            conditions.append(algebra.less(of_atom(program), extent))
        offset = self.prepared(access.offset, access)
        if offset.mentions(Op.DATA):
            members = set(algebra.operands(algebra.conjunction(*conditions)))
            offset, *conditions = (self._tables.read_where(term, members) for term in (offset, *conditions))
        conditions += are_positive(fixed_divisors((offset, *conditions)))
        tile = tuple(self.prepared(size, access) for size in sizes if size.value != 1)
        if self.facts.decide(access.guard) is False:
            return []
        arms = self._arms(offset, conditions, _MOST_LANE_SPLITS)
        footprints = [self.footprint(arm, arm_conditions, tile) for arm, arm_conditions in arms]
        return [footprint for footprint in footprints if not footprint.prover.is_absurd]

    def _arms(self, offset: Term, conditions: Sequence[Term], splits: int) -> Iterator[tuple[Term, tuple[Term, ...]]]:
        """The offset and its conditions under each way in which a `tl.where` in it may go."""
        members = algebra.operands(algebra.conjunction(*conditions))
        choice = next((atom for atom in _outer_selections(offset) if atom.args[0].varies), None)
        if choice is None or not splits:
            yield offset, members
            return
        test, when_true, when_false = choice.args
        for arm, taken in ((when_true, test), (when_false, algebra.negation(test))):
            if Facts.of(members).decide(taken) is not False:
                in_arm = (algebra.with_results(term, Op.SELECT, {choice: arm}) for term in (offset, *members))
                chosen = list(map(self.canonical_form.of, in_arm))
                yield from self._arms(chosen[0], [*chosen[1:], taken], splits - 1)

    def footprint(self, offset: Term, conditions: Iterable[Term], tile: tuple[Term, ...]) -> Footprint:
        """A footprint of terms that are prepared already. Those with equal conditions share a prover."""
        members = tuple(conditions)
        if members not in self._provers:
            self._provers[members] = self.prover.assuming(members)
        return Footprint(offset, members, tile, self._provers[members])

    def narrowed(self, footprint: Footprint, conditions: Sequence[Term]) -> Footprint:
        """The footprint under more conditions, which are prepared already."""
        if not conditions:
            return footprint
        return self.footprint(footprint.offset, dict.fromkeys([*footprint.conditions, *conditions]), footprint.tile)

    def masks_tiles_of(self, tile: Term) -> bool:
        """Whether some access masks a lane of a tile of this size."""
        return any(
            lane_leaf(axis) in access.mask.leaves and self.prepared(size.term, access) == tile
            for access in self.trace.accesses
            for axis, size in enumerate(reversed(access.shape or ()))
        )

    def proves(self, accesses: Sequence[Access], holds: Callable[["Scene"], bool], *others: Term) -> bool:
        """Whether a claim about some accesses holds in this scene, or in each of some cases that cover it.

        `others` are further terms of the claim, whose choices may be split too. A failure leaves no assumption behind.
        """
        before = dict(self.assumptions)
        guards = (member for access in accesses for member in algebra.operands(access.guard))
        scene = self.case(algebra.conjunction(*filter(divisibility, guards)))
        if scene._holds_in_every_case(accesses, holds, others):
            return True
        self.rely_only_on(before)
        return False

    def _holds_in_every_case(
        self, accesses: Sequence[Access], holds: Callable[["Scene"], bool], others: Sequence[Term]
    ) -> bool:
        """Try the claim as it stands, and else under each arm of a choice that the launch makes."""
        if self.prover.is_absurd or not self.fuel.left:
            return self.prover.is_absurd
        self.fuel.burn()
        footprints = [footprint for access in accesses for footprint in self.footprints(access)]
        offsets = [footprint.offset for footprint in footprints]
        if any(len(offset.parts) > _MOST_ADDENDS for offset in offsets):
            return False
        if self._depth >= _MOST_LAUNCH_SPLITS:
            return holds(self)
        # An address that chooses between varying values is split at once, since little can be proved of it whole.
        condition = _choice(offsets, must_vary=True)
        if condition is None:
            if holds(self):
                return True
            condition = self._choice_that_may_help(footprints, others)
        if condition is not None and self.facts.decide(condition) is None:
            ways = [condition, algebra.negation(condition)]
        else:
            ways = self._values_before_rounding(accesses, others)
        return bool(ways) and all(self.case(way)._holds_in_every_case(accesses, holds, others) for way in ways)

    def _choice_that_may_help(self, footprints: Sequence[Footprint], others: Sequence[Term]) -> Term | None:
        """After a failure: a choice between varying values in a mask, or else any in an address or the other terms."""
        masks = [condition for footprint in footprints for condition in footprint.conditions]
        if condition := _choice(masks, must_vary=True):
            return condition
        offsets = [footprint.offset for footprint in footprints]
        condition = _choice([*offsets, *map(self.facts.simplify, others)], must_vary=False)
        return condition or _choice(self.grid, must_vary=False) or self._choice_in_condensed([*offsets, *others])

    def _choice_in_condensed(self, terms: Sequence[Term]) -> Term | None:
        """A choice in a long selection that the launch has put an unknown number for."""
        leaves = {leaf for term in (*terms, *self.grid) for leaf in self.facts.simplify(term).leaves}
        long = [selection for leaf, selection in self.trace.specialization.condensed if leaf in leaves]
        outermost = [atom for selection in long if (atom := self.facts.simplify(selection).atom)]
        return next((atom.args[0] for atom in outermost if atom.op is Op.SELECT), None)

    def _values_before_rounding(self, accesses: Sequence[Access], others: Sequence[Term]) -> list[Term]:
        """A condition for each of the few values of a size under `next_power_of_2`, which proofs know only roughly."""
        terms = [*others, *(self.trace.specialization.grid or ())]
        for access in accesses:
            terms += [access.offset or ZERO, access.mask, *(size.term for size in access.shape or ())]
        rounded = [self.facts.simplify(term) for term in terms if term.mentions(Op.NEXT_POWER_OF_2)]
        powers = [power for term in rounded for power in term.walk(Op.NEXT_POWER_OF_2)]
        for size in map(of_atom, sorted({leaf for power in powers for leaf in power.leaves})):
            if values := few_values(self.facts, size):
                return [algebra.equal(size, constant(value)) for value in values]
        return []


def _fixed_by_grid(extents: Sequence[Term]) -> dict[Atom, Term]:
    """The value of each `tl.num_programs`, and of the program id on each axis that has one program."""
    values: dict[Atom, Term] = {}
    for axis, extent in enumerate(extents):
        values[GRID_SIZES[axis]] = extent
        if extent == ONE:
            values[PROGRAM_IDS[axis]] = ZERO
    return values


def _renumbered_lanes(is_wide: Sequence[bool]) -> dict[Atom, Term]:
    """Leave out the axes of size 1, so that tiles of the shapes `[n]` and `[n, 1]` have the same lanes."""
    lanes: dict[Atom, Term] = {}
    wide_axes = 0
    for axis, has_lanes in enumerate(is_wide):
        if not has_lanes:
            lanes[lane_leaf(axis)] = ZERO
            continue
        if wide_axes != axis:
            lanes[lane_leaf(axis)] = algebra.lane(wide_axes)
        wide_axes += 1
    return lanes


def _implied_by_bits(condition: Term) -> Iterator[Term]:
    """What follows from each `a & b != 0` in a conjunction, as in a mask with a loaded flag: neither is 0."""
    if not condition.mentions(Op.BITAND):
        return
    for member in algebra.operands(condition):
        bits = said_not_zero(member) or member
        if bits.atom is not None and bits.atom.op is Op.BITAND:
            for operand in map(algebra.truth, bits.atom.args):
                yield operand
                yield from _implied_by_bits(operand)


def _decided(condition: Term, facts: Facts) -> Term:
    """The condition without the members that the launch decides."""
    atom = condition.atom
    if atom is not None and atom.op in (Op.AND, Op.OR) and condition.varies:
        return algebra.rebuild(atom, [_decided(member, facts) for member in atom.args])
    verdict = facts.decide(condition) if algebra.is_condition(condition) and not condition.varies else None
    return condition if verdict is None else constant(verdict)


def _outer_selections(address: Term) -> Iterator[Atom]:
    """Those among its own atoms, and then those in what it divides."""
    yield from (atom for atom in address.atoms if atom.op is Op.SELECT)
    for atom in address.atoms:
        if atom.op & DIVISIONS and atom.mentions(Op.SELECT):
            yield from _outer_selections(atom.args[0])


def _choice(terms: Iterable[Term], must_vary: bool) -> Term | None:
    """The shortest launch-wide condition by which these terms select, between varying values if `must_vary`."""
    selections = [atom for term in terms if term.ops & Op.SELECT for atom in term.walk(Op.SELECT)]
    conditions = [atom.args[0] for atom in selections if (atom.varies or not must_vary) and not atom.args[0].varies]
    return min(conditions, key=lambda condition: (condition.weight, condition.key), default=None)
