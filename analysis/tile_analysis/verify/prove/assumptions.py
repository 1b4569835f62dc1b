"""What a proof takes for granted about a launch's integers. The verdict lists it among its assumptions."""

import math
from collections.abc import Iterable, Iterator

from tile_analysis import limits
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import Rank
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.interning import remembered
from tile_analysis.symbolic.operations import DIVISIONS, QUOTIENT_OF, Kind, Op
from tile_analysis.symbolic.terms import ONE, TRUE, ZERO, Atom, Term, constant, of_atom
from tile_analysis.text.memos import once_per_object
from tile_analysis.verify.prove.inequalities import ARGUMENTS
from tile_analysis.verify.trace_terms import terms_of

_MOST_VALUES = 16


@once_per_object
def known_sizes(trace: Trace) -> tuple[Term, ...]:
    """The sizes of the trace's tensors and tiles that are no numbers. A proof takes each to be at least 1."""
    leaves = sorted({leaf for term in terms_of(trace) for leaf in term.leaves if leaf.op is Kind.SIZE})
    sizes = [of_atom(leaf) for leaf in leaves if not isinstance(leaf, Rank)]
    for layout in trace.specialization.layouts:
        own = [*(layout.sizes or ()), *(size for _, size in layout.asked_sizes)]
        sizes += [size for size in own if size.atom and not size.atom.args]
    sizes += _tile_sizes(trace)
    return tuple(size for size in dict.fromkeys(sizes) if size.value is None and not size.varies)


def _tile_sizes(trace: Trace) -> Iterator[Term]:
    """The sizes of the accesses that are surely compiled."""
    for access in trace.accesses:
        if access.guard == TRUE and access.shape:
            yield from (size.term for size in access.shape)


def fixed_divisors(terms: Iterable[Term]) -> Iterator[Term]:
    """What these terms surely divide by, where that is fixed for the launch."""
    for term in terms:
        if term.ops & DIVISIONS:
            yield from _fixed_divisors_of(term)


@remembered
def _fixed_divisors_of(term: Term) -> tuple[Term, ...]:
    divisors: list[Term] = []
    for atom in term.atoms:
        if atom.op & DIVISIONS and not atom.args[1].varies:
            divisors.append(atom.args[1])
        # Of a selection, only the condition is surely computed.
        divisors += fixed_divisors(atom.args[:1] if atom.op is Op.SELECT else atom.args)
    return tuple(dict.fromkeys(divisors))


def are_positive(terms: Iterable[Term]) -> list[Term]:
    """The conditions that these terms are at least 1. A product of plain sizes is so only if each of them is."""
    factors: list[Term] = []
    for term in dict.fromkeys(terms):
        if term.value is not None:
            continue
        is_plain = len(term.parts) == 1 and term.parts[0][1] > 0 and not any(atom.args for atom in term.atoms)
        factors += map(of_atom, term.atoms) if is_plain else [term]
    return [algebra.less(ZERO, factor) for factor in dict.fromkeys(factors)]


def divisibility(condition: Term) -> tuple[Atom, Term] | None:
    """`n` and `b`, if the condition is `n % b == 0` for an argument `n`."""
    remainder = condition.atom.args[0].atom if condition.atom and condition.atom.op is Op.EQ else None
    if remainder is None or remainder.op not in QUOTIENT_OF or condition.varies:
        return None
    leaf, divisor = remainder.args[0].atom, remainder.args[1]
    return None if leaf is None or leaf.args or leaf in divisor.leaves or len(divisor.parts) != 1 else (leaf, divisor)


def multiples(facts: Facts) -> dict[Atom, Term]:
    """`b * (n // b)` for each argument `n` that some `b` is known to divide. Put for `n`, it makes divisions exact."""
    found: dict[Atom, Term] = {}
    for leaf, divisor in _divisibilities(facts):
        if leaf.op not in (Kind.SIZE, Kind.INPUT) or divisor.parts[0][1] <= 0:
            continue
        # All are put in at once, so none may mention another.
        is_mentioned = leaf in found or any(leaf in multiple.leaves for multiple in found.values())
        if not is_mentioned and divisor.leaves.isdisjoint(found):
            found[leaf] = divisor * of_atom(exact_quotient_leaf(leaf, divisor))
    return found


