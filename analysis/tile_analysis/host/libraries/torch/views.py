"""The views that reorder, add, drop or repeat axes."""

from collections.abc import Sequence
from dataclasses import replace

from tile_analysis.host import aliases, tensors
from tile_analysis.host.libraries.torch.arguments import FIRST_AXIS, axes_of, axis_of
from tile_analysis.host.libraries.torch.registry import Call, Form, torch_op
from tile_analysis.host.shapes import size_terms, unlisted
from tile_analysis.host.state import Host
from tile_analysis.host.tensors import sizes_of, strides_of
from tile_analysis.host.unseen_code import note_restricted
from tile_analysis.host.values import Extents, HostTensor
from tile_analysis.model.storages import Maker
from tile_analysis.model.values import NONE, UNKNOWN, Const, TupleValue, Value, as_size
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import ONE, ZERO, Term

Axis = tuple[Term, Term]  # A size and a stride.
_SECOND_AXIS = Const(1)


def axes_in(host: Host, tensor: HostTensor) -> list[Axis] | None:
    """The size and the stride of each axis, if the rank is known."""
    sizes, strides = sizes_of(host, tensor), strides_of(host, tensor)
    return None if sizes is None or strides is None else list(zip(sizes, strides, strict=True))


def with_axes(tensor: HostTensor, axes: Sequence[Axis]) -> HostTensor:
    """A view of the same elements."""
    sizes, strides = tuple(size for size, _ in axes), tuple(stride for _, stride in axes)
    return replace(tensor, sizes=sizes, strides=strides, contiguous=False, last_size=None)


def part(host: Host, tensor: HostTensor, axes: Sequence[Axis], start: Term) -> HostTensor:
    """A view of some of the elements."""
    return with_axes(
        HostTensor(host.fresh_name(), tensor.storage, tensor.dtype, start=start, device=tensor.device), axes
    )


def unknown_view(host: Host, tensor: HostTensor, sizes: Sequence[Term] | None = None) -> HostTensor:
    """A view of the same storage, whose start and strides are not known."""
    view = tensors.fresh_tensor(host, tensor.dtype, sizes, contiguous=False)
    if tensor.storage.maker is not Maker.TORCH:
        host.shapes.allocated.discard(view.name)  # Its sizes are still the caller's choice.
    if tensor.name in host.shapes.lost_views or tensors.is_contiguous(host, tensor):
        host.shapes.lost_views.add(view.name)
    return replace(view, storage=tensor.storage, start=host.opaque().term, device=tensor.device)


def regrouped(host: Host, tensor: HostTensor, keeps_order: bool = False) -> HostTensor:
    """A view of all the same elements, on axes that are not known. `keeps_order` unless it swaps axes."""
    view = tensors.with_count(host, unknown_view(host, tensor), tensors.numel(host, tensor))
    return replace(view, contiguous=keeps_order and tensors.is_contiguous(host, tensor))


@torch_op("t", implies_tensor=True)
def reversed_axes(call: Call, input: HostTensor) -> Value:
    axes = axes_in(call.host, input)
    if axes is None:
        return tensors.with_derived_shape(call.host, unknown_view(call.host, input), "{}.T", [input])
    return with_axes(input, axes[::-1])


@torch_op("transpose", "swapaxes", "swapdims", implies_tensor=True)
def transpose(call: Call, input: HostTensor, dim0: Value, dim1: Value) -> Value:
    axes = axes_in(call.host, input) or []
    if (swapped := axes_of([dim0, dim1], len(axes))) is None:
        return regrouped(call.host, input)
    one, other = swapped
    axes[one], axes[other] = axes[other], axes[one]
    return with_axes(input, axes)


@torch_op("permute", implies_tensor=True)
def _permute(call: Call, input: HostTensor, *order: Value, dims: Value = NONE) -> Value:
    axes = axes_in(call.host, input) or []
    positions = axes_of(order or [dims], len(axes))
    if not positions or sorted(positions) != list(range(len(axes))):
        return regrouped(call.host, input)
    return with_axes(input, [axes[at] for at in positions])


@torch_op("movedim", "moveaxis", implies_tensor=True)
def _movedim(call: Call, input: HostTensor, source: Value, destination: Value) -> Value:
    axes = axes_in(call.host, input) or []
    old, new = axis_of(source, len(axes)), axis_of(destination, len(axes))
    if old is None or new is None:
        return regrouped(call.host, input)
    axes.insert(new, axes.pop(old))
    return with_axes(input, axes)


def new_axis(following: Sequence[Axis]) -> Axis:
    """An axis of size 1 in front of these."""
    return ONE, following[0][0] * following[0][1] if following else ONE


@torch_op("unsqueeze", implies_tensor=True)
def _unsqueeze(call: Call, input: HostTensor, dim: Value) -> Value:
    axes = axes_in(call.host, input)
    at = None if axes is None else axis_of(dim, len(axes) + 1)
    if axes is None or at is None:
        return regrouped(call.host, input, keeps_order=True)
    return replace(with_axes(input, [*axes[:at], new_axis(axes[at:]), *axes[at:]]), contiguous=input.contiguous)


