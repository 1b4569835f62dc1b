"""The views of a part of a tensor: subscripts, `narrow`, `select`, `split`, `chunk` and `unbind`."""

from collections.abc import Sequence
from dataclasses import replace

from tile_analysis.host import tensors
from tile_analysis.host.containers import items_of
from tile_analysis.host.libraries.torch.arguments import FIRST_AXIS, axis_of, integer
from tile_analysis.host.libraries.torch.registry import Call, torch_op
from tile_analysis.host.libraries.torch.views import Axis, axes_in, new_axis, part, unknown_view
from tile_analysis.host.shapes import size_terms
from tile_analysis.host.state import Host
from tile_analysis.host.values import ELLIPSIS, HostTensor
from tile_analysis.model.values import NONE, Const, SliceValue, TupleValue, Value, as_size
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.terms import ONE, ZERO, Term, constant

_MOST_PARTS = 16
_WHOLE = SliceValue(NONE, NONE, NONE)


def indexed(host: Host, tensor: HostTensor, index: Value) -> Value:
    """`x[0]`, `x[:, :n]` and the like. Any index but constants, slices, None and `...` gives an unknown view."""
    axes = axes_in(host, tensor)
    items = index.items if isinstance(index, TupleValue) else (index,)
    spare = len(axes or ()) - sum(item not in (NONE, ELLIPSIS) for item in items)
    if axes is None or spare < 0 or items.count(ELLIPSIS) > 1:
        return unknown_view(host, tensor)
    gap = items.index(ELLIPSIS) if ELLIPSIS in items else len(items)
    kept, start = list[Axis](), tensor.start
    for item in (*items[:gap], *[_WHOLE] * spare, *items[gap + 1 :]):
        if item == NONE:
            kept.append(new_axis(axes))
            continue
        size, stride = axes.pop(0)
        if isinstance(item, SliceValue) and (step := _step_of(item)):
            kept.append((algebra.cdiv(_slice_length(host, replace(item, step=NONE), size), step), stride * step))
            first = ZERO if item.start == NONE else _position(item.start, size)
        elif integer(item) is not None:
            first = _position(item, size)
        else:
            return unknown_view(host, tensor)
        start += (first or host.opaque().term) * stride
    return part(host, tensor, kept, start)


def _step_of(item: SliceValue) -> Term | None:
    """A slice's step, if it is a positive constant."""
    if item.step == NONE:
        return ONE
    step = integer(item.step)
    return constant(step) if step and step > 0 else None


def _position(index: Value, size: Term) -> Term | None:
    """A constant index into an axis of this size, counted from the front."""
    at = integer(index)
    if at is None:
        return None
    return constant(at) if at >= 0 else algebra.maximum(ZERO, size + at)


def _slice_length(host: Host, item: SliceValue, size: Term) -> Term:
    """How many elements a slice with no step takes from an axis of this size."""
    if item.start == NONE and item.stop == NONE:
        return size
    known = item.as_slice()
    if known is not None and size.value is not None and size.value < 2**62:
        return constant(len(range(size.value)[known]))
    if known is None or (known.start or 0) < 0 or (known.stop is not None and known.stop >= 0):
        return _length_between_bounds(host, known, size) or host.opaque().term
    return algebra.maximum(ZERO, size + (known.stop or 0) - (known.start or 0))


def _length_between_bounds(host: Host, part: slice | None, size: Term) -> Term | None:
    """`stop - start` for constants that are known to be on the axis.

    A stop that is computed gives no length: `empty(n + 16)[:n]` is there so that a kernel may run over it.
    """
    if part is None or part.stop is None or not 0 <= (part.start or 0) <= part.stop:
        return None
    is_on_axis = host.facts.decide(algebra.at_most(constant(part.stop), size))
    return constant(part.stop - (part.start or 0)) if is_on_axis else None


def _narrowed(host: Host, tensor: HostTensor, dim: Value, first: Term, length: Term) -> HostTensor:
    """The view of `length` elements along one axis, from `first` on."""
    axes = axes_in(host, tensor) or []
    at = axis_of(dim, len(axes))
    if at is None or host.facts.decide(algebra.less(first, ZERO)) is not False:
        return unknown_view(host, tensor)
    stride = axes[at][1]
    axes[at] = length, stride
    return part(host, tensor, axes, tensor.start + first * stride)


@torch_op("narrow", implies_tensor=True)
def _narrow(call: Call, input: HostTensor, dim: Value, start: Value, length: Value) -> Value:
    first, count = as_size(start), as_size(length)
    if first is None or count is None:
        return unknown_view(call.host, input)
    return _narrowed(call.host, input, dim, first.term, count.term)


@torch_op("select")
def _select(call: Call, input: HostTensor, dim: Value, index: Value) -> Value:
    at = axis_of(dim, len(tensors.sizes_of(call.host, input) or ()))
    if at is None:
        return unknown_view(call.host, input)
    return indexed(call.host, input, TupleValue((*[_WHOLE] * at, index)))


def _known_length(host: Host, tensor: HostTensor, dim: Value) -> int | None:
    sizes = tensors.sizes_of(host, tensor) or ()
    at = axis_of(dim, len(sizes))
    return None if at is None else sizes[at].value


def _pieces(host: Host, tensor: HostTensor, dim: Value, lengths: Sequence[Term]) -> Value | None:
    """A tuple of views that follow one another along an axis. None if they are too many."""
    if len(lengths) > _MOST_PARTS:
        return None
    return TupleValue(
        tuple(_narrowed(host, tensor, dim, sum(lengths[:at], ZERO), length) for at, length in enumerate(lengths))
    )


def _even_lengths(whole: int, step: int) -> list[Term]:
    return [constant(min(step, whole - first)) for first in range(0, whole, step)[: _MOST_PARTS + 1]]


@torch_op("split")
def _split(call: Call, input: HostTensor, split_size: Value, dim: Value = FIRST_AXIS) -> Value | None:
    host = call.host
    if items_of(split_size):
        return _pieces(host, input, dim, size_terms(host, [split_size]) or [])
    whole, step = _known_length(host, input, dim), integer(split_size)
    return _pieces(host, input, dim, _even_lengths(whole, step)) if whole and step and step > 0 else None


@torch_op("chunk")
def _chunk(call: Call, input: HostTensor, chunks: Value, dim: Value = FIRST_AXIS) -> Value | None:
    host, whole, count = call.host, _known_length(call.host, input, dim), integer(chunks)
    if count is None or count < 1:
        return None
    if whole:
        return _pieces(host, input, dim, _even_lengths(whole, -(-whole // count)))
    return TupleValue(tuple(unknown_view(host, input) for _ in range(count))) if count <= _MOST_PARTS else None


@torch_op("unbind")
def _unbind(call: Call, input: HostTensor, dim: Value = FIRST_AXIS) -> Value | None:
    count = _known_length(call.host, input, dim)
    if count is None or count > _MOST_PARTS:
        return None
    return TupleValue(tuple(_select(call, input, dim, Const(at)) for at in range(count)))
