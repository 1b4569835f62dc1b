"""Two different accesses through one parameter that meet on a cell in two programs, under a launch."""

from collections.abc import Container, Iterator
from itertools import combinations, islice

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Code, Finding, Note, Severity
from tile_analysis.model.terms import ONE, Kind
from tile_analysis.text.spans import Span
from tile_analysis.verify.collisions import GUESSED_TILE_SIZES, Witness, cell_name, collide, unlocked
from tile_analysis.verify.footprints import Footprint, footprint
from tile_analysis.verify.smt import Solve
from tile_analysis.verify.witnesses import given, spelt

_MOST_PAIRS = 32
_VERBS = {Effect.READ: "reads", Effect.WRITE: "writes", Effect.ATOMIC: "atomically updates"}


def find_pair_races(trace: Trace, solve: Solve, racing: Container[Span]) -> Iterator[Finding]:
    """The stores in `racing` collide with themselves, which has been said already."""
    reported: set[Span] = set()
    for (first, cells), (second, others) in islice(_pairs(trace, racing), _MOST_PAIRS):
        axes = [axis for axis in range(3) if cells.grid[axis] != ONE]
        if axes and reported.isdisjoint((first.span, second.span)):
            witness = collide(cells, others, axes, solve, shrink=True)
            if witness:
                reported.update((first.span, second.span))
                yield _finding(first, second, witness)


def _pairs(trace: Trace, racing: Container[Span]) -> Iterator[tuple[tuple[Access, Footprint], ...]]:
    accesses = [each for each in unlocked(trace) if each.span not in racing] if trace.specialization.grid else []
    changed = {each.region for each in accesses if each.effect is not Effect.READ}
    placed = [
        (each, cells)
        for each in accesses
        if each.region in changed
        and (cells := footprint(trace, each, GUESSED_TILE_SIZES[0]))
        and not any(term.mentions(Kind.OPAQUE, Kind.CONSTEXPR) for term in (*cells.indices, *cells.active, *cells.grid))
        and not cells.guessed
    ]
    for pair in combinations(placed, 2):
        (first, cells), (second, others) = pair
        effects = {first.effect, second.effect}
        if first.region != second.region or effects in ({Effect.READ}, {Effect.ATOMIC}):
            continue
        # An update in place races only if its store does.
        if Effect.ATOMIC in effects or (cells.offset, set(cells.active)) != (others.offset, set(others.active)):
            yield pair


def _finding(first: Access, second: Access, witness: Witness) -> Finding:
    one, other = map(spelt, witness.programs)
    message = (
        f"{given(witness.sizes)}program {one} {_VERBS[first.effect]} {cell_name(first, witness)} "
        f"while program {other} {_VERBS[second.effect]} it"
    )
    effects = {first.effect, second.effect}
    advice = "programs run in no order, and a barrier does not give them one: "
    if Effect.ATOMIC in effects:
        advice += "use the value that the atomic returns, or move the plain access to another launch"
    else:
        advice += "write to another tensor, or in another launch"
    code = Code.READ_WRITE_RACE if Effect.READ in effects else Code.STORE_RACE
    notes = (Note("the other access is at {place}", second.span),)
    return Finding(code, Severity.WARNING, first.span, message, help=advice, notes=notes, calls=first.calls)
