"""Proofs that an access stays inside its tensor."""

from collections.abc import Sequence

from tile_analysis.model.accesses import Access
from tile_analysis.model.specializations import Layout, contiguous_strides, span_of
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import ONE, ZERO, Atom, Term
from tile_analysis.text.wording import counted
from tile_analysis.verify.prove.footprints import Footprint, Scene
from tile_analysis.verify.prove.polynomials import split_multiples
from tile_analysis.verify.prove.solver_queries import must_hold
from tile_analysis.verify.solver import Solver


def stays_inside(scene: Scene, access: Access, layout: Layout, solver: Solver | None) -> bool:
    """Whether every active lane is proved to be inside this tensor. With no solver, by algebra alone."""

    def is_inside(case: Scene, tensor: Layout) -> bool:
        return all(_is_inside(case, access, footprint, tensor, solver) for footprint in case.footprints(access))

    def holds(case: Scene) -> bool:
        if is_inside(case, layout):
            return True
        if layout.likely is None or layout.likely.sizes is None:
            return False
        assume_rank(case, layout.likely)
        if is_inside(case, layout.likely):
            return True
        # A vector's `numel()` is its one size.
        if len(layout.likely.sizes) > 1 or access.offset is None or not access.offset.mentions(Kind.STRIDE):
            return False
        return is_inside(case.case(algebra.equal(layout.elements, layout.likely.elements)), layout.likely)

    return scene.case(layout.when).proves([access], holds, layout.elements)


def assume_rank(scene: Scene, likely: Layout) -> None:
    """Take a tensor of open rank to have just the axes that the code asks for."""
    scene.assumptions[f"`{likely.parameter}` has {counted(len(likely.sizes or ()), 'axis', 'axes')}"] = None


def _is_inside(scene: Scene, access: Access, footprint: Footprint, layout: Layout, solver: Solver | None) -> bool:
    sizes, strides = _axes_of(scene, access, layout)
    if layout.may_overlap_itself:
        # It may span fewer cells than it has elements, or none at all.
        has_cells = layout.sizes is not None and all(footprint.prover.less(ZERO, size) for size in sizes)
        return has_cells and _fits(scene, footprint, footprint.offset, sizes, strides, solver)
    if _fits(scene, footprint, footprint.offset, sizes, strides, solver):
        if layout.sizes is None:
            _assume_contiguous(scene, access, layout)
        return True
    dense = contiguous_strides(sizes)
    values = _values_if_contiguous(footprint, strides, dense)
    if values is None:
        return False
    _assume_contiguous(scene, access, layout)
    return _fits(scene, footprint, algebra.substitute(footprint.offset, values), sizes, dense, solver)


def _axes_of(scene: Scene, access: Access, layout: Layout) -> tuple[list[Term], list[Term]]:
    """The tensor's sizes and strides. One of unknown rank is taken as flat."""
    if layout.sizes == ():
        return [], []
    sizes = [scene.prepared(size, access) for size in layout.sizes or (layout.elements,)]
    return sizes, [scene.prepared(stride, access) for stride in layout.strides or (ONE,)]


def _assume_contiguous(scene: Scene, access: Access, layout: Layout) -> None:
    if not layout.is_contiguous:
        scene.assumptions[f"`{access.region}` is contiguous"] = None


def _values_if_contiguous(
    footprint: Footprint, strides: Sequence[Term], dense: Sequence[Term]
) -> dict[Atom, Term] | None:
    """The caller's strides at their dense values, if the kernel ignores one and so takes the tensor for contiguous."""
    values: dict[Atom, Term] = {}
    for stride, value in zip(strides, dense, strict=True):
        if stride.atom and stride.atom.op is Kind.STRIDE:
            values[stride.atom] = value
    uses_every_stride = values.keys() <= footprint.offset.leaves
    if uses_every_stride or any(condition.mentions(Kind.STRIDE) for condition in footprint.conditions):
        return None
    return values if [algebra.substitute(stride, values) for stride in strides] == list(dense) else None


def _fits(
    scene: Scene,
    footprint: Footprint,
    offset: Term,
    sizes: Sequence[Term],
    strides: Sequence[Term],
    solver: Solver | None,
) -> bool:
    """Whether the offset is inside a tensor: index by index, or else as a whole, or else by the solver."""
    prover, rest, indices = footprint.prover, offset, []
    for size, stride in sorted(zip(sizes, strides, strict=True), key=lambda axis: _magnitude(axis[1]), reverse=True):
        index, rest = split_multiples(rest, stride) if stride != ZERO and size != ONE else (ZERO, rest)
        indices.append((index, size))
    if rest == ZERO and all(prover.within(index, ZERO, size) for index, size in indices):
        return True
    length = span_of(sizes, strides)
    if prover.within(offset, ZERO, length):
        return True
    if solver is None:
        return False
    mentioned = {leaf for term in (offset, *footprint.conditions, *scene.conditions) for leaf in term.leaves}
    if not length.leaves <= mentioned:
        return False  # Nothing is known of some size, so the solver could make the tensor as short as it likes.
    inside = algebra.conjunction(algebra.at_most(ZERO, offset), algebra.less(offset, length))
    return must_hold(scene, footprint, inside, solver)


def _magnitude(stride: Term) -> tuple[int, int]:
    """A key that puts smaller strides first, as far as their form shows."""
    return max(((len(monomial), factor) for monomial, factor in stride.parts), default=(0, 0))
