"""Which conditions on a size a contract may have.

A contract may never excuse a fault. So a size is only ever tied to an extent that the kernel itself uses, and never
to one that is rounded up to whole tiles, or that the visible code decides.
"""

from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.specializations import Layout
from tile_analysis.model.storages import Maker
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import Cell, Dim, LargestEntry, Load, Numel, owner
from tile_analysis.symbolic.operations import QUOTIENTS, REMAINDERS, Kind, Op
from tile_analysis.symbolic.terms import TRUE, ZERO, Atom, Term, constant, of_atom, of_parts
from tile_analysis.verify.aliasing import known_fills
from tile_analysis.verify.contracts.extents import Extents
from tile_analysis.verify.contracts.key_heads import groupings
from tile_analysis.verify.contracts.naming import passed_terms
from tile_analysis.verify.contracts.segments import is_a_shifted_segment
from tile_analysis.verify.prove.footprints import Footprint, Scene
from tile_analysis.verify.prove.polynomials import collected, divided, leading, monomial_term
from tile_analysis.verify.variables import has_varying_atom

_SAMPLE, _AMPLE = 128, 2**60
_SMALL_GROUP, _LARGE_GROUP = 2, 2 * _SAMPLE


class Fairness:
    """For one footprint in one tensor."""

    def __init__(self, scene: Scene, access: Access, footprint: Footprint, layout: Layout) -> None:
        self._scene, self._access, self._footprint, self._layout = scene, access, footprint, layout

    def allows(self, index: Term, extent: Term, size: Term) -> bool:
        """Whether `extent <= size` is up to a caller, who would also keep to it."""
        if is_rounded_up(extent, size) or self._is_false_for_groups(index, extent, size):
            return False
        if self._is_an_element_too_far(index, extent) or self._is_a_row_too_far(index, extent):
            return False
        leaves = extent.leaves | size.leaves
        has_one_owner = len({owner(leaf) for leaf in leaves}) < 2
        not_given = size.leaves - self._scene.bounding_leaves - self._footprint.offset.leaves
        is_lost = any(leaf.op is Kind.OPAQUE for leaf in not_given)
        is_chosen = has_one_owner or is_lost or all(leaf.op is Kind.INPUT for leaf in leaves)
        if self._layout.storage.maker is Maker.TORCH and is_chosen:
            return False  # The wrapper has chosen these sizes itself.
        if has_one_owner and (extent.leaves or not size.leaves):
            return self._has_more_axes(extent, size)
        return _can_hold(algebra.at_most(extent, size), size.leaves - extent.leaves, extent.leaves - size.leaves)

    def shows_a_slip(self, extents: Extents, low: Term, top: Term, size: Term) -> bool:
        """Whether bounds that have a program's own entries or its id show a slip, which no other bound may excuse."""
        if is_a_shifted_segment(low, top):
            return True
        if top.mentions(Op.CELL) or extents.program_conditions:
            return False
        last = self._footprint.prover.ceiling(top)
        return last is not None and self._scene.prover.at_most(size, last)

    def _is_an_element_too_far(self, index: Term, extent: Term) -> bool:
        """Whether it ends some elements after a size, as `n + 1` does."""
        if any(isinstance(leaf, LargestEntry) for leaf in extent.leaves):
            return False
        # `offsets[i + 1]` may need one more element than there are programs. An index that a `<=` lets by may not.
        has_lanes = self._footprint.offset.mentions(Kind.LANE)
        allowed = 0 if has_lanes and not self._follows_a_first_element() else max(index.offset, 0)
        if index.atom and index.atom.op is Kind.INPUT and index.atom not in self._scene.bounding_leaves:
            allowed = 1  # The caller passes an index, and no count.
        last_row = of_parts(tuple(part for part in extent.parts if not monomial_term(*part).mentions(Kind.STRIDE)))
        return last_row.offset > allowed and bool(last_row.leaves)

    def _is_a_row_too_far(self, index: Term, extent: Term) -> bool:
        """Whether it ends after the product of the counts, as `B * T * D + D` does, where a digit passes its radix."""
        steps = collected(index, lambda atom: atom.varies)
        start = steps.pop((), ZERO)
        if extent.mentions(Kind.STRIDE) or any(len(step.parts) > 1 for step in steps.values()):
            return False  # A radix such as `T + 1` makes room for that.
        largest = [leaf for leaf in extent.leaves if isinstance(leaf, LargestEntry)]
        extent = algebra.substitute(extent, {leaf: of_atom(leaf) - 1 for leaf in largest})  # Each is a count now.
        extents = [extent]
        for grouping in groupings(self._scene.trace):
            extents += [grouping.in_groups_of(members, extent) for members in (_SMALL_GROUP, _LARGE_GROUP)]
        return any(_exceeds_its_product(own, start) for own in extents)

    def _is_false_for_groups(self, index: Term, extent: Term, size: Term) -> bool:
        """Whether it asks for as many key heads as query heads, of a kernel that has the quotient of the two."""
        for grouping in groupings(self._scene.trace):
            small, large = (grouping.in_groups_of(members, extent - size) for members in (_SMALL_GROUP, _LARGE_GROUP))
            is_by_key_head = grouping.is_by_key_head(self._footprint.offset, index, extent, size)
            if is_by_key_head and _is_usually_positive(large - small):
                return True
        for passed in passed_terms(self._scene.trace.specialization).values():
            if passed.atom and passed.atom.op is Op.FLOORDIV and isinstance(many := passed.atom.args[0].atom, Dim):
                doubled = algebra.substitute(extent - size, {many: passed.atom.args[1] * 2})
                if many in extent.leaves and self._scene.prover.less(ZERO, doubled):
                    return True
        return False

    def _follows_a_first_element(self) -> bool:
        """Whether the kernel stores element 0 apart, and every tile after it, as it does for running totals."""
        own = [access for access in self._scene.trace.accesses if access.region == self._access.region]
        are_stores = all(access.effect is Effect.WRITE for access in own)
        offsets = [access.offset for access in own]
        return are_stores and ZERO in offsets and all(offset in (ZERO, self._access.offset) for offset in offsets)

    def _has_more_axes(self, extent: Term, size: Term) -> bool:
        """Whether a tensor of open rank is addressed by rows, and only needs rows that wide.

        Tiles show that, as in `x[row * 512 + lane]`, and so does a table of pairs. `x[2 * i]` alone may be a slip.
        """
        sizes = extent.parts[-1][0] if extent.parts else ()
        axes = sorted(atom.axis for atom in sizes if isinstance(atom, Dim))
        if not isinstance(size.atom, Numel) or len(axes) != len(extent.atoms) or axes not in ([0], [-1, 0]):
            return False
        width = atoms.dim(size.atom.tensor, -1)
        if width in self._scene.bounding_leaves and width not in extent.leaves:
            return False  # The kernel is told how wide the rows are, and steps them by something else.
        offsets = (access.offset for access in self._scene.trace.accesses if access.offset)
        loads = (atom for offset in offsets for atom in offset.walk(Op.DATA) if isinstance(atom, Load))
        is_table = any(load.region == self._access.region for load in loads)
        return extent.offset <= 0 and (is_table or self._footprint.offset.mentions(Kind.LANE))

    def lets_its_limit_by(self, index: Term) -> bool:
        """Whether a lane of the index is masked as in `row <= rows`. One more row would only excuse that."""
        for condition in self._footprint.conditions:
            if condition.atom is None or condition.atom.op is not Op.LE or condition.mentions(Op.CELL):
                continue
            gap = condition.atom.args[0]
            has_lane = any(atom.op is Kind.LANE and atom in index.atoms for atom in gap.atoms)
            limit = [factor for monomial, factor in gap.parts if monomial and not has_varying_atom(monomial)]
            if has_lane and gap.offset == 0 and limit == [-1]:
                return True
        return False

    def is_padding(self, index: Term) -> bool:
        """Whether the index is the `other` of a masked load, and not 0. Room for it would excuse a missing mask."""
        offset = self._access.offset or ZERO
        padded = {load.region for load in offset.walk(Op.DATA) if isinstance(load, Load) and load.padding}
        entries = self._footprint.offset.walk(Op.CELL | Op.DATA)
        read = {entry.region for entry in entries if isinstance(entry, Cell | Load)}
        return not padded <= read and not index.mentions(Op.CELL)

    def is_contradicted(self, index: Term, top: Term, size: Term) -> bool:
        """Whether the visible code puts numbers into an index tensor that may take the index off its axis."""
        for table in {cell.region for cell in index.walk(Op.CELL) if isinstance(cell, Cell)}:
            for fill in known_fills(self._scene.trace, table):
                if fill.bounds is None or fill.bounds[0] < 0:
                    return True
                largest = constant(int(min(fill.bounds[1], _AMPLE)))
                if self._scene.facts.decide(algebra.less(_with_entries(top, table, largest), size)) is False:
                    return True
        return False


