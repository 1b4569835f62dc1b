"""A quick argument that spares the solver most stores: equal indices mean equal digits, and so equal programs."""

from tile_analysis.model.facts import Facts
from tile_analysis.model.terms import Atom, Kind, Term, of_atom
from tile_analysis.verify.footprints import Footprint

_QUOTIENTS = {"div": "mod", "floordiv": "floormod"}


def determined_axes(footprint: Footprint) -> set[int]:
    """The grid axes on which two programs must agree to have the same indices."""
    facts = Facts.of(footprint.active)
    known: set[Atom] = set()
    equal = list(footprint.indices)
    while True:
        before = len(known)
        for term in equal:
            known.update(_digits(term, known, facts))
        # A quotient and its remainder give the dividend back.
        equal += [
            atom.args[0]
            for atom in known
            if atom.op in _QUOTIENTS and Atom(_QUOTIENTS[atom.op], "", atom.args) in known
        ]
        if len(known) == before:
            return {int(atom.name) for atom in known if atom.op == Kind.PROGRAM}


def _digits(term: Term, known: set[Atom], facts: Facts) -> list[Atom]:
    """The atoms of a sum in which each coefficient outweighs all that the smaller ones can add up to."""
    parts = [(abs(factor), monomial) for monomial, factor in term.parts if not known.issuperset(monomial)]
    if any(len(monomial) != 1 for _, monomial in parts):
        return []
    reach = 0.0
    for factor, (atom,) in sorted(parts):
        if not factor > reach:
            return []
        low, high = facts.interval(of_atom(atom))
        reach += factor * (high - low)
    return [monomial[0] for _, monomial in parts]
