"""Two programs that execute one store on one cell.

The search is for a witness, not for a proof: it asks for equal indices on every stride, and leaves alone what
depends on loaded data. A witness is replayed on the terms before it is reported.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model import algebra
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.algebra import substitute
from tile_analysis.model.findings import Code, Finding, Severity
from tile_analysis.model.terms import ONE, TRUE, ZERO, Atom, Kind, Term, constant, of_atom
from tile_analysis.model.values import PROGRAM_SOURCES
from tile_analysis.text.wording import listed
from tile_analysis.verify.digits import determined_axes
from tile_analysis.verify.footprints import PRIVATE, Footprint, footprint
from tile_analysis.verify.smt import Problem, Solve

# A tile size that no launch fixes must collide at each of these, so that the race does not hang on our choice.
_GUESSED_TILE_SIZES = (16, 2)
# The largest program id and the largest size of each search: any witness first, then one that is easy to read.
_SEARCH, _SMALLER = (64, 1 << 16), ((1, 4), (1, 64), (1, 512), (1, 1 << 16), (4, 1 << 16))
_LOCKS = ("atomic_cas", "atomic_poll", "atomic_xchg")


@dataclass(frozen=True)
class Witness:
    programs: tuple[tuple[int, ...], tuple[int, ...]]
    sizes: tuple[tuple[Term, int], ...]
    cell: Term
    same_lanes: bool


def find_store_races(trace: Trace, solve: Solve) -> Iterator[Finding]:
    found = set()
    for access in _unlocked_stores(trace):
        if (access.span, access.calls) not in found and (finding := _race(trace, access, solve)):
            found.add((access.span, access.calls))
            yield finding


def _unlocked_stores(trace: Trace) -> Iterator[Access]:
    for access in trace.accesses:
        spins = access.effect is not Effect.WRITE and any(loop.is_testing for loop in access.loops)
        if spins or access.op in _LOCKS:
            return  # What follows may be under a lock.
        if access.effect is Effect.WRITE and access.path.value != 0:
            yield access


def _race(trace: Trace, access: Access, solve: Solve) -> Finding | None:
    cells = footprint(trace, access, _GUESSED_TILE_SIZES[0])
    if cells is None:
        return None
    settled = determined_axes(cells) | cells.doubtful_axes
    axes = [axis for axis in range(3) if cells.grid[axis] != ONE and axis not in settled]
    if not axes or not _search(cells, axes, None, solve):
        return None
    others = [footprint(trace, access, size) for size in _GUESSED_TILE_SIZES[1:] if cells.guessed]
    if not all(each and _search(each, axes, None, solve) for each in others):
        return None
    # Programs that agree on the lane and on all that the value comes from write the same value.
    lanes = [of_atom(leaf) for leaf in sorted(cells.offset.leaves) if leaf.op == Kind.LANE]
    harmful = _search(cells, axes, None if cells.inputs is None else [*cells.inputs, *lanes], solve, shrink=True)
    witness = harmful or _search(cells, axes, None, solve, shrink=True)
    return _finding(access, cells, witness, is_harmless=harmful is None) if witness else None


def _second(atom: Atom) -> Atom:
    return Atom(atom.op, f"{atom.name}'")


def _search(
    cells: Footprint, axes: Sequence[int], unequal: Sequence[Term] | None, solve: Solve, shrink: bool = False
) -> Witness | None:
    """Two programs on one cell that differ on one of `axes`, and on one of the terms in `unequal` if given."""
    programs = [Atom(Kind.PROGRAM, str(axis)) for axis in range(3)]
    own = [
        *cells.active,
        *(algebra.less(of_atom(program), extent) for program, extent in zip(programs, cells.grid, strict=True)),
    ]
    private = sorted(
        {leaf for term in (*own, *cells.indices) for leaf in term.leaves if leaf.op in PRIVATE} | {*programs}
    )
    renaming = {leaf: of_atom(_second(leaf)) for leaf in private}
    conditions = [*own, *(substitute(each, renaming) for each in own)]
    conditions += [algebra.equal(index, substitute(index, renaming)) for index in cells.indices]
    conditions.append(
        algebra.disjunction(*[algebra.less(of_atom(programs[axis]), renaming[programs[axis]]) for axis in axes])
    )
    conditions += [algebra.equal(of_atom(programs[axis]), renaming[programs[axis]]) for axis in cells.doubtful_axes]
    if unequal is not None:
        same = algebra.conjunction(*[algebra.equal(each, substitute(each, renaming)) for each in unequal])
        conditions.append(algebra.negation(same))
    conditions += _relevant(cells.assumed, conditions)
    conditions += [algebra.at_most(ZERO, each) for leaf in private for each in (of_atom(leaf), renaming[leaf])]
    model = _model(conditions, _SEARCH, solve)
    if model is not None and shrink:
        model = next(filter(None, (_model(conditions, bounds, solve) for bounds in _SMALLER)), model)
    if model is None:
        return None
    first, second = (tuple(model[pick(program)] for program in programs) for pick in (lambda atom: atom, _second))
    shown = {
        leaf
        for each in (*own, *cells.indices)
        for leaf in each.leaves
        if leaf.op in (Kind.SIZE, Kind.INPUT, Kind.PARAMETER, Kind.CONSTEXPR)
    }
    sizes = [(of_atom(leaf), model[leaf]) for leaf in sorted(shown) if leaf in model]
    sizes += [(of_atom(leaf), _GUESSED_TILE_SIZES[0]) for leaf in cells.guessed if leaf.op == Kind.CONSTEXPR]
    cell = substitute(
        cells.offset, dict.fromkeys(private, ZERO) | {atom: constant(value) for atom, value in model.items()}
    )
    same_lanes = all(
        model[leaf] == model[_second(leaf)]
        for leaf in private
        if leaf in cells.offset.leaves and leaf.op != Kind.PROGRAM and leaf in model
    )
    return Witness((first, second), tuple(sizes), cell, same_lanes)


def _relevant(assumed: Sequence[Term], conditions: Sequence[Term]) -> list[Term]:
    """The assumptions that bear on the conditions, directly or through each other."""
    leaves = {leaf for each in conditions for leaf in each.leaves}
    chosen = [each for each in assumed if each.value == 0]
    while more := [each for each in assumed if each not in chosen and not leaves.isdisjoint(each.leaves)]:
        chosen += more
        leaves.update(*[each.leaves for each in more])
    return chosen


def _model(conditions: list[Term], bounds: tuple[int, int], solve: Solve) -> Mapping[Atom, int] | None:
    """Values that satisfy every condition, as checked by our own arithmetic and not only the solver's."""
    if any(each.value == 0 for each in conditions):
        return None
    ranges = []
    for leaf in sorted({leaf for each in conditions for leaf in each.leaves}):
        if leaf.op == Kind.PROGRAM:
            ranges.append(algebra.at_most(of_atom(leaf), constant(bounds[0])))
        elif leaf.op in (Kind.OPAQUE, Kind.STRIDE):
            ranges.append(algebra.at_most(ZERO, of_atom(leaf)))
        elif leaf.op == Kind.TEXT:
            ranges.append(algebra.equal(of_atom(leaf), constant(-2 - len(ranges))))
        elif leaf.op in (Kind.SIZE, Kind.INPUT, Kind.PARAMETER, Kind.CONSTEXPR, Kind.GRID):
            least = ZERO if _is_tested_for_zero(leaf, conditions) else ONE
            ranges += [algebra.at_most(least, of_atom(leaf)), algebra.at_most(of_atom(leaf), constant(bounds[1]))]
    model = Problem([*conditions, *ranges]).solve(solve)
    values = {atom: constant(value) for atom, value in (model or {}).items()}
    return (
        model
        if model is not None and all(algebra.truth(substitute(each, values)) == TRUE for each in conditions)
        else None
    )


def _is_tested_for_zero(leaf: Atom, conditions: list[Term]) -> bool:
    """A flag may be off. A size of zero, though, is no input that anyone means."""
    return leaf.op != Kind.SIZE and algebra.equal(of_atom(leaf)) in conditions


def _finding(access: Access, cells: Footprint, witness: Witness, is_harmless: bool) -> Finding:
    first, second = witness.programs
    given = f"with {', '.join(f'{name}={value}' for name, value in witness.sizes)}, " if witness.sizes else ""
    is_nameable = not witness.cell.mentions(Kind.OPAQUE)
    where = f"{access.region}[{witness.cell}]" if is_nameable else f"one cell of {access.region}"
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
    message = f"{given}programs {_spelt(first)} and {_spelt(second)} both write {where}: {cause}"
    severity = Severity.HINT if is_harmless else Severity.WARNING
    return Finding(Code.STORE_RACE, severity, access.span, message, help=advice, calls=access.calls)


def _spelt(program: tuple[int, ...]) -> str:
    return f"({','.join(map(str, program))})"
