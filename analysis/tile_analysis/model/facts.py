"""What is known to hold on one path through the code, and what follows from it cheaply."""

import math
from collections.abc import Iterable
from functools import reduce

from tile_analysis.model import algebra
from tile_analysis.model.terms import Atom, Kind, Term, of_atom

Interval = tuple[float, float]
_EVERYTHING: Interval = (-math.inf, math.inf)
_NATURAL = {Kind.SIZE, Kind.STRIDE, Kind.PROGRAM, Kind.LANE, Kind.PASS}


class Facts:
    """Immutable, so that leaving a branch is just going back to the earlier object, and answers can be kept."""

    def __init__(
        self,
        conditions: tuple[Term, ...] = (),
        values: dict[Atom, Term] | None = None,
        bounds: dict[Term, Interval] | None = None,
    ) -> None:
        self.conditions = conditions
        self._values, self._bounds = values or {}, bounds or {}
        self._known = frozenset(conditions)
        self._verdicts: dict[Term, bool | None] = {}
        self._simplified: dict[Term, Term] = {}
        self._extended: dict[Term, Facts] = {}

    @staticmethod
    def of(conditions: Iterable[Term]) -> "Facts":
        return reduce(Facts.assume, conditions, Facts())

    def assume(self, condition: Term) -> "Facts":
        facts = self
        for member in algebra.operands(algebra.truth(condition)):
            if member.value is None and member not in facts._known:
                if member not in facts._extended:
                    facts._extended[member] = facts._with(member)._propagated(member)
                facts = facts._extended[member]
        return facts

    def _with(self, condition: Term) -> "Facts":
        values, bounds, atom = self._values, self._bounds, condition.atom
        atom = self.simplify(condition).atom if atom and atom.op in ("le", "eq") else None
        if atom and atom.op == "eq" and (solved := _solve(atom.args[0])):
            values = {name: algebra.substitute(value, solved) for name, value in values.items()} | solved
        elif atom and atom.op in ("le", "eq") and abs(atom.args[0].offset) < 2**53:
            gap = atom.args[0]
            variable, limit = gap - gap.offset, -gap.offset
            low, high = bounds.get(variable, _EVERYTHING)
            low, high = max(low, limit) if atom.op == "eq" else low, min(high, limit)
            bounds = {**bounds, variable: (low, high), -variable: (-high, -low)}
        return Facts((*self.conditions, condition), values, bounds)

    def _propagated(self, latest: Term) -> "Facts":
        """Where `latest` leaves one alternative of a known disjunction, that alternative holds."""
        facts = self
        for clause in self.conditions:
            members = algebra.operands(clause, "or")
            if len(members) > 1 and not clause.leaves.isdisjoint(latest.leaves):
                open_members = [each for each in members if facts.decide(each) is not False]
                facts = facts.assume(open_members[0]) if len(open_members) == 1 else facts
        return facts

    def simplify(self, term: Term) -> Term:
        """Apply the known equalities, and take the known arm of each selection."""
        if term.value is not None or not self.conditions:
            return term
        if term not in self._simplified:
            taken = algebra.map_atoms(term, self._take_arm) if ":select(" in term.key else term
            self._simplified[term] = algebra.substitute(taken, self._values) if self._values else taken
        return self._simplified[term]

    def _take_arm(self, atom: Atom) -> Term:
        if atom.op == "select" and (verdict := self.decide(atom.args[0])) is not None:
            return self.simplify(atom.args[1 if verdict else 2])
        if ":select(" not in atom:
            return of_atom(atom)
        return algebra.rebuild(atom, [self.simplify(each) for each in atom.args])

    def decide(self, condition: Term) -> bool | None:
        if condition.value is not None:
            return bool(condition.value)
        if condition not in self._verdicts:
            self._verdicts[condition] = self._decide(algebra.truth(condition))
        return self._verdicts[condition]

    def _decide(self, condition: Term) -> bool | None:
        if condition in self._known:
            return True
        if self._known and algebra.negation(condition) in self._known:
            return False
        atom = condition.atom
        if atom is not None and atom.op in ("le", "eq"):
            simpler = self.simplify(condition)
            if simpler != condition:
                return self.decide(simpler)
        return bool(condition.value) if atom is None else self._decide_atom(atom)

    def _decide_atom(self, atom: Atom) -> bool | None:
        if atom.op in ("and", "or"):
            verdicts, deciding = {self.decide(each) for each in atom.args}, atom.op == "or"
            return deciding if deciding in verdicts else None if None in verdicts else not deciding
        if atom.op == "not":
            verdict = self.decide(atom.args[0])
            return None if verdict is None else not verdict
        if atom.op not in ("le", "eq"):
            return None
        low, high = self.interval(atom.args[0])
        if atom.op == "le":
            return True if high <= 0 else False if low > 0 else None
        return False if low > 0 or high < 0 else True if low == high else None

    def interval(self, term: Term) -> Interval:
        low = high = 0.0
        for monomial, factor in term.parts:
            part: Interval = (_clamped(factor), _clamped(factor))
            for atom in monomial:
                part = _times(part, self._atom_interval(atom))
            low, high = low + part[0], high + part[1]
        if math.isnan(low + high) and not (low == -math.inf and high == math.inf):
            return _EVERYTHING
        known = self._bounds.get(term - term.offset, _EVERYTHING) if self._bounds else _EVERYTHING
        return max(low, known[0] + _clamped(term.offset)), min(high, known[1] + _clamped(term.offset))

    def _atom_interval(self, atom: Atom) -> Interval:
        low, high = self._interval_by_form(atom)
        known = self._bounds.get(of_atom(atom), _EVERYTHING) if self._bounds else _EVERYTHING
        return max(low, known[0]), min(high, known[1])

    def _interval_by_form(self, atom: Atom) -> Interval:
        if not atom.args:
            return (0, math.inf) if atom.op in _NATURAL else (1, math.inf) if atom.op == Kind.GRID else _EVERYTHING
        if algebra.is_condition(of_atom(atom)):
            return 0, 1
        if atom.op == "data":
            return _EVERYTHING
        lows, highs = zip(*map(self.interval, atom.args), strict=True)
        match atom.op:
            case "min" | "max":
                return (min(lows), min(highs)) if atom.op == "min" else (max(lows), max(highs))
            case "select":
                return min(lows[1:]), max(highs[1:])
            case "next_power_of_2":
                return max(0, lows[0]), max(0, 2 * highs[0] - 1)
            case "div" | "floordiv" if lows[0] >= 0 and lows[1] >= 1:
                return lows[0] // highs[1], highs[0] if highs[0] == math.inf else highs[0] // lows[1]
            case "mod" | "floormod" if lows[1] >= 1 and (lows[0] >= 0 or atom.op == "floormod"):
                return 0, highs[1] - 1
        return _EVERYTHING


def _clamped(number: int) -> float:
    """Small integers stay exact; past 2^53 a float would round, so nothing is claimed."""
    return number if abs(number) < 2**53 else math.nan


def _times(left: Interval, right: Interval) -> Interval:
    corners = [0 if one == 0 or other == 0 else one * other for one in left for other in right]
    return _EVERYTHING if any(map(math.isnan, corners)) else (min(corners), max(corners))


def _solve(zero: Term) -> dict[Atom, Term]:
    """Solve `zero == 0` for a leaf, if one occurs in it just once and alone."""
    for monomial, factor in reversed(zero.parts):
        if len(monomial) == 1 and abs(factor) == 1 and not monomial[0].args and monomial[0].op != Kind.TEXT:
            rest = of_atom(monomial[0]) - zero * factor
            if monomial[0] not in rest.leaves:
                return {monomial[0]: rest}
    return {}