@torch_op("squeeze", implies_tensor=True)
def _squeeze(call: Call, input: HostTensor, *dims: Value, dim: Value = NONE) -> Value:
    axes = axes_in(call.host, input)
    if axes is None:
        return regrouped(call.host, input, keeps_order=True)
    named = axes_of(dims or [dim], len(axes)) if dims or dim != NONE else range(len(axes))
    if named is None or any(axes[at][0].value is None for at in named):
        return regrouped(call.host, input, keeps_order=True)
    kept = [axis for at, axis in enumerate(axes) if axis[0] != ONE or at not in named]
    return replace(with_axes(input, kept), contiguous=input.contiguous)


@torch_op("expand", "broadcast_to", ignores=("implicit",), implies_tensor=True)
def _expand(call: Call, input: HostTensor, *sizes: Value, size: Value = NONE) -> Value:
    host = call.host
    axes, wanted = axes_in(host, input), size_terms(host, sizes or [size])
    shape = unlisted(sizes[0] if len(sizes) == 1 else size)
    if wanted is None and isinstance(shape, Extents) and not shape.are_strides and shape.tensor.last_size is None:
        return tensors.shaped_as(unknown_view(host, input), shape.tensor)
    # Whatever it was stretched from, it has the sizes that are asked for, unless one of them may be -1.
    asked = wanted if wanted and all(host.facts.decide(algebra.at_most(ZERO, size)) for size in wanted) else None
    if axes is None or wanted is None or len(wanted) < len(axes):
        return unknown_view(host, input, asked)
    expanded: list[tuple[Term, Term]] = []
    for at, target in enumerate(reversed(wanted), 1):
        # An axis that is added and stays 1 has the stride that `unsqueeze` would give it.
        own, stride = axes[-at] if at <= len(axes) else (ONE, expanded[0][0] * expanded[0][1] if expanded else ZERO)
        if target.value == -1 or host.facts.decide(algebra.equal(target, own)):
            expanded.insert(0, (own, stride))
        elif own == ONE:
            expanded.insert(0, (target, algebra.select(algebra.equal(target, ONE), stride, ZERO)))
        else:
            return unknown_view(host, input, asked)
    return with_axes(input, expanded)


@torch_op("broadcast_tensors", forms=Form.FUNCTION)
def _broadcast_tensors(call: Call, *operands: Value) -> Value | None:
    """Views of one shape, which is not known unless they had it already."""
    host = call.host
    given = [tensors.as_tensor(value) or host.unseen(aliases.storages_in(host, [value])).tensor for value in operands]
    if not given or UNKNOWN in operands:  # That may be a `*` of any length.
        return None
    if all(tensors.have_same_shape(host, given[0], tensor) for tensor in given):
        return TupleValue(tuple(given))
    host.aliasing.spread |= host.storages_in(given)
    note_restricted(host, given)
    views = [unknown_view(host, tensor) for tensor in given]
    return TupleValue(tuple(tensors.shaped_as(view, views[0]) for view in views))


@torch_op("view_as_real", forms=Form.FUNCTION)
def _view_as_real(call: Call, input: HostTensor) -> Value:
    """Each complex number as two real ones."""
    host = call.host
    view = replace(unknown_view(host, input), dtype=host.opaque().term, contiguous=tensors.is_contiguous(host, input))
    return tensors.with_count(host, view, tensors.numel(host, input) * 2)


@torch_op("expand_as", forms=Form.METHOD, implies_tensor=True)
def _expand_as(call: Call, input: HostTensor, other: Value) -> Value | None:
    model = tensors.as_tensor(other)
    return model and _expand(call, input, tensors.extents(call.host, model, False))


@torch_op("as_strided", implies_tensor=True)
def _as_strided(call: Call, input: HostTensor, size: Value, stride: Value, storage_offset: Value = NONE) -> Value:
    host = call.host
    sizes, strides = size_terms(host, [size]), size_terms(host, [stride])
    if sizes is None or strides is None or len(sizes) != len(strides):
        return unknown_view(host, input, sizes)
    start = input.start
    if storage_offset != NONE:
        # It counts from the start of the storage, in which a caller's tensor may lie anywhere.
        is_placed = input.storage.maker is Maker.TORCH and not input.start.mentions(Kind.OPAQUE)
        offset = as_size(storage_offset) if is_placed else None
        start = offset.term if offset else host.opaque().term
    return part(host, input, list(zip(sizes, strides, strict=True)), start)


@torch_op("unfold", forms=Form.METHOD, implies_tensor=True)
def _unfold(call: Call, input: HostTensor, dimension: Value, size: Value, step: Value) -> Value:
    axes = axes_in(call.host, input) or []
    at, width, pitch = axis_of(dimension, len(axes)), as_size(size), as_size(step)
    if at is None or width is None or pitch is None:
        return unknown_view(call.host, input)
    length, stride = axes[at]
    axes[at] = algebra.floordiv(length - width.term, pitch.term) + 1, stride * pitch.term
    return part(call.host, input, [*axes, (width.term, stride)], input.start)


@torch_op("diagonal", implies_tensor=True)
def _diagonal(
    call: Call, input: HostTensor, offset: Value = FIRST_AXIS, dim1: Value = FIRST_AXIS, dim2: Value = _SECOND_AXIS
) -> Value:
    axes = axes_in(call.host, input) or []
    crossed = axes_of([dim1, dim2], len(axes))
    if crossed is None or offset != Const(0):
        return unknown_view(call.host, input)
    (rows, row_stride), (columns, column_stride) = (axes[at] for at in crossed)
    others = [axis for at, axis in enumerate(axes) if at not in crossed]
    return part(call.host, input, [*others, (algebra.minimum(rows, columns), row_stride + column_stride)], input.start)
