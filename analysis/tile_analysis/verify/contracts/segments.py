"""Bounds that leave a segment of a ragged batch.

The first segment starts at row 0, and the last ends with the tensor. So no caller would keep to a condition that asks
for a row before a segment or after it. Each test here puts usual numbers into a bound, and looks at its sign.
"""

from collections.abc import Collection, Mapping

from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import PROGRAM_IDS, Cell
from tile_analysis.symbolic.operations import QUOTIENTS, REMAINDERS, Op
from tile_analysis.symbolic.terms import Atom, Term, constant, of_atom
from tile_analysis.verify.prove.index_tables import neighbour, outer_cells
from tile_analysis.verify.prove.polynomials import coefficient, common_factor, divided

_USUAL_SIZE = 128


def is_before_a_segment(low: Term, entries: Collection[Cell]) -> bool:
    """Whether a lower bound lies before `starts[i]`. The program reads `entries` for itself."""
    ends = {neighbour(cell, 1) for cell in entries if cell in low.atoms}.intersection(entries)
    if not ends:
        return False
    # The first program, on the first chunk of a long segment.
    first = _sample(low, dict.fromkeys(ends, _USUAL_SIZE**2), others=_USUAL_SIZE)
    return first is None or first < 0


def is_beyond_a_segment(top: Term, entries: Collection[Cell]) -> bool:
    """Whether an upper bound reaches row `starts[i + 1]`."""
    for end in entries:
        start = neighbour(end, -1)
        # With the segment's number in it, as in `start + i + t`, each segment has a row more.
        is_numbered = not set(end.address.atoms).isdisjoint(top.atoms)
        if end not in top.atoms or start not in entries or is_numbered or not _is_in_a_vector(end):
            continue
        steps = coefficient(top, end), coefficient(top, start)
        if steps[0] == -steps[1]:
            continue  # It counts the segment's rows, and is no row itself.
        if any(_reaches_the_end(top, row, start, end) for row in (steps[0], steps[0] + steps[1])):
            return True
    return False


def _reaches_the_end(top: Term, row: Term, start: Cell, end: Cell) -> bool:
    """Whether it is at least `end * row`."""
    rest = _in_last_column(top - row * of_atom(end), row)
    values = dict.fromkeys(row.leaves, _USUAL_SIZE) | {start: _USUAL_SIZE, end: 2 * _USUAL_SIZE}
    # The axes outside the rows, as in `head * total + start + t`, add nothing if their sizes are 0 or 1.
    samples = [_sample(rest, values, others) for others in (0, 1)]
    return all(sample is not None and sample >= 0 for sample in samples)


def is_a_shifted_segment(low: Term, top: Term) -> bool:
    """Whether the bounds are those of `start + t` for `t` up to a loaded length, moved by a row or more."""
    starts = list(dict.fromkeys(outer_cells(low)))
    if len(starts) != 1 or starts[0] not in low.atoms or not (top - low).mentions(Op.CELL):
        return False
    # An empty segment at the start of the tensor has no row, so its upper bound is negative.
    divisors = (quotient.args[1] for quotient in top.walk(QUOTIENTS))
    widths = dict.fromkeys(coefficient(low, starts[0]).leaves.union(*[own.leaves for own in divisors]), _USUAL_SIZE)
    first, last = (_sample(bound, widths, others=0) for bound in (low, top))
    if first is None or last is None:
        return False
    return first < 0 or (first > 0 and last >= 0)


def _is_in_a_vector(cell: Cell) -> bool:
    """Whether its table has no records. In one that has, the entry after a start may be a length."""
    position = cell.address - cell.address.offset
    if not position.parts:
        return False
    ((factors, number),) = common_factor([position]).parts
    return number == 1 and all(atom.varies for atom in factors)


def _in_last_column(term: Term, row: Term) -> Term:
    """The term with `heads - 1` for each `program % heads`, where `heads` is a factor of the width of a row."""

    def replace(atom: Atom) -> Term:
        is_column = atom.op & REMAINDERS and divided(row, atom.args[1]) is not None
        return atom.args[1] - 1 if is_column else of_atom(atom)

    return algebra.map_atoms(term, replace)


def _sample(term: Term, values: Mapping[Atom, int], others: int) -> int | None:
    """Its value in the first program. An entry that has no value is 0, and any other number is `others`."""

    def replace(atom: Atom) -> Term:
        if atom in values:
            return constant(values[atom])
        if isinstance(atom, Cell) or atom in PROGRAM_IDS:
            return constant(0)
        if not atom.args:
            return constant(others)
        return algebra.rebuild(atom, [algebra.map_atoms(argument, replace) for argument in atom.args])

    return algebra.map_atoms(term, replace).value
