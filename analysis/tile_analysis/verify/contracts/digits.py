"""A bound on an address that is a number in a mixed radix, such as `(batch * T + row) * H + head`.

Each digit is proved to stay below its radix, and the leading one below a limit that a mask, a loop or the grid has. The
bound is then a plain product such as `B * T * H`, however the kernel cuts each digit into tiles.
"""

from collections.abc import Iterator

from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import QUOTIENTS
from tile_analysis.symbolic.terms import ONE, ZERO, Atom, Term, constant, of_atom, of_parts
from tile_analysis.verify.prove.inequalities import Prover
from tile_analysis.verify.prove.polynomials import coefficient, divided, split_multiples
from tile_analysis.verify.variables import has_varying_atom

_MOST_RADIXES = 4  # For one digit.
_MOST_LIMITS = 6


def limit_by_digits(prover: Prover, index: Term) -> Term | None:
    """A term that is fixed for the launch, and that the index is proved to stay below."""
    if not index.varies:
        return index + 1
    for limit in list(dict.fromkeys(_limits(prover, index)))[:_MOST_LIMITS]:
        if prover.less(index, limit):
            return limit
    for radix in _radixes(index)[:_MOST_RADIXES]:
        upper, lower = split_multiples(index, radix)
        if prover.within(lower, ZERO, radix) and (count := limit_by_digits(prover, upper)) is not None:
            return count * radix
    top = prover.ceiling(index) if index.atom else None
    return top and top + 1


def is_natural_by_digits(prover: Prover, index: Term) -> bool:
    """Whether an index is proved not to be negative: as a whole, or else each of its digits."""
    if prover.is_natural(index):
        return True
    for radix in _radixes(index)[:_MOST_RADIXES]:
        upper, lower = split_multiples(index, radix)
        if prover.is_natural(radix) and prover.is_natural(lower) and is_natural_by_digits(prover, upper):
            return True
    return False


def _limits(prover: Prover, digit: Term) -> Iterator[Term]:
    """What the facts that bound its variables would make a limit of it. None is proved yet."""
    variables = {atom for atom in digit.atoms if atom.varies}
    for atom in (atom for atom in dict.fromkeys(digit.atoms) if atom.varies):
        for fact in prover.facts_given(atom):
            rest = digit + fact * _scale_of(atom, digit, fact)
            limit = of_parts(tuple(part for part in rest.parts if not has_varying_atom(part[0])))
            if not limit.atoms:
                continue
            step = -coefficient(fact, atom)
            if digit.atom is atom and (step.value or 0) > 1:
                yield algebra.floordiv(limit + step, step)  # From `64 * tile < n`. Below `n` would be far too loose.
            elif atom not in rest.atoms and not _has_any_added(rest, variables):
                yield from _without_whole_blocks(limit)
                yield limit + 1
                yield limit - limit.offset


def _has_any_added(term: Term, variables: set[Atom]) -> bool:
    return any(factor > 0 and variables.intersection(monomial) for monomial, factor in term.parts)


def _scale_of(variable: Atom, digit: Term, fact: Term) -> Term:
    """How many times the fact must be added to the digit for the variable to cancel, or else once."""
    scale = divided(coefficient(digit, variable), -coefficient(fact, variable))
    return scale if scale is not None and not scale.varies and all(factor > 0 for _, factor in scale.parts) else ONE


def _without_whole_blocks(top: Term) -> Iterator[Term]:
    """A limit with `n` in the place of `cdiv(n, b) * b - b + 1`: the last block starts before `n`."""
    for atom in top.atoms:
        if atom.op & QUOTIENTS and coefficient(top, atom) == atom.args[1]:
            dividend, block = atom.args
            start = top - (of_atom(atom) - 1) * block
            if start.offset <= 0 and start.leaves.isdisjoint(block.leaves):  # Else it reaches into that block.
                yield start + dividend - block + 1


def _radixes(index: Term) -> list[Term]:
    """The fixed factors of its parts, first those that most parts have."""
    counts: dict[Term, int] = {}
    for monomial, factor in index.parts:
        factors = [of_atom(atom) for atom in dict.fromkeys(monomial) if not atom.varies]
        for radix in [*factors, constant(abs(factor))] if monomial else ():
            counts[radix] = counts.get(radix, 0) + 1
    counts.pop(ONE, None)
    return sorted(counts, key=lambda radix: -counts[radix])
