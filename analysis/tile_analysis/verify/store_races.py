"""Two programs that execute one store on one cell."""

from collections.abc import Iterator

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Code, Finding, Severity
from tile_analysis.model.terms import ONE, Kind, of_atom
from tile_analysis.model.values import PROGRAM_SOURCES
from tile_analysis.text.wording import listed
from tile_analysis.verify.collisions import GUESSED_TILE_SIZES, Witness, cell_name, collide, unlocked
from tile_analysis.verify.digits import determined_axes
from tile_analysis.verify.footprints import Footprint, footprint
from tile_analysis.verify.smt import Solve
from tile_analysis.verify.witnesses import given, spelt


def find_store_races(trace: Trace, solve: Solve) -> Iterator[Finding]:
    found = set()
    for access in (each for each in unlocked(trace) if each.effect is Effect.WRITE):
        if (access.span, access.calls) not in found and (finding := _race(trace, access, solve)):
            found.add((access.span, access.calls))
            yield finding


def _race(trace: Trace, access: Access, solve: Solve) -> Finding | None:
    cells = footprint(trace, access, GUESSED_TILE_SIZES[0])
    if cells is None:
        return None
    settled = determined_axes(cells) | cells.doubtful_axes
    axes = [axis for axis in range(3) if cells.grid[axis] != ONE and axis not in settled]
    if not axes or not collide(cells, cells, axes, solve):
        return None
    others = [footprint(trace, access, size) for size in GUESSED_TILE_SIZES[1:] if cells.guessed]
    if not all(each and collide(each, each, axes, solve) for each in others):
        return None
    # Programs that agree on the lane and on all that the value comes from write the same value.
    lanes = [of_atom(leaf) for leaf in sorted(cells.offset.leaves) if leaf.op == Kind.LANE]
    harmful = collide(cells, cells, axes, solve, None if cells.inputs is None else [*cells.inputs, *lanes], shrink=True)
    witness = harmful or collide(cells, cells, axes, solve, shrink=True)
    return _finding(access, cells, witness, is_harmless=harmful is None) if witness else None


def _finding(access: Access, cells: Footprint, witness: Witness, is_harmless: bool) -> Finding:
    first, second = witness.programs
    where = cell_name(access, witness)
    apart = [axis for axis in range(3) if first[axis] != second[axis]]
    ignored = [f"tl.program_id({axis})" for axis in apart if PROGRAM_SOURCES[axis] not in cells.offset.leaves]
    advice = "make the address differ between them, or combine the values with tl.atomic_add"
    if len(ignored) == len(apart):
        cause = f"the address ignores {listed(ignored)}"
    elif witness.same_lanes and any(atom.args for index in cells.indices for atom in index.atoms()):
        cause = "the address uses only part of the program id"
    else:
        cause = "their tiles overlap"
        advice = "step by the whole tile from one program to the next, or mask off the lanes that belong to a neighbour"
    if is_harmless:
        advice = "they write the same value, so one of them is enough"
    message = f"{given(witness.sizes)}programs {spelt(first)} and {spelt(second)} both write {where}: {cause}"
    severity = Severity.HINT if is_harmless else Severity.WARNING
    return Finding(Code.STORE_RACE, severity, access.span, message, help=advice, calls=access.calls)
