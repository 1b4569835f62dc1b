"""Addresses whose strides the code does not fix.

Such an address is compared axis by axis, which is right if the tensor does not overlap itself and every index stays
on its axis. The first is an assumption. The second is proved against the tensor's sizes, or else becomes part of the
assumption, provided that the kernel bounds the index at all: a missing mask is never assumed away.

Nothing is assumed that the visible code decides. If the wrapper allocates a tensor and steps it by the strides of
another, the indices must fit that other one, and a bound that is computed from its sizes must be proved to.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from tile_analysis.model.accesses import Access
from tile_analysis.model.specializations import Layout
from tile_analysis.model.storages import Maker
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.atoms import Coordinate, Stride
from tile_analysis.symbolic.names import Origin
from tile_analysis.symbolic.operations import QUOTIENTS, Kind, Op
from tile_analysis.symbolic.terms import ONE, ZERO, Atom, Monomial, Term
from tile_analysis.text.wording import shortened
from tile_analysis.verify.aliasing import layout_of, layouts_of
from tile_analysis.verify.prove.footprints import Footprint, Scene
from tile_analysis.verify.prove.polynomials import coefficient, collected, monomial_term
from tile_analysis.verify.variables import has_varying_atom

Equation = tuple[Term, Term]  # The left is evaluated in one execution, and the right in the other.
_ROUNDING = Op.NEXT_POWER_OF_2 | Op.MIN | Op.MAX | Op.SELECT


class _Latitude(Enum):
    """Which bounds on an index may be assumed to fit its axis, where that cannot be proved."""

    ANY_BOUND = auto()  # The caller chooses the tensor.
    OUTSIDE_BOUND = auto()  # The wrapper allocates it: only a bound that is not computed from its sizes.
    NONE = auto()  # The wrapper allocates it, and steps it by a tensor of other sizes, or we have lost its own.


class _Address(NamedTuple):
    """A footprint's offset, taken apart."""

    access: Access
    footprint: Footprint
    indices: dict[Monomial, Term]  # By the stride that each is multiplied by. The last axis may have the stride `()`.

    def index_on(self, stride: Monomial) -> Term:
        return self.indices.get(stride, ZERO)


class _Tensor(NamedTuple):
    """What the indices of an address must fit."""

    layout: Layout | None
    latitude: _Latitude


def equations(
    scene: Scene, accesses: tuple[Access, Access], footprints: tuple[Footprint, Footprint]
) -> list[Equation] | None:
    """One equation per axis, if the addresses have free strides and may be compared so."""
    region = accesses[0].region
    layout = layout_of(scene.trace, region)
    strides = _strides(scene, footprints[0].offset, layout) | _strides(scene, footprints[1].offset, layout)
    if not strides:
        return None
    one, other = (
        _Address(access, footprint, collected(footprint.offset, strides.__contains__))
        for access, footprint in zip(accesses, footprints, strict=True)
    )
    axes = _axes_that_may_differ(one, other)
    if axes is None:
        return None
    # The launch may choose between a tensor that it allocates and one that it was given.
    choices = [choice for choice in layouts_of(scene.trace, region) if scene.facts.decide(choice.when) is not False]
    owner = _owner_of_strides(scene, accesses[0], choices, axes)
    if any(tensor and tensor.may_overlap_itself for tensor in (owner, *choices)):
        return None
    if len(axes) == 1:
        assumption: str | None = f"`{shortened(str(monomial_term(axes[0])))}` is not 0"
    else:
        fitted = _tensor_to_fit(layout, choices, owner)
        assumption = None if fitted is None else _no_overlap(scene, one, other, axes, fitted)
    if assumption is None:
        return None
    scene.assumptions[assumption] = None
    return [(one.index_on(stride), other.index_on(stride)) for stride in axes]


def equations_in_table(
    scene: Scene, table: str, address: Term, footprints: tuple[Footprint, Footprint]
) -> list[Equation]:
    """As `equations`, for two executions that read one entry of an index tensor. Empty if it has no free stride."""
    load = next(access for access in scene.trace.accesses if access.region == table)
    one, other = (replace(footprint, offset=address) for footprint in footprints)
    return equations(scene, (load, load), (one, other)) or []


