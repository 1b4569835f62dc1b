"""What a launch needs of a size that it divides into tiles: that none is left over, and that there is one at all."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access
from tile_analysis.model.needs import Need, Topic, status_of
from tile_analysis.model.storages import Maker
from tile_analysis.model.values import Symbolic, Tensor
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import PROGRAM_IDS, lane_leaf
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import QUOTIENTS, REMAINDERS, Kind, Op
from tile_analysis.symbolic.terms import ONE, ZERO, Atom, Term, constant, of_atom
from tile_analysis.text.memos import once_per_object
from tile_analysis.verify.aliasing import layout_of, reached
from tile_analysis.verify.edges import address_edges, lanes_of, on_last_axis, step_of
from tile_analysis.verify.prove.assumptions import divisibility, few_values, fixed_divisors
from tile_analysis.verify.prove.polynomials import coefficient


class _Count(NamedTuple):
    """A number of programs or passes: `size // step`, or `cdiv(size, step)`."""

    size: Term
    step: Term
    rounds_up: bool


@once_per_object
def divisibility_needs(trace: Trace) -> list[Need]:
    facts = Facts.of(trace.specialization.conditions)
    return [*_whole_tiles(trace, facts), *_some_tile(trace, facts)]


def _whole_tiles(trace: Trace, facts: Facts) -> Iterator[Need]:
    """For a tile with no mask that steps through a caller's tensor. Where we can show a stray lane, that says more."""
    accesses = reached(trace)
    edges = {edge for access in accesses for edge, _ in address_edges(access)}
    for access in accesses:
        layout = layout_of(trace, access.region)
        if layout is None or layout.storage.maker is Maker.TORCH or access.offset is None:
            continue
        for lane, count in _unmasked_counts(trace, access):
            if (
                count.size.value is not None
                or not count.size.mentions(Kind.SIZE | Kind.INPUT if count.rounds_up else Kind.SIZE)
                or count.size.mentions(Op.NEXT_POWER_OF_2 | Op.SELECT)
            ):
                continue
            offset = on_last_axis(access.offset, lane)
            is_own_size = not count.size.leaves.isdisjoint((layout.likely or layout).elements.leaves)
            is_own_size &= not count.step.mentions(Kind.INPUT)  # No witness picks a tile that the caller gives.
            if count.rounds_up and (
                is_own_size
                or any(
                    step_of(offset, edge.position, lane_leaf(0))
                    for edge in edges
                    if edge.position.mentions(Kind.PROGRAM | Kind.PASS)
                )
            ):
                continue
            if _allows_for_rest(access, count, accesses):
                continue
            verdict = _divides(facts.assume(access.guard), count)
            consequence = "the last tile has lanes outside the tensor" if count.rounds_up else "the rest is left out"
            consequence *= not access.guard.mentions(Kind.OPAQUE | Kind.INPUT)
            terms = (algebra.equal(algebra.floormod(count.size, count.step)),)
            yield Need(
                Topic.TILE, "{}", terms, span=access.span, status=status_of(verdict or None), consequence=consequence
            )


def _allows_for_rest(access: Access, count: _Count, accesses: Sequence[Access]) -> bool:
    """Whether the tensor has a whole tile for a partial count, or a masked access takes what whole tiles leave."""
    dividend = count.size + count.step - 1 if count.rounds_up else count.size

    def has_count(*terms: Term | None) -> bool:
        divisions = (atom for term in terms if term is not None for atom in term.walk(QUOTIENTS | REMAINDERS))
        return any(atom.args == (dividend, count.step) for atom in divisions)

    if count.rounds_up:
        return has_count(access.offset)
    tails = (other for other in accesses if other.region == access.region and other.mask != access.mask)
    return any(has_count(tail.offset, tail.mask) for tail in tails)


def _unmasked_counts(trace: Trace, access: Access) -> Iterator[tuple[Atom, _Count]]:
    """Each lane with no mask that a program id or a pass moves on by whole tiles, with how many of those there are."""
    offset, guarded = access.offset, access.mask.leaves | access.full_path.leaves
    assert offset is not None
    counts = dict(zip(PROGRAM_IDS, map(_as_count, trace.specialization.grid or ()), strict=False))
    counts |= {loop.passes: _count_of_passes(loop.passes, loop.running) for loop in access.loops}
    for lane, tile in lanes_of(access.shape):
        step = coefficient(offset, lane) * tile
        for variable, count in counts.items() if lane not in guarded and step != ZERO and tile != ONE else ():
            # A tile of `D` for each 4 tokens is a row of a table of chunks, and no part of the tokens' axis.
            if count is None or (count.step.value is None) != (tile.value is None):
                continue
            if variable not in guarded and coefficient(offset, variable) == step:
                yield lane, count


def _as_count(term: Term) -> _Count | None:
    if term.atom is None or not term.atom.op & QUOTIENTS:
        return None
    dividend, step = term.atom.args
    if len(dividend.parts) == 1:
        return _Count(dividend, step, rounds_up=False)
    size = dividend - step + 1
    return _Count(size, step, rounds_up=True) if len(size.parts) == 1 else None


def _count_of_passes(passes: Atom, running: Term) -> _Count | None:
    """From `passes < count`, or from `passes * step < size`."""
    if running.atom is None or running.atom.op is not Op.LE:
        return None
    gap = running.atom.args[0]
    step = coefficient(gap, passes)
    size = step * of_atom(passes) - gap + 1
    if size.varies:
        return None
    if step == ONE:
        return _as_count(size)
    return _Count(size, step, rounds_up=True) if len(size.parts) == 1 else None


def _divides(facts: Facts, count: _Count) -> bool | None:
    size, step = facts.simplify(count.size), facts.simplify(count.step)
    if facts.decide(algebra.equal(algebra.floormod(size, step))):
        return True
    known = [pair[1] for condition in facts.conditions if (pair := divisibility(condition)) and pair[0] in size.atoms]
    known += [
        remainder.args[1]
        for condition in facts.conditions
        for remainder in condition.walk(REMAINDERS)
        if facts.simplify(remainder.args[0]) == size and condition == algebra.equal(of_atom(remainder))
    ]
    multiples = [*known, *map(constant, few_values(facts, size) or ())]
    return bool(multiples) and all(algebra.floormod(multiple, step) == ZERO for multiple in multiples)


def _some_tile(trace: Trace, facts: Facts) -> Iterator[Need]:
    """For host code that divides by a count of tiles, which is 0 for an empty input, or by `16 // groups`."""
    launch = trace.specialization
    passed = [value.term for _, value in launch.arguments if isinstance(value, Tensor | Symbolic) and value.term]
    for divisor in dict.fromkeys(fixed_divisors((*(launch.grid or ()), *passed))):
        count = _as_count(divisor)
        if count and not count.rounds_up and count.size.value and count.step.mentions(Kind.SIZE):
            verdict = facts.decide(algebra.at_most(count.step, count.size))
            terms, consequence = (count.step, count.size), "the quotient is 0, and the wrapper divides by it"
            yield Need(Topic.TILE, "{} <= {}", terms, status=status_of(verdict or None), consequence=consequence)
        if (
            count
            and count.rounds_up
            and not count.step.mentions(Kind.SIZE)
            and count.size.atom
            and count.size.atom.op is Kind.SIZE
        ):
            is_ensured = facts.decide(algebra.truth(count.size)) or facts.decide(algebra.truth(divisor))
            consequence = "the wrapper divides by a count of 0 tiles"
            yield Need(
                Topic.TILE, "{} > 0", (count.size,), status=status_of(is_ensured or None), consequence=consequence
            )
