"""Polynomial inequalities over the integers, by eliminating one atom at a time.

A *fact* is a term that is known to be at least 0, and a *goal* is one that is to be shown so. An atom's *floor* is a
number that it is never below. A goal is *plain* if the floors alone show it, and *obvious* if it is plain after one
fact is taken off. An *obstacle* is a part of a goal that may be negative, and a *pivot* is an atom of an obstacle.

To show `P >= 0` it is enough to show `m * (P + 1) - 1 - n * F >= 0`, where `F` is a fact and neither `m` nor `n` is
negative. They are chosen to cancel a pivot. So `i * n + j < m * n` follows from `j < n` and `i < m` in two steps.
Unlike a solver, this is at home with products of sizes, and takes microseconds where it succeeds.
"""

import heapq
import math
from collections.abc import Iterable, Iterator
from itertools import count

from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.facts import NEVER_NEGATIVE
from tile_analysis.symbolic.interning import remembered
from tile_analysis.symbolic.operations import DIVISIONS, FLOORED, QUOTIENTS, REMAINDERS, Kind, Op
from tile_analysis.symbolic.terms import ONE, Atom, Monomial, Term, constant, of_atom, of_parts, sum_of
from tile_analysis.verify.prove.fuel import Fuel
from tile_analysis.verify.prove.polynomials import coefficient, common_factor, divided, monomial_term
from tile_analysis.verify.prove.sample_points import SamplePoints
from tile_analysis.verify.variables import has_varying_atom

_MOST_GOALS = 40
_MOST_SPLITS = 3  # One inside another.
_MOST_SPLITS_TRIED = 2  # For one goal.
_MOST_PARTS = 48
_STEPS_BEFORE_SAMPLING = 1  # Most true goals need no more.
# How far from plain an obstacle puts a goal.
_COST_OF_VARYING_OBSTACLE = 5
_COST_OF_FIXED_OBSTACLE = 3
# The integers that a caller passes, which are taken not to be negative.
ARGUMENTS = Kind.INPUT | Kind.OPAQUE | Kind.PARAMETER | Kind.CONSTEXPR
_LOADED = Op.DATA | Op.CELL