def _axes_that_may_differ(one: _Address, other: _Address) -> list[Monomial] | None:
    """Their strides. None if each address moves by a stride that the other does not, so that the axes do not match."""
    ours, theirs = ({stride for stride, index in address.indices.items() if index.varies} for address in (one, other))
    if not (ours <= theirs or theirs <= ours):
        return None
    return [
        stride
        for stride in one.indices | other.indices
        if stride in ours | theirs or one.indices.get(stride) != other.indices.get(stride)
    ]


def _tensor_to_fit(layout: Layout | None, choices: Sequence[Layout], owner: Layout | None) -> _Tensor | None:
    """The addressed tensor if a caller passes it. If the wrapper allocates it, the `owner` of the strides in use."""
    allocated = next((choice for choice in choices if choice.storage.maker is Maker.TORCH), None)
    has_lost_sizes = any(choice.has_lost_sizes for choice in choices)
    if allocated is None:
        return _Tensor(layout, _Latitude.NONE if has_lost_sizes else _Latitude.ANY_BOUND)
    if owner is None:
        return None
    has_other_sizes = owner.parameter != allocated.parameter and owner.elements != allocated.elements
    return _Tensor(owner, _Latitude.NONE if has_lost_sizes or has_other_sizes else _Latitude.OUTSIDE_BOUND)


def _no_overlap(scene: Scene, one: _Address, other: _Address, axes: Sequence[Monomial], tensor: _Tensor) -> str | None:
    """The assumption that the tensor does not overlap itself, in words. None if an index may leave its axis."""
    steps = []
    for stride in axes:
        first, second = _extent(scene, one, stride, tensor), _extent(scene, other, stride, tensor)
        if first is None or second is None:
            return None
        extent = first * second if ONE in (first, second) else algebra.maximum(first, second)
        steps.append(f"{shortened(str(extent), 40)} by {monomial_term(stride)}")
    region = tensor.layout.parameter if tensor.layout else one.access.region
    return f"`{region}` does not overlap itself over {', '.join(sorted(steps))}"


def _owner_of_strides(scene: Scene, access: Access, own: list[Layout], axes: list[Monomial]) -> Layout | None:
    """The tensor of the launch whose strides these are: the one that is addressed, or else another."""
    wanted = {monomial_term(stride) for stride in axes if stride}
    if not wanted:
        return None
    for layout in (*own, *scene.trace.specialization.layouts):
        strides = {scene.prepared(stride, access) for stride in layout.strides or layout.asked_strides}
        if wanted <= strides:
            return layout
    return None


def _strides(scene: Scene, offset: Term, layout: Layout | None) -> set[Atom]:
    """The free strides in an offset: strides by name, and other factors of an index that bound nothing."""
    knows_sizes = layout is not None and layout.sizes is not None
    found = set()
    for monomial, _ in offset.parts:
        for atom in monomial:
            if atom.varies or atom.name.origin is Origin.CONFIG or (atom.args and atom.op is not Op.SELECT):
                continue
            if atom.mentions(Kind.STRIDE):
                found.add(atom)
            elif knows_sizes and atom.op in (Kind.SIZE, Kind.INPUT):
                continue  # Where we know the layout, a size in the place of a stride must prove itself.
            elif not atom.args and has_varying_atom(monomial) and atom not in scene.bounding_leaves:
                found.add(atom)
    return found


def _extent(scene: Scene, address: _Address, stride: Monomial, tensor: _Tensor) -> Term | None:
    """How many values the index on one stride may take, or None if it may leave its axis."""
    prover, index = address.footprint.prover, address.index_on(stride)
    is_loaded = index.mentions(Op.CELL | Op.DATA)
    if not (is_loaded or prover.is_natural(index)):
        return None
    sizes, size = _sizes_of(scene, address.access, tensor.layout, stride)
    if size is not None and prover.less(index, size):
        return size
    asked = tensor.layout and _asked_size(scene, address, tensor.layout, stride)
    if asked and not is_loaded and prover.less(index, asked):
        return asked
    if tensor.latitude is _Latitude.NONE or _has_loose_lane(scene, address.footprint, index):
        return None
    top = None if is_loaded else prover.ceiling(index)
    if top is None:
        return size or atoms.symbol(Kind.OPAQUE, "all values")
    if size is not None and index.varies and _is_wrong_bound(top, sizes, tensor.latitude):
        return None
    return top + 1


