"""What is known to hold on one path through the code, and what follows from it cheaply."""

import math
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import NamedTuple

from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import EVERYTHING, MEANINGS, Interval, Kind, Op
from tile_analysis.symbolic.terms import Atom, Term, of_atom, of_parts

NEVER_NEGATIVE = Kind.SIZE | Kind.STRIDE | Kind.PROGRAM | Kind.LANE | Kind.PASS
_EXACT_IN_FLOATS = 2**53


class _Answers(NamedTuple):
    """What some facts have worked out. Facts that add to them share the answers that the addition cannot change."""

    verdicts: dict[Term, bool | None]
    touched: frozenset[Atom] = frozenset()  # The leaves on which the addition bears.
    earlier: "_Answers | None" = None


class Facts:
    """Some conditions that hold, and quick answers to whether others do.

    After `facts = Facts().assume(n == 64)`, `facts.simplify(2 * n)` is 128 and `facts.decide(n < 10)` is False. It is
    immutable, so that leaving a branch is just going back to the earlier object, and answers can be kept.
    """

    def __init__(self) -> None:
        self.conditions: tuple[Term, ...] = ()
        self._known: dict[Term, bool] = {}  # The conditions, and their negations.
        self._clauses: tuple[Term, ...] = ()  # The conditions that are disjunctions.
        self._values: dict[Atom, Term] = {}  # The leaves that equations have been solved for.
        self._bounds: dict[Term, Interval] = {}  # Of terms with no constant part.
        self._answers = _Answers({})
        self._simplified: dict[Term, Term] = {}
        self._extended: dict[Term, Facts] = {}  # These facts with one more condition.

    @staticmethod
    def of(conditions: Iterable[Term]) -> "Facts":
        return _assumed(tuple(conditions))._copy()

    def _copy(self) -> "Facts":
        """The same conditions, with no answers yet."""
        facts = Facts()
        facts.conditions, facts._known, facts._clauses = self.conditions, self._known, self._clauses
        facts._values, facts._bounds = self._values, self._bounds
        return facts

    def assume(self, condition: Term) -> "Facts":
        facts = self
        for member in algebra.operands(algebra.truth(condition)):
            if member.value is None and not facts._known.get(member):
                if member not in facts._extended:
                    facts._extended[member] = facts._with(member)._propagated(member)
                facts = facts._extended[member]
        return facts

    def defining(self, leaf: Atom, value: Term) -> "Facts":
        """These facts, where a leaf has a value that does not mention it. `assume` might solve for another leaf."""
        facts = self._copy()
        facts.conditions = (*self.conditions, algebra.equal(of_atom(leaf), value))
        solved = {leaf: self.simplify(value)}
        facts._values = {other: algebra.substitute(own, solved) for other, own in self._values.items()} | solved
        return facts

    def _with(self, condition: Term) -> "Facts":
        """These facts and one more condition, which is no conjunction."""
        facts = self._copy()
        facts.conditions = (*self.conditions, condition)
        facts._known = {algebra.negation(condition): False, **self._known, condition: True}
        op = condition.atom.op if condition.atom else None
        if op is Op.OR:
            facts._clauses += (condition,)
        comparison = self.simplify(condition).atom if op in (Op.LE, Op.EQ) else None
        if comparison and comparison.op in (Op.LE, Op.EQ):
            facts._learn(comparison)
        # A scalar that was loaded has no leaf by which to tell the conditions that mention it.
        if self.conditions and condition.leaves and (comparison is None or comparison.leaves):
            touched = condition.leaves | comparison.leaves if comparison else condition.leaves
            solved_for = [leaf for leaf, value in self._values.items() if not touched.isdisjoint(value.leaves)]
            facts._answers = _Answers({}, touched.union(solved_for) if solved_for else touched, self._answers)
        return facts

    def _learn(self, comparison: Atom) -> None:
        """Solve an equation for a leaf, or else keep the comparison as a bound. Only for facts that are being made."""
        gap = comparison.args[0]
        if comparison.op is Op.EQ and (solved := _solve(gap)):
            self._values = {leaf: algebra.substitute(value, solved) for leaf, value in self._values.items()} | solved
        elif abs(gap.offset) < _EXACT_IN_FLOATS:
            variable, bound = _varying(gap), -gap.offset
            low, high = self._bounds.get(variable, EVERYTHING)
            high = min(high, bound)
            if comparison.op is Op.EQ:
                low = max(low, bound)
            self._bounds = {**self._bounds, variable: (low, high), -variable: (-high, -low)}

    def _propagated(self, latest: Term) -> "Facts":
        """Where `latest` leaves one alternative of a known disjunction, that alternative holds."""
        facts, leaves = self, latest.leaves
        for clause in self._clauses:
            if not leaves.isdisjoint(clause.leaves):
                open_members: list[Term] = []
                for member in algebra.operands(clause, Op.OR):
                    if len(open_members) < 2 and facts.decide(member) is not False:
                        open_members.append(member)
                facts = facts.assume(open_members[0]) if len(open_members) == 1 else facts
        return facts

    def simplify(self, term: Term) -> Term:
        """Apply the known equalities, and take the known arm of each selection."""
        if term.value is not None or not self.conditions:
            return term
        if (simpler := self._simplified.get(term)) is None:
            taken = algebra.map_atoms(term, self._take_arm) if term.mentions(Op.SELECT) else term
            simpler = self._simplified[term] = algebra.substitute(taken, self._values) if self._values else taken
        return simpler

    def _take_arm(self, atom: Atom) -> Term:
        if atom.op is Op.SELECT and (verdict := self.decide(atom.args[0])) is not None:
            return self.simplify(atom.args[1 if verdict else 2])
        if not atom.mentions(Op.SELECT):
            return of_atom(atom)
        return algebra.rebuild(atom, [self.simplify(argument) for argument in atom.args])

    def decide(self, condition: Term) -> bool | None:
        """Whether the condition surely holds or surely fails; None if the facts do not plainly say."""
        if condition.value is not None:
            return bool(condition.value)
        own = oldest = self._answers
        if condition not in own.verdicts:
            leaves = condition.leaves
            while oldest.earlier and condition not in oldest.verdicts and leaves.isdisjoint(oldest.touched):
                oldest = oldest.earlier
            if condition not in oldest.verdicts:
                oldest.verdicts[condition] = self._decide(algebra.truth(condition))
            own.verdicts[condition] = oldest.verdicts[condition]
        return own.verdicts[condition]

    def _decide(self, condition: Term) -> bool | None:
        if condition in self._known:
            return self._known[condition]
        atom = condition.atom
        if atom is not None and atom.op in (Op.LE, Op.EQ):
            simpler = self.simplify(condition)
            if simpler != condition:
                return self.decide(simpler)
        return bool(condition.value) if atom is None else self._decide_atom(atom)

    def _decide_atom(self, atom: Atom) -> bool | None:
        if atom.op in (Op.AND, Op.OR):
            deciding, is_open = atom.op is Op.OR, False
            for member in atom.args:
                if (verdict := self.decide(member)) is deciding:
                    return deciding
                is_open |= verdict is None
            return None if is_open else not deciding
        if atom.op is Op.NOT:
            verdict = self.decide(atom.args[0])
            return None if verdict is None else not verdict
        if atom.op not in (Op.LE, Op.EQ):
            return None
        low, high = self.interval(atom.args[0])
        if atom.op is Op.LE and high <= 0:
            return True
        if low > 0 or high < 0:
            return False
        return True if low == high else None

    def interval(self, term: Term) -> Interval:
        """A lowest and a highest value for the term, by interval arithmetic."""
        low = high = 0.0
        for monomial, factor in term.parts:
            part: Interval = (scale := _clamped(factor), scale)
            for atom in monomial:
                part = _times(part, self._atom_interval(atom))
            low, high = low + part[0], high + part[1]
        if math.isnan(low + high) and not (low == -math.inf and high == math.inf):
            return EVERYTHING
        if not self._bounds or (known := self._bounds.get(_varying(term))) is None:
            return low, high
        offset = _clamped(term.offset)
        return max(low, known[0] + offset), min(high, known[1] + offset)

    def _atom_interval(self, atom: Atom) -> Interval:
        by_form = self._interval_by_form(atom)
        known = self._bounds.get(of_atom(atom)) if self._bounds else None
        return by_form if known is None else (max(by_form[0], known[0]), min(by_form[1], known[1]))

    def _interval_by_form(self, atom: Atom) -> Interval:
        if atom.is_condition:
            return 0, 1
        if atom.op & NEVER_NEGATIVE:
            return 0, math.inf
        if not isinstance(atom.op, Op):
            return (1, math.inf) if atom.op is Kind.GRID else EVERYTHING
        if (rule := MEANINGS[atom.op].interval) is None:
            return EVERYTHING
        lows, highs = zip(*map(self.interval, atom.args), strict=True)
        return rule(lows, highs)


