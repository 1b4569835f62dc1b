"""Integers read from tensors that the kernel does not write.

Such a value is a function of its address, so it gets a `cell` atom, which two programs can agree on. Nothing else
is known of it, except in a ragged batch. There the kernel takes `t[i + 1] - t[i]` for a length, and may look up
its own `i` in a schedule. A proof that relies on what these two tables are meant to hold says so.
"""

from collections.abc import Iterable

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model import algebra
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.terms import TRUE, Atom, Term, of_atom
from tile_analysis.verify.sharing import changed_regions


def following(cell: Atom) -> Term:
    return of_atom(Atom("cell", cell.name, (cell.args[0] + 1,)))


def offsets_assumption(name: str) -> str:
    return f"the offsets in `{name}` never decrease"


def schedule_assumption(name: str) -> str:
    return f"`{name}` gives each program that reads another row of it another piece of work, with no negative entry"


class Tables:
    def __init__(self, trace: Trace) -> None:
        changed = changed_regions(trace)
        self._steady = set() if None in changed else {each.region for each in trace.accesses} - changed
        self._read: dict[Atom, Term] = {}
        self.offsets: set[str] = set()
        self.schedules: set[str] = set()
        self._loads = [each for each in trace.accesses if each.effect is Effect.READ]

    def note_lengths(self, conditions: Iterable[Term]) -> None:
        for term in (
            each
            for condition in conditions
            if ":cell(" in condition.key
            for atom in condition.walk()
            for each in atom.args
        ):
            self._note_lengths(term)

    def entries(self, table: str) -> list[Access]:
        return [each for each in self._loads if each.region == table]

    def _note_lengths(self, term: Term) -> None:
        parts = dict(term.parts)
        for monomial, factor in term.parts:
            cell = monomial[0] if len(monomial) == 1 and monomial[0].op == "cell" else None
            if cell is not None and parts.get(following(cell).parts[0][0]) == -factor:
                self.offsets.add(cell.name)
                if (row := cell.args[0].atom) is not None and row.op == "cell":
                    self.schedules.add(row.name)

    def read(self, term: Term) -> Term:
        return algebra.map_atoms(term, self._atom) if ":data(" in term.key else term

    def _atom(self, atom: Atom) -> Term:
        if ":data(" not in atom:
            return of_atom(atom)
        if atom not in self._read:
            arguments, region = [self.read(each) for each in atom.args], atom.name.partition("#")[0]
            is_cell = atom.op == "data" and region in self._steady and arguments[1:2] == [TRUE]
            self._read[atom] = (
                of_atom(Atom("cell", region, (arguments[0],))) if is_cell else algebra.rebuild(atom, arguments)
            )
        return self._read[atom]

    def scheduled(self, terms: Iterable[Term]) -> list[Atom]:
        """The cells of schedules in these terms."""
        atoms = (atom for term in terms if self.schedules and ":cell(" in term.key for atom in term.walk())
        return list(dict.fromkeys(atom for atom in atoms if atom.op == "cell" and atom.name in self.schedules))
