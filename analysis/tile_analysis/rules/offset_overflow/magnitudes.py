"""Which parts of an address get large first.

Each tensor is pictured with 2^32 elements, spread evenly over its axes, and each term is evaluated at its far corner.
`batch * x.stride(0)` then reaches 2^32, and `head * x.stride(2)` does not come near. Nothing is proved by this: it
only ranks the products that no proof keeps small.
"""

from collections import defaultdict
from functools import cached_property
from math import prod

from tile_analysis.kernel.interpreter import Trace
from tile_analysis.symbolic.atoms import PROGRAM_IDS, Coordinate, Dim, Numel, Stride, TensorProperty
from tile_analysis.symbolic.names import Name
from tile_analysis.symbolic.operations import QUOTIENTS, REMAINDERS, Kind, Op
from tile_analysis.symbolic.terms import Atom, Monomial, Term, of_atom
from tile_analysis.verify.prove.polynomials import coefficient
from tile_analysis.verify.trace_terms import terms_of

WHOLE = 2.0**32
_SIZE, _PROGRAMS, _LOADED, _LANES = 2.0**10, 2.0**16, 2.0**20, 2.0**6  # Where nothing says more.


class Magnitudes:
    """Typical values for the terms of one trace."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._running = {loop.passes: loop.running for access in trace.accesses for loop in access.loops}
        self._known: dict[Atom, float] = {}

    def of(self, term: Term) -> float:
        return max((self.of_part(monomial, factor) for monomial, factor in term.parts if factor > 0), default=1.0)

    def of_part(self, monomial: Monomial, factor: int) -> float:
        return min(WHOLE, prod(map(self._of_atom, monomial), start=float(min(abs(factor), WHOLE))))

    def _of_atom(self, atom: Atom) -> float:
        if atom not in self._known:
            self._known[atom] = _SIZE  # In case working it out comes back to it.
            self._known[atom] = max(self._of_op(atom) if atom.args else self._of_leaf(atom), 1.0)
        return self._known[atom]

    def _of_op(self, atom: Atom) -> float:
        if atom.op in (Op.DATA, Op.CELL):
            return _LOADED
        if atom.is_condition:
            return 1.0
        values = [self.of(argument) for argument in atom.args[-2:]]
        if atom.op & QUOTIENTS and self._trace.specialization.grid is None and atom.args[0].atom in PROGRAM_IDS:
            return values[0]  # With no launch all strides look alike, but the outermost index has the largest.
        if atom.op & QUOTIENTS:
            return values[0] / values[1]
        return min(values) if atom.op & (REMAINDERS | Op.MIN | Op.BITAND) else max(values)

    def _of_leaf(self, leaf: Atom) -> float:
        grid = self._trace.specialization.grid
        if isinstance(leaf, Coordinate) and leaf.op is not Kind.LANE:
            return self.of(grid[leaf.axis]) if grid and not _is_bare_unknown(grid[leaf.axis]) else _PROGRAMS
        if leaf.op is Kind.LANE:
            return _LANES
        if leaf.op is Kind.PASS:
            return self._of_passes(leaf)
        if isinstance(leaf, Numel):
            return WHOLE
        if isinstance(leaf, Dim | Stride):
            rank = max([self._ranks[leaf.tensor], *self._ranks_with(leaf)])
            axes = 1 if isinstance(leaf, Dim) else rank - 1 - leaf.axis % rank
            return float(WHOLE ** (axes / rank))
        return _SIZE

    def _ranks_with(self, size: Atom) -> list[int]:
        """Those of the tensors that have this size. The length of a bias is also the width of a matrix."""
        return [
            len(layout.sizes)
            for layout in self._trace.specialization.layouts
            if layout.sizes and of_atom(size) in layout.sizes
        ]

    def _of_passes(self, passes: Atom) -> float:
        """From a loop's condition, `start + step * passes < end`."""
        test = self._running.get(passes)
        if test is None or test.atom is None or test.atom.op is not Op.LE:
            return _SIZE
        gap = test.atom.args[0]
        return self.of(-gap) / self.of(coefficient(gap, passes))

    @cached_property
    def _ranks(self) -> dict[Name, int]:
        """How many axes each tensor has, going by those that the trace mentions."""
        layouts = self._trace.specialization.layouts
        ranks: dict[Name, int] = {}
        terms = (
            *terms_of(self._trace),
            *self._trace.closed_forms.values(),
            *(size for layout in layouts for size in layout.sizes or ()),
        )
        for leaf in {leaf for term in terms for leaf in term.leaves if isinstance(leaf, Dim | Stride)}:
            least = leaf.axis + 1 if leaf.axis >= 0 else 1 - leaf.axis
            is_row_stride = isinstance(leaf, Stride) and leaf.axis == 0
            ranks[leaf.tensor] = max(ranks.get(leaf.tensor, 1), least, 1 + is_row_stride)
        return defaultdict(lambda: 2, ranks)


def _is_bare_unknown(extent: Term) -> bool:
    """Whether it is a number of which we know nothing, such as the count of rows in a tensor that is not followed."""
    return extent.atom is not None and not extent.atom.args and not isinstance(extent.atom, TensorProperty)