def _exceeds_its_product(extent: Term, start: Term) -> bool:
    """Whether it is a product of counts, and more that is made of the same counts. The index begins at `start`."""
    if len(extent.parts) < 2:
        return False
    counts, factor = leading(extent)
    are_counts = all(not atom.args or (atom.op & QUOTIENTS and atom.args[0].offset >= 0) for atom in counts)
    if len(counts) < 2 or not are_counts or counts in dict(start.parts):
        return False
    product = monomial_term(counts, factor)
    surplus = extent - product
    # Another count may be a start, as in `(past + t) * D`, unless it is a size on an inner axis.
    is_inner = len(leading(surplus)[0]) < len(counts)
    if any(not (is_inner and isinstance(leaf, Dim)) for leaf in surplus.leaves - product.leaves):
        return False
    return _is_usually_positive(surplus)


def _is_usually_positive(term: Term) -> bool:
    return (algebra.substitute(term, dict.fromkeys(term.leaves, constant(_SAMPLE))).value or 0) > 0


def _with_entries(term: Term, table: str, entry: Term) -> Term:
    def replace(atom: Atom) -> Term:
        return entry if isinstance(atom, Cell | LargestEntry) and atom.region == table else of_atom(atom)

    return algebra.map_atoms(term, replace)


def is_rounded_up(extent: Term, size: Term) -> bool:
    """Whether it ends with a tile, as `next_power_of_2(n)` and `cdiv(n, 64) * 64` do, and the size does not."""
    in_size = set(size.walk(Op.NEXT_POWER_OF_2 | QUOTIENTS))
    for monomial, factor in extent.parts:
        for atom in monomial if factor > 0 else ():
            if atom in in_size or atom.op is Op.MIN or (atom.varies and atom.op & REMAINDERS):
                continue
            if atom.op & QUOTIENTS:
                dividend, divisor = atom.args
                rounds_up = dividend.offset > 0 or (dividend.offset < 0 and divisor.value is None)
                if rounds_up and dividend.atoms and divided(monomial_term(monomial, factor), divisor) is not None:
                    return True
            elif atom.op is not Op.CELL and atom.mentions(Op.NEXT_POWER_OF_2):
                return True
    return False


def _can_hold(condition: Term, own: frozenset[Atom], others: frozenset[Atom]) -> bool:
    """Whether it holds if all the sizes are equal, or the tensor's own are ample, or those of the others are small."""
    for ours, theirs in ((_SAMPLE, _SAMPLE), (_AMPLE, _SAMPLE), (_SAMPLE, 2)):
        values = dict.fromkeys(condition.leaves, constant(_SAMPLE))
        values |= dict.fromkeys(own, constant(ours)) | dict.fromkeys(others, constant(theirs))
        if algebra.substitute(condition, values) == TRUE:
            return True
    return False
