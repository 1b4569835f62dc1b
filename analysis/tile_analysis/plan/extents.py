"""The strides and shapes of tensors that nothing else describes, from the lanes that reach them."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

from tile_analysis.model import algebra
from tile_analysis.model.accesses import Access
from tile_analysis.model.terms import Atom, Monomial, Term, constant
from tile_analysis.plan.lanes import Lanes
from tile_analysis.verify.proofs.polynomials import collected, monomial_term
from tile_analysis.verify.search.sites import indices_by_stride
from tile_analysis.verify.variables import varies

_MOST_ROUNDS = 8


def reach(lanes: Lanes, accesses: Sequence[Access], values: Mapping[Atom, Term]) -> int:
    """One past the highest offset. With unknown strides, that of the part of the address that has none."""
    highest = 0
    for access in accesses:
        offset = algebra.substitute(access.offset or constant(0), values)
        found = lanes.extremes(access, indices_by_stride(offset).get((), constant(0)))
        highest = max(highest, found[1] if found else 0)
    return highest + 1


def fitted_strides(lanes: Lanes, regions: Mapping[str, list[Access]], order: Sequence[Atom]) -> dict[Atom, Term]:
    """The least strides under which no rows overlap. `order` has the unknown strides, the outer ones first."""
    least: dict[Atom, int] = {}
    # A stride that several tensors share suits the widest of them, which may in turn widen the strides outside it.
    for _ in range(_MOST_ROUNDS):
        before = dict(least)
        for accesses in regions.values():
            _fit_region(lanes, accesses, order, least)
        if least == before:
            break
    return {leaf: constant(value) for leaf, value in least.items()}


def _fit_region(lanes: Lanes, accesses: list[Access], order: Sequence[Atom], least: dict[Atom, int]) -> None:
    values: dict[Atom, Term] = {}
    while True:
        offsets = [algebra.substitute(each.offset, values) for each in accesses if each.offset]
        groups = [pair for each in offsets for pair in collected(each, order.__contains__).items() if pair[0]]
        if not groups:
            return
        factors, _ = min(groups, key=lambda pair: (len(pair[0]), -max(map(order.index, pair[0]))))
        step = math.gcd(*[factor for key, index in groups if key == factors for _, factor in index.parts])
        leaf = max(factors, key=order.index)
        least[leaf] = max(least.get(leaf, 1), -(-reach(lanes, accesses, values) // step))
        values[leaf] = constant(least[leaf])


def fitted_shape(
    lanes: Lanes, accesses: Sequence[Access], general: Sequence[Term], values: Mapping[Atom, Term]
) -> list[int]:
    """Of a contiguous tensor. `general` are its offsets from before any size was chosen, which show its axes."""
    length = reach(lanes, accesses, values)
    groups = (pair for offset in general for pair in indices_by_stride(offset).items())
    steps = {1, *(_stride(factors, index, values) for factors, index in groups if varies(index))}
    strides = sorted((each for each in steps if each == 1 or 1 < each < length), reverse=True)
    if any(outer % inner for outer, inner in pairwise(strides)):
        return [length]
    return [-(-length // strides[0]), *(outer // inner for outer, inner in pairwise(strides))]


def _stride(factors: Monomial, index: Term, values: Mapping[Atom, Term]) -> int:
    common = math.gcd(*[factor for _, factor in index.parts])
    return algebra.substitute(monomial_term(factors, common), values).value or 1
