"""The operations on terms that are not polynomial, each simplifying as it builds."""

import math
from collections.abc import Callable, Mapping
from operator import attrgetter

from tile_analysis.symbolic import atoms
from tile_analysis.symbolic.atoms import lane_leaf
from tile_analysis.symbolic.interning import remembered
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import (
    ATOMS,
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Atom,
    Monomial,
    Term,
    constant,
    of_atom,
    of_parts,
    sum_of,
)

_KEY = attrgetter("key")


def _new_atom(identity: tuple[Op, tuple[Term, ...]]) -> Atom:
    return Atom(identity[0], args=identity[1])


@remembered
def applied(op: Op, *args: Term) -> Term:
    """The op on these arguments, with no simplification."""
    return of_atom(ATOMS.get((op, args), _new_atom))


@remembered
def lane(axis_from_end: int) -> Term:
    return of_atom(atoms.lane_leaf(axis_from_end))


def program_id(axis: int) -> Term:
    return of_atom(atoms.PROGRAM_IDS[axis])


def grid_size(axis: int) -> Term:
    return of_atom(atoms.GRID_SIZES[axis])


def _cancel(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    """The monomial without the factors of another; None if it lacks one of them."""
    rest = list(monomial)
    for atom in divisor:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def exact_quotient(dividend: Term, divisor: Term) -> Term | None:
    """The quotient, if the divisor is the dividend itself or one product that divides each of its parts."""
    if len(divisor.parts) != 1:
        return ONE if divisor.parts and dividend == divisor else None
    (divisor_atoms, factor), parts = divisor.parts[0], []
    for monomial, coefficient in dividend.parts:
        rest = _cancel(monomial, divisor_atoms)
        if rest is None or coefficient % factor:
            return None
        parts.append((rest, coefficient // factor))
    return sum_of(parts)


def truncate(dividend: int, divisor: int) -> int:
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


def div(left: Term, right: Term) -> Term:
    """`//` on tensors, which rounds towards zero."""
    if left.value is not None and right.value:
        return constant(truncate(left.value, right.value))
    return exact_quotient(left, right) or applied(Op.DIV, left, right)


def mod(left: Term, right: Term) -> Term:
    if left.value is not None and right.value:
        return constant(left.value - right.value * truncate(left.value, right.value))
    return ZERO if exact_quotient(left, right) else applied(Op.MOD, left, right)


def floordiv(left: Term, right: Term) -> Term:
    """`//` on constexprs and in host code, which rounds down."""
    if left.value is not None and right.value:
        return constant(left.value // right.value)
    return exact_quotient(left, right) or applied(Op.FLOORDIV, left, right)


def floormod(left: Term, right: Term) -> Term:
    if left.value is not None and right.value:
        return constant(left.value % right.value)
    return ZERO if exact_quotient(left, right) else applied(Op.FLOORMOD, left, right)


def cdiv(left: Term, right: Term) -> Term:
    return floordiv(left + right - 1, right)


def minimum(left: Term, right: Term) -> Term:
    gap = (left - right).value
    if gap is None:
        return applied(Op.MIN, *_ordered(left, right))
    return left if gap <= 0 else right


def maximum(left: Term, right: Term) -> Term:
    gap = (left - right).value
    if gap is None:
        return applied(Op.MAX, *_ordered(left, right))
    return left if gap >= 0 else right


def _ordered(*terms: Term) -> list[Term]:
    return sorted(terms, key=_KEY)


def round_up_to_power_of_2(number: int) -> int:
    return 1 << (number - 1).bit_length() if number > 0 else 0


def next_power_of_2(term: Term) -> Term:
    if term.value is not None:
        return constant(round_up_to_power_of_2(term.value))
    return term if term.atom and term.atom.op is Op.NEXT_POWER_OF_2 else applied(Op.NEXT_POWER_OF_2, term)


def shift_left(left: Term, right: Term) -> Term:
    return (
        left * (1 << right.value) if right.value is not None and 0 <= right.value < 64 else applied(Op.SHL, left, right)
    )


def shift_right(left: Term, right: Term) -> Term:
    if right.value is not None and 0 <= right.value < 64:
        return floordiv(left, constant(1 << right.value))
    return applied(Op.SHR, left, right)


def bit_and(left: Term, right: Term) -> Term:
    if left.value is not None and right.value is not None:
        return constant(left.value & right.value)
    if is_condition(left) and is_condition(right):
        return conjunction(left, right)
    for term, mask in ((left, right.value), (right, left.value)):
        if mask is not None and mask >= 0 and mask & (mask + 1) == 0:
            return floormod(term, constant(mask + 1))
        if mask is not None and mask < 0 and (-mask).bit_count() == 1:  # `& ~127` rounds down.
            return floordiv(term, constant(-mask)) * -mask
    return applied(Op.BITAND, *_ordered(left, right))


def bit_or(left: Term, right: Term) -> Term:
    if left.value is not None and right.value is not None:
        return constant(left.value | right.value)
    if is_condition(left) and is_condition(right):
        return disjunction(left, right)
    for term, mask in ((left, right.value), (right, left.value)):
        if mask is not None and mask > 0 and mask & (mask + 1) == 0:  # `| 127` goes to the last of each 128.
            return floordiv(term, constant(mask + 1)) * (mask + 1) + mask
    return applied(Op.BITOR, *_ordered(left, right))


def bit_xor(left: Term, right: Term) -> Term:
    if left.value is not None and right.value is not None:
        return constant(left.value ^ right.value)
    if is_condition(left) and is_condition(right):
        return negation(equal(left, right))
    return applied(Op.BITXOR, *_ordered(left, right))


def is_condition(term: Term) -> bool:
    atom = term.atom
    return term.value in (0, 1) if atom is None else atom.is_condition


@remembered
def at_most(left: Term, right: Term = ZERO) -> Term:
    gap = left - right
    if gap.value is not None:
        return constant(gap.value <= 0)
    step = math.gcd(*[factor for monomial, factor in gap.parts if monomial])
    return applied(Op.LE, sum_of((monomial, -(-factor // step)) for monomial, factor in gap.parts))


@remembered
def less(left: Term, right: Term) -> Term:
    return at_most(left + 1, right)


@remembered
def equal(left: Term, right: Term = ZERO) -> Term:
    for one, other in ((left, right), (right, left)):
        if other.value in (0, 1) and is_condition(one) and one.value is None:
            return one if other.value else negation(one)
    gap = left - right
    if gap.value is not None:
        return constant(gap.value == 0)
    if all(atom.op is Kind.TEXT for atom in gap.atoms):
        return FALSE
    if number := _tested_for_one_bit(gap):
        return equal(number, next_power_of_2(number))
    return applied(Op.EQ, gap if gap.parts[-1][1] > 0 else -gap)


def _tested_for_one_bit(gap: Term) -> Term | None:
    """The `n` of `n & (n - 1) == 0` or `n & -n == n`. Both hold for 0 and the powers of two, and no other integer."""
    for atom in gap.atoms:
        if atom.op is not Op.BITAND:
            continue
        for number, other in (atom.args, atom.args[::-1]):
            if other == number - 1 and of_atom(atom) in (gap, -gap):
                return number
            if other == -number and of_atom(atom) - number in (gap, -gap):
                return number
    return None


def is_none(term: Term) -> Term:
    """The condition that a value is None. A size, a string and the result of arithmetic never are."""
    atom = term.atom
    is_number = atom is None or atom.op in (Kind.TEXT, Kind.SIZE) or (atom.args and atom.op is not Op.SELECT)
    return FALSE if is_number else applied(Op.IS_NONE, term)


@remembered
def truth(term: Term) -> Term:
    """The condition under which Python finds the term true."""
    if is_condition(term):
        return term
    if term.atom is not None and term.atom.op is Op.SELECT:  # As `a or b` and `a and b` give for numbers.
        condition, when_true, when_false = term.atom.args
        if condition == truth(when_true):
            return disjunction(condition, when_false)
        if condition == truth(when_false):
            return conjunction(condition, when_true)
    return negation(equal(term))


@remembered
def negation(condition: Term) -> Term:
    atom = condition.atom
    if condition.value is not None:
        return constant(not condition.value)
    if atom is None or not atom.is_condition:
        return equal(condition)
    if atom.op is Op.LE:
        return less(ZERO, atom.args[0])
    if atom.op is Op.NOT:
        return atom.args[0]
    if atom.op in (Op.AND, Op.OR):
        return (disjunction if atom.op is Op.AND else conjunction)(*map(negation, atom.args))
    return applied(Op.NOT, condition)


def operands(condition: Term, op: Op = Op.AND) -> tuple[Term, ...]:
    """The members of a conjunction or disjunction; anything else is its own only member."""
    atom = condition.atom
    return atom.args if atom and atom.op == op else (condition,)


@remembered
def _connect(op: Op, neutral: Term, conditions: tuple[Term, ...]) -> Term:
    """A conjunction or a disjunction, flattened and in order. `neutral` is the member that changes nothing."""
    members = {member for condition in conditions for member in operands(truth(condition), op)} - {neutral}
    if len(members) < 2:
        return members.pop() if members else neutral
    for member in members:
        atom = member.atom
        if atom is None or (atom.op is Op.NOT and atom.args[0] in members):
            return negation(neutral)
    # `a and (a or b)` is `a`, and so is `a or (a and b)`.
    dual = Op.OR if op is Op.AND else Op.AND
    kept = [own for own in members if not (own.atom and own.atom.op is dual) or members.isdisjoint(own.atom.args)]
    return kept[0] if len(kept) == 1 else applied(op, *_ordered(*kept))


def conjunction(*conditions: Term) -> Term:
    return _connect(Op.AND, TRUE, conditions)


def disjunction(*conditions: Term) -> Term:
    return _connect(Op.OR, FALSE, conditions)


@remembered
def select(condition: Term, when_true: Term, when_false: Term) -> Term:
    condition = truth(condition)
    if condition.value is not None or when_true == when_false:
        return when_false if condition.value == 0 else when_true
    if is_condition(when_true) and is_condition(when_false):
        if when_false in (FALSE, condition):
            return conjunction(condition, when_true)
        if when_true == FALSE:
            return conjunction(negation(condition), when_false)
        if when_true in (TRUE, condition):
            return disjunction(condition, when_false)
        if when_false == TRUE:
            return disjunction(negation(condition), when_true)
        return disjunction(conjunction(condition, when_true), conjunction(negation(condition), when_false))
    # What both arms share stays outside, so that a pointer keeps its region in view.
    shared = of_parts(tuple(part for part in when_true.parts if part in when_false.parts))
    return shared + applied(Op.SELECT, condition, when_true - shared, when_false - shared)


def at_lanes(tile: Term, *indices: Term) -> Term:
    """A tile's term at the given lanes, last axis first. It waits while the tile is still a loop's placeholder."""
    if tile.atom is not None and tile.atom.op is Kind.CARRIED:
        return applied(Op.AT, tile, *indices) if indices else tile
    return substitute(tile, {lane_leaf(axis): index for axis, index in enumerate(indices)})


# For each op but those of `atoms.Data`, the function above that simplifies it.
BUILDERS: dict[Kind | Op, Callable[..., Term]] = {
    Op.DIV: div,
    Op.MOD: mod,
    Op.FLOORDIV: floordiv,
    Op.FLOORMOD: floormod,
    Op.MIN: minimum,
    Op.MAX: maximum,
    Op.NEXT_POWER_OF_2: next_power_of_2,
    Op.SHL: shift_left,
    Op.SHR: shift_right,
    Op.BITAND: bit_and,
    Op.BITOR: bit_or,
    Op.BITXOR: bit_xor,
    Op.LE: at_most,
    Op.EQ: equal,
    Op.NOT: negation,
    Op.AND: conjunction,
    Op.OR: disjunction,
    Op.SELECT: select,
    Op.IS_NONE: is_none,
    Op.AT: at_lanes,
}


def rebuild(atom: Atom, args: list[Term]) -> Term:
    """The same op on other arguments."""
    if isinstance(atom, atoms.Data):
        return of_atom(atom.with_args(tuple(args)))
    return BUILDERS[atom.op](*args)


def map_atoms(term: Term, replace: Callable[[Atom], Term]) -> Term:
    """Replace each of the term's own atoms. Those in their arguments are up to `replace`."""
    if term.atom is not None:
        return replace(term.atom)
    replacements = {atom: replace(atom) for atom in term.atoms}
    if all(new.atom is atom for atom, new in replacements.items()):
        return term
    parts: list[tuple[Monomial, int]] = []
    for monomial, factor in term.parts:
        product = replacements[monomial[0]] if monomial else ONE
        for atom in monomial[1:]:
            product *= replacements[atom]
        parts += product.parts if factor == 1 else (product * factor).parts
    return sum_of(parts)


def with_results(term: Term, op: Op, values: Mapping[Atom, Term]) -> Term:
    """Replace some atoms of one op, at any depth. For leaves, `substitute` is quicker."""

    def replace(atom: Atom) -> Term:
        if atom in values:
            return values[atom]
        if not any(inner in values for inner in of_atom(atom).walk(op)):
            return of_atom(atom)
        return rebuild(atom, [with_results(argument, op, values) for argument in atom.args])

    return map_atoms(term, replace)


def substitute(term: Term, values: Mapping[Atom, Term]) -> Term:
    """Replace leaves, all at once."""
    if term.leaves.isdisjoint(values):
        return term
    return _substituted(term, tuple([(leaf, values[leaf]) for leaf in term.leaves if leaf in values]))


@remembered
def _substituted(term: Term, pairs: tuple[tuple[Atom, Term], ...]) -> Term:
    values = dict(pairs)

    def replace(atom: Atom) -> Term:
        if atom.leaves.isdisjoint(values):
            return values.get(atom) or of_atom(atom)
        return rebuild(atom, [substitute(argument, values) for argument in atom.args])

    return map_atoms(term, replace)