def exact_quotient_leaf(leaf: Atom, divisor: Term) -> Atom:
    """What stands for `leaf // divisor` where that is known to leave nothing over."""
    return atoms.leaf(Kind(leaf.op), f"({of_atom(leaf)} // {divisor})")


def _divisibilities(facts: Facts) -> Iterator[tuple[Atom, Term]]:
    return filter(None, (divisibility(facts.simplify(condition)) for condition in facts.conditions))


def few_values(facts: Facts, size: Term) -> list[int] | None:
    """All that a size can be, after `assert size in (64, 128)` or the like."""
    size = facts.simplify(size)
    for condition in facts.conditions:
        ways = algebra.operands(condition, Op.OR)
        if not 1 < len(ways) <= _MOST_VALUES or size.leaves.isdisjoint(facts.simplify(condition).leaves):
            continue
        values = [facts.assume(way).simplify(size).value for way in ways if facts.decide(way) is not False]
        if values and None not in values:
            return sorted({value for value in values if value is not None})
    return None


def divisors_of_counts(trace: Trace, facts: Facts) -> Term:
    """The condition that what divides a size divides `numel()`, whose term does not show that while the rank is open.

    Axes that are counted from opposite ends may be the same one, so only those from one end are multiplied.
    """
    conditions = []
    grid_divisors = set(fixed_divisors(map(facts.simplify, trace.specialization.grid or ())))
    for layout in trace.specialization.layouts:
        leading = trailing = ONE
        for axis, size in layout.asked_sizes:
            simplified = facts.simplify(size)
            divisor = simplified if simplified in grid_divisors else _known_divisor(facts, simplified)
            if axis < 0:
                trailing *= divisor
            else:
                leading *= divisor
        conditions += [algebra.equal(algebra.floormod(layout.elements, divisor)) for divisor in (leading, trailing)]
    return algebra.conjunction(*conditions)


def _known_divisor(facts: Facts, size: Term) -> Term:
    """A number or a term that divides a size, which the facts have already simplified."""
    if values := [size.value] if size.value is not None else few_values(facts, size):
        return constant(math.gcd(*values) or 1)
    divisors = [divisor for leaf, divisor in _divisibilities(facts) if leaf == size.atom]
    numbers = [divisor.value for divisor in divisors if divisor.value]
    return constant(math.lcm(*numbers)) if len(numbers) == len(divisors) else divisors[0]


@once_per_object
def tested_for_sign(trace: Trace) -> frozenset[Atom]:
    """The arguments that the code expects to be negative at times: it compares them so, or their default is."""
    signed = set(trace.specialization.signed)
    for layout in trace.specialization.layouts:
        signed.update(leaf for leaf in layout.start.leaves if leaf.op is Kind.OPAQUE)
    for term in terms_of(trace):
        signed.update(_compared_with_negative_numbers(term))
    return frozenset(signed)


@remembered
def _compared_with_negative_numbers(term: Term) -> tuple[Atom, ...]:
    """The arguments in tests such as `n < 0`, `n == -1` and `n >= 0`."""
    found = []
    for comparison in term.walk(Op.LE | Op.EQ):
        gap = comparison.args[0]
        leaf = (gap - gap.offset if gap.offset > 0 else -gap + gap.offset).atom
        if leaf is not None and leaf.op & ARGUMENTS:
            found.append(leaf)
    return tuple(found)


def with_short_selections(trace: Trace, facts: Facts) -> Facts:
    """The facts, with the value of each unknown number that stands for a long selection which they make short."""
    for leaf, selection in trace.specialization.condensed:
        if facts.simplify(of_atom(leaf)).atom is leaf:
            value = facts.simplify(selection)
            is_short = value.weight <= limits.SELECTION_WEIGHT or not value.mentions(Op.SELECT)
            if is_short and leaf not in value.leaves:
                facts = facts.defining(leaf, value)
    return facts