class Prover:
    """Proves inequalities from a fixed set of facts. A "no" means only that no proof was found.

    Arguments are taken not to be negative, except those in `signed`.
    """

    def __init__(self, fuel: Fuel, signed: frozenset[Atom] = frozenset()) -> None:
        self._fuel, self._signed = fuel, signed
        self._parent: Prover | None = None  # It knows less, and its answers are shared with its other children.
        self._facts: dict[Atom, tuple[Term, ...]] = {}  # Each is listed under each of its atoms.
        self._splits_left = _MOST_SPLITS
        self.is_absurd = False  # One of its conditions is false as it stands.
        # What has been worked out so far.
        self._definitions: dict[Atom, list[Term]] = {}
        self._floors: dict[Atom, int | None] = {}
        self._proved: dict[Term, bool] = {}
        self._obvious: dict[Term, bool] = {}
        self._samples: SamplePoints | None = None

    def assuming(self, conditions: Iterable[Term]) -> "Prover":
        """A prover that knows these conditions too. Of them it uses comparisons, and passes over disjunctions."""
        prover = Prover(self._fuel, self._signed)
        prover._facts, prover._splits_left, prover.is_absurd = dict(self._facts), self._splits_left, self.is_absurd
        prover._parent = self if self._facts else None
        members = [member for condition in conditions for member in algebra.operands(algebra.truth(condition))]
        for member in members:
            prover._assume(member)
        for gap in filter(None, map(said_not_zero, members)):
            prover._assume_not_zero(gap)
        for member in members:
            prover._assume_whole_divisor(member)
        return prover

    def _assume(self, condition: Term) -> None:
        atom = condition.atom
        self.is_absurd |= condition.value == 0
        if atom is None or atom.op not in (Op.LE, Op.EQ):
            return
        gap = atom.args[0]
        self._add(-gap)
        if len((gap - gap.offset).parts) <= 2:
            self._assume_of_each_arm(gap)
        if atom.op is Op.EQ:
            self._add(gap)
            if gap.atom is not None and gap.atom.op & REMAINDERS:
                dividend, divisor = gap.atom.args
                self._assume(algebra.equal(dividend, divisor * _quotient(gap.atom)))

    def _assume_of_each_arm(self, gap: Term) -> None:
        """From `gap <= 0`: what is below a minimum is below both its arguments, and likewise above a maximum."""
        for monomial, factor in gap.parts:
            if len(monomial) == 1 and monomial[0].op == (Op.MAX if factor > 0 else Op.MIN):
                for arm in monomial[0].args:
                    self._assume(algebra.at_most(gap + (arm - of_atom(monomial[0])) * factor))

    def _assume_not_zero(self, gap: Term) -> None:
        """What is not 0, and not negative, is at least 1."""
        for signed_gap in (gap, -gap):
            is_a_count = signed_gap.mentions(QUOTIENTS) and signed_gap.varies and not signed_gap.mentions(_LOADED)
            if self.is_natural(signed_gap) if is_a_count else self._is_obvious(signed_gap):
                self._add_derived(signed_gap - 1)

    def _assume_whole_divisor(self, condition: Term) -> None:
        """From `chunk < cdiv(length, 64)`: that a length which was loaded is positive."""
        gap = condition.atom.args[0] if condition.atom and condition.atom.op is Op.LE else None
        for atom in gap.atoms if gap and gap.mentions(Op.DIV) else ():
            if atom.op is Op.DIV and self._has_positive_quotient(atom) and self._is_obvious(atom.args[1] - 1):
                self._add_derived(atom.args[0] - atom.args[1])

    def _add_derived(self, fact: Term) -> None:
        """Add a fact that some questions have led to, and forget their answers."""
        self._add(fact)
        for answers in (self._floors, self._obvious, self._proved, self._definitions):
            answers.clear()
        self._samples = None

    def _add(self, fact: Term) -> None:
        for atom in fact.atoms:
            if fact not in (known := self._facts.get(atom, ())):
                self._facts[atom] = (*known, fact)

    def facts_given(self, atom: Atom) -> tuple[Term, ...]:
        """The facts that have the atom in them."""
        return self._facts.get(atom, ())

    def facts_about(self, atom: Atom) -> list[Term]:
        """The facts that have the atom in them, and those that follow from its form."""
        return [*self._facts.get(atom, ()), *self._defined(atom)]

    def at_most(self, left: Term, right: Term) -> bool:
        return self.is_natural(right - left)

    def less(self, left: Term, right: Term) -> bool:
        return self.is_natural(right - left - 1)

    def within(self, term: Term, low: Term, length: Term) -> bool:
        """Whether `low <= term < low + length` is proved."""
        return self.at_most(low, term) and self.less(term, low + length)

    def is_natural(self, goal: Term) -> bool:
        """Whether `goal >= 0` is proved."""
        if goal.value is not None:
            return goal.value >= 0
        if goal not in self._proved:
            self._proved[goal] = False  # In case the search comes back to it.
            with self._fuel:
                self._proved[goal] = self._is_plain(goal) or self._search(goal)
        return self._proved[goal]

    def ceiling(self, term: Term) -> Term | None:
        """An upper bound on the term that is fixed for the launch."""
        for goal in self._stronger_goals(-term, may_scale=False):
            if not goal.varies:
                return -goal
        atom = term.atom
        if atom is not None and atom.op is Op.MAX:
            one, other = map(self.ceiling, atom.args)
            return one and other and algebra.maximum(one, other)
        if atom is None or not atom.op & QUOTIENTS or atom.args[1].varies:
            return None
        top, divisor = self.ceiling(atom.args[0]), atom.args[1]
        if top is None:
            return None
        if atom.op is not Op.FLOORDIV:
            return algebra.div(top, divisor) if self.is_natural(divisor - 1) else None
        whole = algebra.exact_quotient(top + 1, divisor)
        return algebra.floordiv(top, divisor) if whole is None else whole - 1

    def _search(self, start: Term) -> bool:
        """Look for a plain goal that implies `start`. Failing that, split a minimum, a maximum or a selection."""
        splits: list[tuple[Term, Atom]] = []
        for steps, goal in enumerate(self._stronger_goals(start, may_scale=True)):
            if steps and self._is_plain(goal):
                return True
            if steps == _STEPS_BEFORE_SAMPLING and self._is_false_somewhere(start):
                return False
            if self._splits_left and len(splits) < _MOST_SPLITS_TRIED and (atom := self._atom_to_split(goal)):
                splits.append((goal, atom))
        return any(self._holds_in_each_case(goal, atom) for goal, atom in splits)

    def _is_false_somewhere(self, goal: Term) -> bool:
        if self._samples is None:
            self._samples = SamplePoints(dict.fromkeys([fact for facts in self._facts.values() for fact in facts]))
        return self._samples.falsify(goal)

    def _atom_to_split(self, goal: Term) -> Atom | None:
        """A minimum, a maximum or a selection that only its cases can bound, and whose cases may help."""
        if not goal.mentions(Op.SELECT | Op.MIN | Op.MAX):
            return None
        has_varying_obstacle = any(has_varying_atom(monomial) for monomial, _ in self._obstacles(goal))
        for monomial, factor in goal.parts:
            for atom in monomial:
                if atom.op not in (Op.SELECT, Op.MIN if factor > 0 else Op.MAX):
                    continue
                if atom.varies or (not has_varying_obstacle and _bears_on_the_rest(atom, goal)):
                    return atom
        return None

    def _holds_in_each_case(self, goal: Term, atom: Atom) -> bool:
        """Whether the goal is proved with each arm of a minimum, a maximum or a selection in the atom's place."""
        one, other = atom.args[-2:]
        if atom.op is Op.SELECT:
            takes_first = atom.args[0]
        else:
            takes_first = algebra.at_most(one, other) if atom.op is Op.MIN else algebra.at_most(other, one)
        for arm, condition in ((one, takes_first), (other, algebra.negation(takes_first))):
            case = self.assuming([condition, algebra.equal(of_atom(atom), arm)])
            case._splits_left -= 1
            if not case.is_natural(_replaced(goal, atom, arm)):
                return False
        return True

    def _stronger_goals(self, start: Term, may_scale: bool) -> Iterator[Term]:
        """`start`, then goals that each imply it, the nearest to plain first. Unless scaled, none exceeds `start`."""
        order, seen = count(), {start}
        queue: list[tuple[int, int, Term, tuple[Term, ...]]] = [(0, next(order), start, ())]
        for _ in range(_MOST_GOALS):
            if not queue or not self._fuel.burn():
                return
            _, _, goal, used_facts = heapq.heappop(queue)
            yield goal
            for fact, successor in self._steps(goal, used_facts, may_scale):
                if successor not in seen and len(successor.parts) <= _MOST_PARTS:
                    seen.add(successor)
                    cost = self._distance_from_plain(successor) + len(used_facts)
                    heapq.heappush(queue, (cost, next(order), successor, (*used_facts, fact)))

    def _distance_from_plain(self, goal: Term) -> int:
        distance = 1 if goal.offset < 0 else 0
        for monomial, _ in self._obstacles(goal):
            distance += _COST_OF_VARYING_OBSTACLE if has_varying_atom(monomial) else _COST_OF_FIXED_OBSTACLE
        return distance

    def _obstacles(self, goal: Term) -> list[tuple[Monomial, int]]:
        return [
            (monomial, factor)
            for monomial, factor in goal.parts
            if monomial and (factor < 0 or None in map(self.floor, monomial))
        ]

    def _pivots(self, goal: Term) -> list[tuple[Atom, int]]:
        """The atoms to try, each with the sign that it has in the goal. Every obstacle must go, so one is enough."""
        obstacles = self._obstacles(goal)
        if not obstacles:
            return [(atom, 1) for atom in dict.fromkeys(goal.atoms)]
        monomial, factor = max(obstacles, key=lambda part: (has_varying_atom(part[0]), len(part[0])))
        of_unknown_sign = [atom for atom in monomial if self.floor(atom) is None]
        atoms = of_unknown_sign or [atom for atom in monomial if atom.varies] or monomial
        return [(atom, 1 if factor > 0 else -1) for atom in dict.fromkeys(atoms)]

    def _steps(self, goal: Term, used_facts: tuple[Term, ...], may_scale: bool) -> Iterator[tuple[Term, Term]]:
        """Each goal that one step leads to, after the fact that the step uses."""
        if may_scale and (reduced := self._reduced_without_lanes(goal)):
            yield ONE, reduced
        definitions = [fact for atom in dict.fromkeys(goal.atoms) if atom.args for fact in self._defined(atom)]
        for pivot, sign in self._pivots(goal):
            wanted = _signed_coefficient(goal, pivot, sign)
            if not self._is_obvious(wanted):
                wanted = of_parts(tuple(part for part in wanted.parts if self._is_plain(monomial_term(*part))))
            if not wanted.parts:
                continue
            for fact in (*self._facts.get(pivot, ()), *definitions):
                if pivot not in fact.atoms or fact in used_facts:
                    continue
                offered = _signed_coefficient(fact, pivot, sign)
                if self._is_obvious(offered) and (successor := self._cancelled(goal, wanted, fact, offered, may_scale)):
                    yield fact, successor

    def _cancelled(self, goal: Term, wanted: Term, fact: Term, offered: Term, may_scale: bool) -> Term | None:
        """The goal less a multiple of the fact. They have a pivot `wanted` and `offered` times, and it cancels."""
        ratio = divided(wanted, offered)
        if ratio is not None and self._is_obvious(ratio):
            successor = goal - ratio * fact
            return self._reduced(successor) if may_scale else successor
        if not may_scale:
            return None
        shared = common_factor((wanted, offered))
        goal_scale, fact_scale = divided(offered, shared) or offered, divided(wanted, shared) or wanted
        if not (self._is_obvious(goal_scale) and self._is_obvious(fact_scale)):
            return None
        return self._reduced(goal_scale * (goal + 1) - 1 - fact_scale * fact)

    def _reduced_without_lanes(self, goal: Term) -> Term | None:
        """The goal without the lanes that only add to it, if they are all that hides a common factor."""
        if goal.offset or not goal.mentions(Kind.LANE):
            return None
        kept = [part for part in goal.parts if part[1] < 0 or all(atom.op is not Kind.LANE for atom in part[0])]
        rest = of_parts(tuple(kept))
        if rest == goal or not rest.parts or not self._is_plain(goal - rest):
            return None
        reduced = self._reduced(rest)
        return None if reduced == rest else reduced

    def _reduced(self, goal: Term) -> Term:
        """Divide by a common factor, which also rounds the constant down."""
        if goal.value is not None:
            return goal
        if not goal.offset and len(goal.parts) > 1:
            shared = common_factor([goal])
            if shared == ONE or not self._is_plain(shared):
                return goal
            return divided(goal, shared) or goal
        step = math.gcd(*[factor for monomial, factor in goal.parts if monomial])
        return goal if step == 1 else sum_of((monomial, factor // step) for monomial, factor in goal.parts)

    def _is_plain(self, goal: Term) -> bool:
        """Whether it follows from the floor of each atom alone."""
        subtracted = [monomial for monomial, factor in goal.parts if factor < 0 and monomial]
        if subtracted and not _are_outweighed(subtracted, goal):
            return False
        floors = {atom: self.floor(atom) for atom in goal.atoms}
        if None in floors.values():
            return False
        at_the_floors = 0
        for monomial, product in goal.parts:
            for atom in monomial:
                product *= floors[atom] or 0
            at_the_floors += product
        if at_the_floors < 0 or not subtracted:
            return at_the_floors >= 0
        # With each atom counted from its floor, a goal that subtracts nothing can only grow.
        shifted = algebra.map_atoms(goal, lambda atom: of_atom(atom) + (floors[atom] or 0))
        return all(factor >= 0 for _, factor in shifted.parts)

    def _is_obvious(self, goal: Term) -> bool:
        if goal.value is not None:
            return goal.value >= 0
        if goal not in self._obvious:
            facts = self._facts.get(goal.atoms[0], ()) if len(goal.parts) > 1 or goal.parts[0][1] > 0 else ()
            self._obvious[goal] = self._is_plain(goal) or any(self._is_plain(goal - fact) for fact in facts)
        return self._obvious[goal]

    def floor(self, atom: Atom) -> int | None:
        """A constant, at least 0, that the atom is never below."""
        if atom not in self._floors:
            self._floors[atom] = None  # In case working it out comes back to it.
            floors = [-fact.offset for fact in self._facts.get(atom, ()) if _is_atom_plus_constant(fact)]
            inherited = self._parent.floor(atom) if self._parent else None
            by_form = self._floor_by_form(atom) if inherited is None else inherited
            if by_form is not None:
                floors.append(by_form)
            highest = max(floors, default=-1)
            self._floors[atom] = highest if highest >= 0 else None
        return self._floors[atom]

    def _floor_of_term(self, term: Term) -> int | None:
        if term.value is not None:
            return term.value if term.value >= 0 else None
        if term.atom is not None:
            return self.floor(term.atom)
        if not self.is_natural(term):
            return None
        return 1 if self._is_obvious(term - 1) else 0

    def _floor_by_form(self, atom: Atom) -> int | None:
        """The floor that follows from the kind of a leaf, or from an op and its arguments."""
        if not atom.args:
            if atom.op is Kind.GRID:
                return 1
            is_natural = atom.op & NEVER_NEGATIVE or (atom.op & ARGUMENTS and atom not in self._signed)
            return 0 if is_natural else None
        if atom.is_condition:
            return 0
        if atom.op & DIVISIONS:
            return self._floor_of_division(atom)
        if atom.op in (Op.DATA, Op.CELL):
            return None
        # A selection's first argument is its condition.
        return _floor_of_op(atom.op, [self._floor_of_term(argument) for argument in atom.args[-2:]])

    def _floor_of_division(self, atom: Atom) -> int | None:
        dividend, divisor = atom.args
        if not self.is_natural(divisor - 1) or not (atom.op is Op.FLOORMOD or self.is_natural(dividend)):
            return None
        return 1 if atom.op & QUOTIENTS and self._is_obvious(dividend - divisor) else 0

    def _defined(self, atom: Atom) -> list[Term]:
        """The facts that follow from an atom's form."""
        if atom.args and atom not in self._definitions:
            self._definitions[atom] = []  # In case working them out comes back to it.
            inherited = self._parent._defined(atom) if self._parent and atom.op & FLOORED else []
            self._definitions[atom] = inherited or self._definition(atom)
        return self._definitions.get(atom, [])

    def _definition(self, atom: Atom) -> list[Term]:
        result = of_atom(atom)
        if atom.op & DIVISIONS:
            return self._definition_of_division(atom)
        match atom.op:
            case Op.MIN:
                return [argument - result for argument in atom.args]
            case Op.MAX:
                return [result - argument for argument in atom.args]
            case Op.BITAND:
                return [argument - result for argument in atom.args if self.is_natural(argument)]
            case Op.NEXT_POWER_OF_2:
                return self._definition_of_power(result, atom.args[0])
        return [ONE - result] if atom.is_condition else []

    def _definition_of_division(self, atom: Atom) -> list[Term]:
        """The remainder is less than the divisor, and is what the quotient leaves of the dividend."""
        dividend, divisor = atom.args
        if not self.is_natural(divisor - 1):
            return []
        left_over = dividend - divisor * _quotient(atom)
        remainder = left_over if atom.op & QUOTIENTS else of_atom(atom)
        is_natural = atom.op & FLOORED or self._has_positive_quotient(atom) or self.is_natural(dividend)
        facts = [divisor - 1 - remainder, remainder if is_natural else remainder + divisor - 1]
        if atom.op & REMAINDERS:
            facts += [left_over - remainder, remainder - left_over]
        return facts

    def _has_positive_quotient(self, division: Atom) -> bool:
        """Whether one fact shows that, as a loop over `cdiv(n, 64)` passes does. The dividend is then positive too."""
        quotient = _quotient(division)
        facts = self._facts.get(quotient.atom, ()) if quotient.atom else ()
        return any(self._is_plain(quotient - 1 - fact) for fact in facts)

    def _definition_of_power(self, power: Term, number: Term) -> list[Term]:
        """`next_power_of_2(n)` is from `n` to `2 * n`, and at most the power that a bound on `n` rounds up to."""
        facts = [power - number]
        if number.atom is not None:
            tops = [top for fact in self.facts_about(number.atom) if (top := (fact + number).value) is not None]
            if tops:
                facts.append(constant(algebra.round_up_to_power_of_2(min(tops))) - power)
        if self.is_natural(number):
            facts.append(number * 2 - power)
        return facts


def _floor_of_op(op: Kind | Op, floors: list[int | None]) -> int | None:
    """The floor of an op that is no division, from those of its arguments."""
    known = [floor for floor in floors if floor is not None]
    if op is Op.NEXT_POWER_OF_2:
        return max(known, default=0)
    if op is Op.MAX:
        return max(known, default=None)
    if op is Op.BITAND:
        return 0 if known else None
    if len(known) < len(floors):
        return None
    if op in (Op.MIN, Op.SELECT):
        return min(known)
    return 0 if op in (Op.SHL, Op.SHR, Op.BITOR, Op.BITXOR) else None


def _is_atom_plus_constant(fact: Term) -> bool:
    return len(fact.atoms) == 1 and fact.parts[-1][1] == 1


def _are_outweighed(subtracted: list[Monomial], goal: Term) -> bool:
    """Whether each of these products is part of one that the goal adds, as `n` is of `m * n`."""
    added = [set(monomial) for monomial, factor in goal.parts if factor > 0 and len(monomial) > 1]
    return bool(added) and all(any(product.issuperset(monomial) for product in added) for monomial in subtracted)


def _bears_on_the_rest(atom: Atom, goal: Term) -> bool:
    """Whether the atom shares a leaf with the rest of the goal, or is all that the goal has."""
    others = {leaf for other in goal.atoms if other is not atom for leaf in other.leaves or (other,)}
    return not others or not others.isdisjoint(atom.leaves)


def _replaced(goal: Term, old: Atom, new: Term) -> Term:
    """The goal with one of its own atoms replaced. The arguments of the others stay as they are."""
    return algebra.map_atoms(goal, lambda atom: new if atom is old else of_atom(atom))


def _quotient(division: Atom) -> Term:
    """The quotient that goes with a quotient or a remainder."""
    return (algebra.floordiv if division.op & FLOORED else algebra.div)(*division.args)


@remembered
def _signed_coefficient(term: Term, atom: Atom, sign: int) -> Term:
    return coefficient(term, atom) * sign


def said_not_zero(condition: Term) -> Term | None:
    """The `x` of `x != 0`."""
    inner = condition.atom.args[0].atom if condition.atom and condition.atom.op is Op.NOT else None
    return inner.args[0] if inner and inner.op is Op.EQ else None