@lru_cache(maxsize=8)
def _assumed(conditions: tuple[Term, ...]) -> Facts:
    """The facts of some conditions. They are kept, since every config of a launch starts from the same ones."""
    return reduce(Facts.assume, conditions, Facts())._copy()


def _clamped(number: int) -> float:
    """Small integers stay exact; past 2^53 a float would round, so nothing is claimed."""
    return number if abs(number) < _EXACT_IN_FLOATS else math.nan


def _varying(term: Term) -> Term:
    """The term without its constant part."""
    return of_parts(term.parts[1:]) if term.offset else term


def _times(left: Interval, right: Interval) -> Interval:
    if left == (1, 1) and right[0] <= right[1]:
        return right
    corners = [0 if one == 0 or other == 0 else one * other for one in left for other in right]
    return EVERYTHING if any(map(math.isnan, corners)) else (min(corners), max(corners))


def _solve(zero: Term) -> dict[Atom, Term]:
    """Solve `zero == 0` for a leaf, if one occurs in it just once and alone."""
    for monomial, factor in reversed(zero.parts):
        if len(monomial) == 1 and abs(factor) == 1 and not monomial[0].args and monomial[0].op is not Kind.TEXT:
            rest = of_atom(monomial[0]) - zero * factor
            if monomial[0] not in rest.leaves:
                return {monomial[0]: rest}
    return {}
