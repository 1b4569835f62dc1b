"""Two programs on one cell.

The search is for a witness, not for a proof: it asks for equal indices on every stride, and leaves alone what
depends on loaded data. A witness is replayed on the terms before it is reported.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model import algebra
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.algebra import substitute
from tile_analysis.model.terms import ZERO, Atom, Kind, Term, constant, of_atom
from tile_analysis.model.values import PROGRAM_SOURCES
from tile_analysis.verify.footprints import PRIVATE, Footprint, indices_by_stride
from tile_analysis.verify.smt import Solve
from tile_analysis.verify.witnesses import find_model, relevant

# A tile size that no launch fixes must collide at each of these, so that the race does not hang on our choice.
GUESSED_TILE_SIZES = (16, 2)
_LOCKS = ("atomic_cas", "atomic_poll", "atomic_xchg")


@dataclass(frozen=True)
class Witness:
    programs: tuple[tuple[int, ...], tuple[int, ...]]
    sizes: tuple[tuple[Term, int], ...]
    cell: Term
    same_lanes: bool


def unlocked(trace: Trace) -> Iterator[Access]:
    for access in trace.accesses:
        spins = access.effect is not Effect.WRITE and any(loop.is_testing for loop in access.loops)
        if spins or access.op in _LOCKS:
            return  # What follows may be under a lock.
        if access.path.value != 0:
            yield access


def cell_name(access: Access, witness: Witness) -> str:
    return f"one cell of {access.region}" if witness.cell.mentions(Kind.OPAQUE) else f"{access.region}[{witness.cell}]"


def _second(atom: Atom) -> Atom:
    return Atom(atom.op, f"{atom.name}'")


def collide(
    cells: Footprint,
    others: Footprint,
    axes: Sequence[int],
    solve: Solve,
    unequal: Sequence[Term] | None = None,
    shrink: bool = False,
) -> Witness | None:
    """A program in each footprint, on one cell. They differ on one of `axes`, and on one of `unequal` if given."""
    programs = PROGRAM_SOURCES
    own, theirs = ([*each.active, *each.in_grid] for each in (cells, others))
    terms = (*own, *theirs, *cells.indices, *others.indices)
    private = sorted({leaf for term in terms for leaf in term.leaves if leaf.op in PRIVATE} | {*programs})
    renaming = {leaf: of_atom(_second(leaf)) for leaf in private}
    conditions = [*own, *(substitute(each, renaming) for each in theirs)]
    here, there = indices_by_stride(cells.offset), indices_by_stride(others.offset)
    shared = [
        leaf.op
        for leaf in {leaf for term in (*terms, cells.offset, others.offset) for leaf in term.leaves} - {*private}
    ]
    if others is not cells and shared == [Kind.SIZE]:
        # With one size there is no relation between sizes to miss, so whole addresses may be compared.
        here, there = {(): cells.offset}, {(): others.offset}
    conditions += [
        algebra.equal(here.get(stride, ZERO), substitute(there.get(stride, ZERO), renaming)) for stride in here | there
    ]
    pairs = [(of_atom(programs[axis]), renaming[programs[axis]]) for axis in axes]
    if others is not cells:
        pairs += [(second, first) for first, second in pairs]
    conditions.append(algebra.disjunction(*[algebra.less(*pair) for pair in pairs]))
    doubtful = cells.doubtful_axes | others.doubtful_axes
    conditions += [algebra.equal(of_atom(programs[axis]), renaming[programs[axis]]) for axis in doubtful]
    if unequal is not None:
        same = algebra.conjunction(*[algebra.equal(each, substitute(each, renaming)) for each in unequal])
        conditions.append(algebra.negation(same))
    conditions += relevant(cells.assumed, conditions)
    conditions += [algebra.at_most(ZERO, each) for leaf in private for each in (of_atom(leaf), renaming[leaf])]
    model = find_model(conditions, solve, shrink)
    if model is None:
        return None
    first, second = (tuple(model[pick(program)] for program in programs) for pick in (lambda atom: atom, _second))
    shown = {
        leaf
        for each in terms
        for leaf in each.leaves
        if leaf.op in (Kind.SIZE, Kind.INPUT, Kind.PARAMETER, Kind.CONSTEXPR)
    }
    sizes = [(of_atom(leaf), model[leaf]) for leaf in sorted(shown) if leaf in model]
    sizes += [(of_atom(leaf), GUESSED_TILE_SIZES[0]) for leaf in cells.guessed if leaf.op == Kind.CONSTEXPR]
    cell = substitute(
        cells.offset, dict.fromkeys(private, ZERO) | {atom: constant(value) for atom, value in model.items()}
    )
    same_lanes = all(
        model[leaf] == model[_second(leaf)]
        for leaf in private
        if leaf in cells.offset.leaves and leaf.op != Kind.PROGRAM and leaf in model
    )
    return Witness((first, second), tuple(sizes), cell, same_lanes)
