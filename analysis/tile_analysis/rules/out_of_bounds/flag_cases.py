"""The accesses of a trace under each value of a flag that picks an index or a mask, as `if PADDED:` does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tile_analysis.model.accesses import Access
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import Term

_MOST_FLAGS = 3


def under_each_flag(accesses: Sequence[Access], facts: Facts) -> Iterator[list[Access]]:
    """For each flag and each of its values, the accesses that are compiled then, with the arms that it picks."""
    flags = dict.fromkeys(flag for access in accesses for flag in _flags_of(access))
    for flag in list(flags)[:_MOST_FLAGS]:
        for way in (flag, algebra.negation(flag)):
            chosen = facts.assume(way)
            yield [_under(access, way, chosen) for access in accesses if chosen.decide(access.guard) is not False]


def _flags_of(access: Access) -> Iterator[Term]:
    """The conditions on constexprs that choose between tiles of indices, or that turn a part of the mask off."""
    for atom in access.offset.atoms if access.offset else ():
        if atom.op is Op.SELECT and atom.mentions(Kind.LANE) and _is_flag(atom.args[0]):
            yield atom.args[0]
    for member in algebra.operands(access.mask):
        ways = algebra.operands(member, Op.OR)
        if len(ways) > 1 and member.mentions(Kind.LANE):
            yield from (test for test in algebra.operands(ways[0]) if _is_flag(test))
            yield from (test for test in algebra.operands(ways[-1]) if _is_flag(test))


def _is_flag(test: Term) -> bool:
    return bool(test.leaves) and all(leaf.op is Kind.CONSTEXPR for leaf in test.leaves)


def _under(access: Access, way: Term, chosen: Facts) -> Access:
    return replace(
        access,
        guard=algebra.conjunction(access.guard, way),
        offset=access.offset and chosen.simplify(access.offset),
        mask=algebra.conjunction(*[_open_ways(member, chosen) for member in algebra.operands(access.mask)]),
    )


def _open_ways(member: Term, chosen: Facts) -> Term:
    """One member of a mask, less the tests that the flag's value decides."""
    ways = []
    for way in algebra.operands(member, Op.OR):
        tests = [test for test in algebra.operands(way) if not (_is_flag(test) and chosen.decide(test))]
        if not any(_is_flag(test) and chosen.decide(test) is False for test in tests):
            ways.append(algebra.conjunction(*map(chosen.simplify, tests)))
    return algebra.disjunction(*ways)
