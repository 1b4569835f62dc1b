"""The sizes that a tensor must have for an access to stay inside it, where the wrapper does not ensure them."""

from collections.abc import Iterable

from tile_analysis.model.accesses import Access
from tile_analysis.model.needs import Need, Topic, tensor_for
from tile_analysis.model.specializations import Layout
from tile_analysis.model.storages import Maker
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import PROGRAM_IDS, Dim, LargestEntry, Numel, Stride
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import ONE, ZERO, Atom, Term, constant, of_atom
from tile_analysis.verify.contracts.extents import Extents
from tile_analysis.verify.contracts.fair_sizes import Fairness, is_rounded_up
from tile_analysis.verify.contracts.flags import require_where_picked
from tile_analysis.verify.contracts.naming import can_be_written, program_variable
from tile_analysis.verify.contracts.readings import Readings
from tile_analysis.verify.contracts.segments import is_beyond_a_segment
from tile_analysis.verify.prove import table_needs
from tile_analysis.verify.prove.agreeing_sizes import holds_for_agreeing_sizes
from tile_analysis.verify.prove.footprints import Footprint, Scene
from tile_analysis.verify.prove.in_bounds import assume_rank
from tile_analysis.verify.prove.polynomials import common_factor, divided, monomial_term


def fits_under_contract(scene: Scene, access: Access, layout: Layout) -> bool:
    """Whether the access is inside the tensor under conditions that a caller can keep to. The scene gets those."""
    if layout.may_overlap_itself or _is_lost_slice(layout):
        return False
    if layout.has_lost_sizes and not _is_counted_and_flat(access, layout):
        return False

    def fits(case: Scene, tensor: Layout) -> bool:
        return all(_fits(case, access, footprint, tensor) for footprint in case.footprints(access))

    def holds(case: Scene) -> bool:
        if fits(case, layout):
            return True
        if layout.likely is None or len(layout.likely.sizes or ()) < 2 or not fits(case, layout.likely):
            return False
        assume_rank(case, layout.likely)
        return True

    def holds_in_each_case(start: Scene) -> bool:
        return start.case(layout.when).proves([access], holds, layout.elements)

    return holds_in_each_case(scene) or holds_for_agreeing_sizes(scene, [access], holds_in_each_case)


def _fits(scene: Scene, access: Access, footprint: Footprint, layout: Layout) -> bool:
    """Try the footprint as it is, and then with no negative entry in its address."""
    fit = _Fit(scene, access, footprint, layout)
    if fit.require():
        return True
    if fit.has_slip:
        return False
    natural, needs = table_needs.with_natural_entries(scene, footprint) or (footprint, [])
    if not needs or not _Fit(scene, access, natural, layout).require():
        return False
    scene.assumptions.update(dict.fromkeys(needs))
    return True


def needs_to_stay_below(
    scene: Scene, access: Access, footprint: Footprint, layout: Layout, index: Term, size: Term
) -> list[Need] | None:
    """What keeps a part of an address from 0 up to a size, if no entry in it is negative. None if nothing fair does."""
    return _Fit(scene, access, footprint, layout).needs(index, size)


def _is_counted_and_flat(access: Access, layout: Layout) -> bool:
    """Whether its sizes do not matter: their product is known, and the address has no stride."""
    has_strides = access.offset is None or any(isinstance(leaf, Stride) for leaf in access.offset.leaves)
    return layout.sizes is None and not layout.elements.mentions(Kind.OPAQUE) and not has_strides


def _is_lost_slice(layout: Layout) -> bool:
    """Whether it is a part of the wrapper's own buffer, with a size that the code decides and we have not followed."""
    is_lost = any(size.mentions(Kind.OPAQUE) for size in layout.sizes or ())
    return layout.storage.maker is Maker.TORCH and not layout.is_allocated and is_lost


