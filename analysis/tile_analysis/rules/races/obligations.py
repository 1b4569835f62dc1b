"""What must be shown of each pair of accesses, for a kernel to have no race."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Finding
from tile_analysis.rules.races import MISSING_BARRIER, READ_WRITE_RACE, STORE_RACE
from tile_analysis.rules.races.between_lanes import is_reduced_into, race_within_program
from tile_analysis.rules.races.between_programs import race_between_programs
from tile_analysis.rules.races.between_threads import hazard_of, race_between_threads
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.ordering import Exposure, exposures_in
from tile_analysis.verify.prove.footprints import Scene
from tile_analysis.verify.prove.race_freedom import keep_their_position, stay_in_one_program
from tile_analysis.verify.solver import Solver
from tile_analysis.verify.thread_layouts import may_have_copies_in_use, obstacle_in_threads

Pair = tuple[Access, Access]  # In source order.


@dataclass(frozen=True, kw_only=True)
class Obligation:
    """One thing to show about two accesses, with the ways to prove it and to find a witness against it."""

    code: str  # That of the finding, if it fails.
    accesses: Pair
    prove: Callable[[Scene, Solver | None], bool]  # With no solver, by algebra alone.
    refute: Callable[[Solver], Finding | None]
    is_between_programs: bool = False
    may_have_witness: bool | None = None  # None if it can have one whenever both accesses can be searched.
    obstacle: str = ""  # What stands in the way of a proof, where that is not the indices.


def obligations(inquiry: Inquiry, pairs: Sequence[Pair]) -> Iterator[Obligation]:
    """Those between programs, then those between the lanes of one program, then those between its threads."""
    for pair in pairs:
        yield _between_programs(inquiry, pair)
    unordered: list[tuple[Pair, Exposure]] = []
    for pair in pairs:
        for exposure in exposures_in(inquiry.trace, *pair):
            is_reduced = is_reduced_into(inquiry.trace, exposure)
            if is_reduced and exposure.later.shape == () and not may_have_copies_in_use(inquiry.flow, exposure.earlier):
                continue  # The scalar is stored only once every lane has been read.
            unordered.append((pair, exposure))
            if exposure.leak is None:
                yield _between_lanes(inquiry, pair, exposure, is_reduced)
    for pair, exposure in unordered:
        if obligation := _between_threads(inquiry, pair, exposure):
            yield obligation


def _between_programs(inquiry: Inquiry, pair: Pair) -> Obligation:
    """That no two programs meet."""
    return Obligation(
        code=READ_WRITE_RACE if any(access.effect is Effect.READ for access in pair) else STORE_RACE,
        accesses=pair,
        prove=lambda scene, solver: stay_in_one_program(scene, *pair, solver),
        refute=partial(race_between_programs, inquiry, *pair),
        is_between_programs=True,
    )


def _between_lanes(inquiry: Inquiry, pair: Pair, exposure: Exposure, is_reduced: bool) -> Obligation:
    """That in one program they meet only at the same position."""
    # The model does not say whether an atomic is complete before a later plain read.
    has_store = any(access.effect is Effect.WRITE for access in pair)
    searched = exposure._replace(is_certain=exposure.is_certain and has_store and not is_reduced)
    is_one_store = exposure.earlier is exposure.later and exposure.loop is None
    return Obligation(
        code=STORE_RACE if is_one_store else MISSING_BARRIER,
        accesses=pair,
        prove=lambda scene, solver: keep_their_position(scene, exposure, solver),
        refute=partial(race_within_program, inquiry, searched),
    )


def _between_threads(inquiry: Inquiry, pair: Pair, exposure: Exposure) -> Obligation | None:
    """What is left to show if one tile position may be several threads, or if barriers do not help."""
    obstacle = obstacle_in_threads(inquiry.flow, exposure, inquiry.trace.barriers)
    if obstacle is None and exposure.leak is None:
        return None
    hazard = hazard_of(inquiry.flow, exposure)
    return Obligation(
        code=MISSING_BARRIER,
        accesses=pair,
        prove=lambda scene, solver: keep_their_position(scene, exposure, solver, may_meet=obstacle is None),
        refute=partial(race_between_threads, inquiry, exposure, hazard),
        may_have_witness=hazard is not None,
        obstacle=exposure.leak or obstacle or "",
    )
