"""Heads in groups: a kernel that computes `query_heads // key_heads` expects that to be more than 1.

No condition on a size may then ask for a key head for each query head, which is what a wrong head index would need.
"""

from typing import NamedTuple

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import Dim, Numel, owner
from tile_analysis.symbolic.operations import QUOTIENTS
from tile_analysis.symbolic.terms import Atom, Term, constant, of_atom
from tile_analysis.text.memos import once_per_object
from tile_analysis.verify.contracts.naming import passed_terms
from tile_analysis.verify.prove.assumptions import exact_quotient_leaf
from tile_analysis.verify.trace_terms import terms_of


class Grouping(NamedTuple):
    """The quotient of the sizes that two inputs have on one axis."""

    query_heads: Dim
    key_heads: Dim
    quotients: frozenset[Atom]  # As it is written, and as it stands where the groups are known to be whole.

    def in_groups_of(self, members: int, term: Term) -> Term:
        """The term, where so many query heads share a key head."""
        values: dict[Atom, Term] = {atom: constant(members) for atom in self.quotients if not atom.args}
        return algebra.substitute(term, values | {self.query_heads: of_atom(self.key_heads) * members})

    def is_by_key_head(self, address: Term, index: Term, extent: Term, size: Term) -> bool:
        """Whether an index in an address goes through key heads, and not through all the members of each group too."""
        if not self.quotients.isdisjoint(size.atoms):
            return False
        is_in_keys = any(owner(leaf) == self.key_heads.tensor for leaf in size.leaves)
        if is_in_keys and self._finds_its_group(address):
            return True
        if len(extent.parts) == 1 and not self.quotients.isdisjoint(index.atoms):
            return False  # It may be `group * members + member`.
        counts_heads = self.key_heads in size.leaves or isinstance(size.atom, Numel)
        return (is_in_keys and counts_heads) or self._finds_its_group(index)

    def _finds_its_group(self, term: Term) -> bool:
        """Whether it has `head // members`."""
        return any(atom.varies and atom.args[1].atom in self.quotients for atom in term.walk(QUOTIENTS))


@once_per_object
def groupings(trace: Trace) -> list[Grouping]:
    """Those that the launch passes, or that the kernel works out."""
    terms = (*passed_terms(trace.specialization).values(), *terms_of(trace))
    found = []
    for quotient in dict.fromkeys(atom for term in terms for atom in term.walk(QUOTIENTS)):
        many, few = (argument.atom for argument in quotient.args)
        if isinstance(many, Dim) and isinstance(few, Dim) and many.axis == few.axis:
            found.append(Grouping(many, few, frozenset([quotient, exact_quotient_leaf(many, of_atom(few))])))
    return found