class _Fit:
    """One footprint in one tensor."""

    def __init__(self, scene: Scene, access: Access, footprint: Footprint, layout: Layout) -> None:
        self._scene, self._access, self._footprint, self._layout = scene, access, footprint, layout
        self._extents = Extents(scene, footprint)
        self._fairness = Fairness(scene, access, footprint, layout)
        self.has_slip = False  # One bound has shown a slip. A looser one would only hide it.

    def require(self) -> bool:
        """Add the needs of the first way of reading the address that gives sensible ones."""
        for axes, takes_dense in Readings(self._scene, self._access, self._footprint, self._layout):
            found = [self.needs(index, size) for index, size in axes]
            if self.has_slip:
                return False
            if None in found:
                continue
            for need in (need for own in found for need in own or ()):
                require_where_picked(self._scene, self._access, need)
            prover = self._footprint.prover
            for cell in (cell for cell in self._extents.spread if not prover.is_natural(of_atom(cell))):
                need = table_needs.not_negative_where(cell, self._footprint.conditions)
                self._scene.assumptions[need._replace(span=self._access.span)] = None
            if takes_dense and not self._layout.is_contiguous:
                self._scene.assumptions[f"`{self._layout.parameter}` is contiguous"] = None
            return True
        return False

    def _prepared(self, term: Term) -> Term:
        return self._scene.prepared(term, self._access)

    def needs(self, index: Term, size: Term) -> list[Need] | None:
        """What makes one index stay on its axis; None if nothing that is fair does."""
        if self._footprint.prover.within(index, ZERO, size):
            return []
        if self._fairness.is_padding(index):
            return None
        found = self._needs_by(self._extents, index, size)
        if found is None and self._has_loaded_mask_alone(index):
            return self._needs_by(Extents(self._scene, self._footprint, by_loaded_masks=True), index, size)
        return found

    def _has_loaded_mask_alone(self, index: Term) -> bool:
        """Whether an entry bounds a lane of the index, in an address that has neither an entry nor a pass."""
        lanes = [atom for atom in index.atoms if atom.op is Kind.LANE]
        is_bounded = any(fact.mentions(Op.CELL) for lane in lanes for fact in self._footprint.prover.facts_given(lane))
        return is_bounded and not self._footprint.offset.mentions(Op.CELL | Kind.PASS)

    def _needs_by(self, extents: Extents, index: Term, size: Term) -> list[Need] | None:
        low = extents.lowest(index)
        if low is None:
            return self._needs_of_an_end(extents, index, size)
        found = self._needs_between(extents, index, size, low, extents.highest(index))
        if found is None and (top := extents.highest_in_whole_rows(index)) is not None:
            return self._needs_between(extents, index, size, low, [top])
        return found

    def _needs_of_an_end(self, extents: Extents, index: Term, size: Term) -> list[Need] | None:
        """For `width - 2`, which counts back from a size of an input."""
        length = (index - index.offset).atom
        if not isinstance(length, Dim) or length.op is not Kind.SIZE or index.offset >= 0:
            return None
        least = constant(-index.offset)
        if self._scene.facts.decide(algebra.at_most(least, of_atom(length))) is False:
            return None
        found = self._needs_between(extents, index, size, ZERO, [index])
        return None if found is None else [self._at_least(least, of_atom(length)), *found]

    def _needs_between(
        self, extents: Extents, index: Term, size: Term, low: Term, tops: Iterable[Term]
    ) -> list[Need] | None:
        """By the first of these upper bounds that can be written."""
        for top in tops:
            if low == ZERO and not top.varies and not top.mentions(Op.CELL) and self._is_below(top, size):
                return []
            has_entries = (top + low).mentions(Op.CELL) or top.varies
            has_limit = can_be_written(self._scene.trace, size) or (has_entries and self._is_count(size))
            if not (has_limit and can_be_written(self._scene.trace, top + low)):
                continue
            if self._fairness.is_contradicted(index, top, size) or self._fairness.lets_its_limit_by(index):
                return None
            if has_entries:
                return self._needs_of_entries(extents, low, top, size)
            extent = self._with_ceilings(top + 1)
            if self._fairness.allows(index, extent, size):
                return [self._at_least(extent, size)]
            return self._for_whole_steps(index, top, size)  # A looser bound would only be less fair.
        return None

    def _needs_of_entries(self, extents: Extents, low: Term, top: Term, size: Term) -> list[Need] | None:
        """For bounds that have a program's own entries, or its id."""
        self.has_slip |= self._fairness.shows_a_slip(extents, low, top, size)
        if self.has_slip or is_rounded_up(top, size) or is_beyond_a_segment(top, extents.own_entries):
            return None
        return self._for_each_program(extents, low, top + 1, size)

    def _is_count(self, size: Term) -> bool:
        """Whether it is the tensor's `numel()`, which can be written whatever the sizes are called."""
        return size == self._prepared(self._layout.elements)

    def _for_whole_steps(self, index: Term, top: Term, size: Term) -> list[Need] | None:
        """For the first element of each row, as in `x[row * width]`: that the tensor has those rows whole."""
        factors, number = (common_factor([index]) if index.parts else ONE).parts[0]
        step = monomial_term(tuple(atom for atom in factors if not atom.varies), number)
        last_row = divided(top, step)
        if step == ONE or step.mentions(Kind.STRIDE) or last_row is None:
            return None
        count = self._with_ceilings(last_row + 1)
        # Rows of no width all start at the first element, which every tensor has.
        least_step = 0 if isinstance(size.atom, Numel) else 1
        is_fair = count.offset <= 0 and self._scene.prover.is_natural(step - least_step)
        return (
            [self._at_least(count * step, size)]
            if is_fair and self._fairness.allows(index, count * step, size)
            else None
        )

    def _with_ceilings(self, extent: Term) -> Term:
        """The extent with `cdiv(n, b) - 1` for each `(n - 1) // b`, the number of the last of some blocks."""

        def replace(atom: Atom) -> Term:
            if atom.op is not Op.FLOORDIV or atom.args[0].offset != -1 or atom.varies:
                return of_atom(atom)
            last, block = atom.args
            is_count = self._footprint.prover.less(ZERO, block) and not block.leaves & last.leaves
            return algebra.floordiv(last + block, block) - 1 if is_count else of_atom(atom)

        return algebra.map_atoms(extent, replace)

    def _is_below(self, top: Term, size: Term) -> bool:
        """No size is 0, so a tensor also has as many elements as any few of its axes."""
        extent = top + 1 - min(top.offset + 1, 0)
        if extent.atom and extent.atom.op is Op.FLOORDIV and (extent.atom.args[1].value or 0) > 0:
            extent = extent.atom.args[0]
        return _is_product_of_own_axes(extent, size) or self._scene.prover.less(top, size)

    def _at_least(self, extent: Term, size: Term) -> Need:
        shared = common_factor([extent, size]) if extent.parts and size.parts else ONE
        if self._scene.prover.is_natural(shared - 1):
            extent, size = divided(extent, shared) or extent, divided(size, shared) or size
        topic = Topic.TABLE if any(isinstance(leaf, LargestEntry) for leaf in extent.leaves) else Topic.SIZE
        return Need(topic, "{} >= {}", (size, extent), self._layout.parameter, self._access.span)

    def _on_entries(self, template: str, *terms: Term) -> Need:
        return Need(Topic.TABLE, template, terms, self._layout.parameter, self._access.span)

    def _for_each_program(self, extents: Extents, low: Term, extent: Term, size: Term) -> list[Need] | None:
        tests = [test for test in extents.program_conditions if can_be_written(self._scene.trace, test)]
        template = "{} <= {}" if low == ZERO else "0 <= {} and {} <= {}"
        if not can_be_written(self._scene.trace, size):
            template, size = template + ".numel()", tensor_for(self._layout.parameter)
        terms = [low, extent, size] if low != ZERO else [extent, size]
        mentioned = {leaf for term in (*terms, *tests) for leaf in term.leaves}
        axes = [axis for axis, program in enumerate(PROGRAM_IDS) if program in mentioned]
        if not axes:
            return [self._on_entries(template, *terms)]
        for axis in axes:
            template += f" for {program_variable(axis)} in range({{}})"
            terms.append(self._scene.grid[axis])
        if not all(can_be_written(self._scene.trace, term) for term in terms):
            return None
        if tests:
            template += " if {}"
            terms.append(algebra.conjunction(*tests))
        return [self._on_entries(f"all({template})", *terms)]


def _is_product_of_own_axes(extent: Term, size: Term) -> bool:
    """Whether `size` counts a tensor's elements, and `extent` multiplies axes of it that are surely different ones."""
    whole = size.atom
    if not isinstance(whole, Numel) or len(extent.parts) != 1 or extent.parts[0][1] != 1:
        return False
    factors = extent.parts[0][0]
    axes = {atom.axis for atom in factors if isinstance(atom, Dim) and atom.tensor == whole.tensor}
    return len(axes) == len(factors) and len({axis < 0 for axis in axes}) == 1