def _sizes_of(scene: Scene, access: Access, layout: Layout | None, stride: Monomial) -> tuple[list[Term], Term | None]:
    """All of a tensor's sizes, and that of the axis with this stride, as far as they are known."""
    if layout is None:
        return [], None
    sizes = [scene.prepared(size, access) for size in layout.sizes or ()]
    steps = [scene.prepared(step, access) for step in layout.strides or ()]
    for size, step in zip(sizes, steps, strict=True):
        if step == monomial_term(stride):
            return sizes, size
    return sizes, sizes[-1] if sizes and not stride else None


def _asked_size(scene: Scene, address: _Address, layout: Layout, stride: Monomial) -> Term | None:
    """Where the rank is open: the size that the code has read for this stride's axis."""
    sizes = dict(layout.asked_sizes)
    if stride:
        axis = _axis_of(layout, stride)
    elif -1 in sizes or not sizes or min(sizes) < 0:
        axis = -1
    else:
        # The last axis that the code reads stands for the innermost, unless the address steps along it by a stride.
        stepped = [_axis_of(layout, own) for own in address.indices if own]
        axis = None if max(sizes) in stepped else max(sizes)
    if axis is None or axis not in sizes:
        return None
    return scene.prepared(sizes[axis], address.access)


def _axis_of(layout: Layout, stride: Monomial) -> int | None:
    """The axis for which the code has read this stride from the tensor, if it has."""
    if isinstance(stride[0], Stride) and monomial_term(stride) in layout.asked_strides:
        return stride[0].axis
    return None


def _is_wrong_bound(top: Term, sizes: Sequence[Term], latitude: _Latitude) -> bool:
    """Whether a bound that is not the axis's size comes from this very tensor, and so must not be assumed to fit."""
    top = algebra.substitute(top, {leaf: ONE for leaf in top.leaves if leaf.name.origin is Origin.CONFIG})  # A number.
    is_simple = all(len(monomial) <= 1 and not any(atom.args for atom in monomial) for monomial, _ in top.parts)
    own_leaves = {leaf for size in sizes for leaf in size.leaves}
    return (is_simple or latitude is _Latitude.OUTSIDE_BOUND) and top.leaves <= own_leaves


def _has_loose_lane(scene: Scene, footprint: Footprint, index: Term) -> bool:
    """Whether a lane of the index has no mask, although its tile need not end where the axis does."""
    variables = list(dict.fromkeys(atom for atom in index.atoms if atom.varies))
    for lane in variables:
        if not isinstance(lane, Coordinate) or lane.op is not Kind.LANE or is_masked(footprint, lane):
            continue
        tile = footprint.tile[lane.axis]
        is_exact = tile.mentions(Kind.SIZE) and not tile.mentions(_ROUNDING)
        is_whole = len(variables) == 1 and not any(atom.args for atom in tile.atoms)
        is_one_of_few = not tile.mentions(_ROUNDING) and _counts_whole_tiles(footprint, index, lane)
        if not (is_exact or ((is_whole or is_one_of_few) and not scene.masks_tiles_of(tile))):
            return True
    return False


def _counts_whole_tiles(footprint: Footprint, index: Term, lane: Coordinate) -> bool:
    """Whether the rest of an index steps over whole tiles, as many as there are heads or slots in a page.

    That is not so if their number is rounded up, as by `cdiv`, or comes from code that cannot be followed.
    """
    steps = collected(index, lambda atom: atom.varies)
    span = steps.pop((lane,), ZERO) * footprint.tile[lane.axis]
    steps.pop((), None)
    for variables, step in steps.items():
        top = footprint.prover.ceiling(monomial_term(variables))
        if top is None or top.mentions(QUOTIENTS | _ROUNDING | Kind.OPAQUE | Kind.GRID):
            return False
        if not footprint.prover.at_most(span, step):
            return False
    return bool(steps)


def is_masked(footprint: Footprint, lane: Coordinate) -> bool:
    """Whether anything bounds the lane from above, besides the size of its tile."""
    in_tile = footprint.tile[lane.axis] - 1 - monomial_term((lane,))
    facts = footprint.prover.facts_about(lane)
    return any(fact != in_tile and (coefficient(fact, lane).value or 0) < 0 for fact in facts)
