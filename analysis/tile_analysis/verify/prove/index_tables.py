"""Integers read from tensors that the kernel does not write.

Such a value is a function of its address, so it gets a `Cell` atom, which two programs can agree on. Nothing else
is known of it, except in a ragged batch. There the kernel takes `t[i + 1] - t[i]` for a length, and a proof may
rely on those offsets being in order, if it says so.
"""

from collections.abc import Collection, Iterator

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import Cell, Load
from tile_analysis.symbolic.operations import Op
from tile_analysis.symbolic.terms import TRUE, Atom, Term, constant, of_atom
from tile_analysis.verify.aliasing import changed_regions


def neighbour(cell: Cell, distance: int) -> Cell:
    """The cell of the same table that is so many elements further on."""
    return atoms.cell(cell.region, cell.address + distance)


def outer_cells(term: Term) -> Iterator[Cell]:
    """The entries in a term, but for those that only address other entries."""
    for atom in dict.fromkeys(term.atoms):
        if isinstance(atom, Cell):
            yield atom
        elif atom.mentions(Op.CELL):
            for argument in atom.args:
                yield from outer_cells(argument)


class Tables:
    """Turns the unmasked loads from a trace's unchanging regions into cells."""

    def __init__(self, trace: Trace) -> None:
        changed = changed_regions(trace)
        self._steady = set() if None in changed else {access.region for access in trace.accesses} - changed
        self._read: dict[Atom, Term] = {}

    def read(self, term: Term) -> Term:
        """The term with a `Cell` for each such load in it."""
        return algebra.map_atoms(term, self._atom) if term.mentions(Op.DATA) else term

    def _atom(self, atom: Atom) -> Term:
        if not atom.mentions(Op.DATA):
            return of_atom(atom)
        if atom not in self._read:
            arguments = [self.read(argument) for argument in atom.args]
            if isinstance(atom, Load) and atom.region in self._steady and arguments[1] == TRUE:
                self._read[atom] = of_atom(atoms.cell(atom.region, arguments[0]))
            else:
                self._read[atom] = algebra.rebuild(atom, arguments)
        return self._read[atom]

    def read_where(self, term: Term, conditions: Collection[Term]) -> Term:
        """The term with a `Cell` for each masked load too, if these conditions keep to lanes that it reads.

        Where they do not, a load with an `other` becomes a choice between the two.
        """

        def replace(atom: Atom) -> Term:
            if not atom.mentions(Op.DATA):
                return of_atom(atom)
            is_steady = isinstance(atom, Load) and atom.region in self._steady
            is_read = is_steady and all(member in conditions for member in algebra.operands(atom.args[1]))
            arguments = [self.read_where(argument, conditions) for argument in atom.args]
            if isinstance(atom, Load) and is_read:
                return of_atom(atoms.cell(atom.region, arguments[0]))
            if isinstance(atom, Load) and is_steady and atom.padding is not None:
                entry = of_atom(atoms.cell(atom.region, arguments[0]))
                return algebra.select(arguments[1], entry, constant(atom.padding))
            return algebra.rebuild(atom, arguments)

        return algebra.map_atoms(term, replace) if term.mentions(Op.DATA) else term
