"""The functions that fill a new tensor with the elements of others."""

from dataclasses import replace

from tile_analysis.host import tensors
from tile_analysis.host.containers import items_of
from tile_analysis.host.libraries.torch.arguments import FALSE_VALUE, FIRST_AXIS, LAST_AXIS, axis_of, number_type
from tile_analysis.host.libraries.torch.promotion import broadcast
from tile_analysis.host.libraries.torch.registry import Call, Form, torch_op
from tile_analysis.host.shapes import size_terms
from tile_analysis.host.tensors import fresh_tensor, sizes_of
from tile_analysis.host.values import HostList, HostTensor
from tile_analysis.model import dtypes
from tile_analysis.model.specializations import contiguous_strides
from tile_analysis.model.storages import Fill
from tile_analysis.model.values import NONE, TupleValue, Value, as_size
from tile_analysis.symbolic.terms import ONE, ZERO, Term, constant

_INT64 = tensors.dtype_term(dtypes.INT64)


def _unshaped(call: Call, dtype: Term) -> HostTensor:
    """A new tensor of which only the dtype is known."""
    return fresh_tensor(call.host, dtype, None, contiguous=False)


@torch_op("flip", "roll", ignores=("dims", "shifts"))
def _reordered(call: Call, input: HostTensor, *how: Value) -> Value:
    return tensors.rearranged(call.host, input, input.dtype)


@torch_op("tril", "triu", implies_tensor=True)
def _triangle(call: Call, input: HostTensor, diagonal: Value = NONE) -> Value:
    made = tensors.rearranged(call.host, input, input.dtype)
    return replace(made, contiguous=tensors.is_contiguous(call.host, input))


@torch_op("sort", "argsort", ignores=("stable",))
def _sort(call: Call, input: HostTensor, dim: Value = NONE, descending: Value = NONE) -> Value:
    values, indices = (tensors.rearranged(call.host, input, dtype) for dtype in (input.dtype, _INT64))
    if (sizes := sizes_of(call.host, input)) and len(sizes) == 1:
        count = sizes[0].value
        call.host.contents.fill(indices.storage, Fill("distinct", (0, count) if count else ()))
        call.host.contents.fill(values.storage, Fill("ascending") if descending in (NONE, FALSE_VALUE) else None)
    return indices if call.name == "argsort" else TupleValue((values, indices), ("values", "indices"))


@torch_op("topk", ignores=("largest", "sorted"))
def _topk(call: Call, input: HostTensor, k: Value = NONE, dim: Value = LAST_AXIS, *how: Value) -> Value:
    host, count = call.host, as_size(k)
    parts = [_unshaped(call, dtype) for dtype in (input.dtype, _INT64)]
    if count and dim == LAST_AXIS and sizes_of(host, input) != ():
        parts = [tensors.shaped_as(part, tensors.with_last_size(host, input, count.term)) for part in parts]
    return TupleValue(tuple(parts), ("values", "indices"))


@torch_op("index_select", "gather", "masked_select", ignores=("dim", "index", "mask", "sparse_grad"))
def _selected(call: Call, input: HostTensor, *how: Value) -> Value:
    return _unshaped(call, input.dtype)


@torch_op("repeat_interleave", ignores=("output_size",))
def _repeat_interleave(call: Call, input: HostTensor, repeats: Value, dim: Value = NONE) -> Value:
    """With no axis it gives a vector, whose length is in the data unless `repeats` is a number."""
    host = call.host
    if dim != NONE:
        return _unshaped(call, input.dtype)
    counts = size_terms(host, [repeats]) if number_type(repeats) is int else None
    length = tensors.numel(host, input) * counts[0] if counts else host.opaque().term
    return fresh_tensor(host, input.dtype, [length])


@torch_op("diff")
def _differences(call: Call, input: HostTensor) -> Value:
    """Between neighbours on the last axis, which is one shorter."""
    host = call.host
    shorter = tensors.with_last_size(host, input, tensors.size_of(host, input, -1) - 1)
    return tensors.rearranged(host, shorter, input.dtype)


@torch_op("masked_fill")
def _masked_fill(call: Call, input: HostTensor, mask: Value, value: Value) -> Value:
    condition = tensors.as_tensor(mask)
    if condition is None:
        return _unshaped(call, input.dtype)
    return tensors.rearranged(call.host, broadcast(call.host, [input, condition], input.dtype), input.dtype)


@torch_op("repeat", forms=Form.METHOD)
def _repeat(call: Call, input: HostTensor, *repeats: Value) -> Value:
    sizes, counts = sizes_of(call.host, input), size_terms(call.host, repeats)
    if sizes is None or counts is None or len(counts) < len(sizes):
        return _unshaped(call, input.dtype)
    padded = (ONE,) * (len(counts) - len(sizes)) + sizes
    return fresh_tensor(call.host, input.dtype, [size * count for size, count in zip(padded, counts, strict=True)])


@torch_op("pad", forms=Form.FUNCTIONAL)
def _pad(call: Call, input: HostTensor, pad: Value, mode: Value = NONE, value: Value = NONE) -> Value:
    """`F.pad`, whose widths come in pairs from the last axis back."""
    sizes, widths = sizes_of(call.host, input), size_terms(call.host, [pad])
    if sizes is None and widths is not None and len(widths) == 2:
        last = tensors.size_of(call.host, input, -1) + widths[0] + widths[1]
        return tensors.shaped_as(_unshaped(call, input.dtype), tensors.with_last_size(call.host, input, last))
    if sizes is None or widths is None or len(widths) % 2 or len(widths) > 2 * len(sizes):
        return _unshaped(call, input.dtype)
    padded = list(sizes)
    for at, width in enumerate(widths):
        padded[-1 - at // 2] += width
    # With four or five axes it may be taken for `channels_last`.
    is_contiguous = len(padded) < 2 or (len(padded) < 4 and tensors.is_contiguous(call.host, input))
    return fresh_tensor(call.host, input.dtype, padded, is_contiguous)


@torch_op("cat", "concat", "concatenate", "stack", forms=Form.FUNCTION)
def _join(call: Call, tensors: Value, dim: Value = FIRST_AXIS) -> Value:
    if isinstance(tensors, HostList) and tensors.has_only_vectors and call.name != "stack":
        return fresh_tensor(call.host, call.host.opaque().term, [call.host.opaque().term])
    parts = items_of(tensors) or []
    known = [part for part in parts if isinstance(part, HostTensor)]
    if not known or len(known) < len(parts):
        return _unshaped(call, call.host.opaque().term)
    return _joined(call, known, dim)


def _joined(call: Call, parts: list[HostTensor], dim: Value) -> HostTensor:
    """The result of `cat` or `stack` on tensors that are all known."""
    host, is_stack = call.host, call.name == "stack"
    dtype = parts[0].dtype if len({part.dtype for part in parts}) == 1 else host.opaque().term
    shapes = [sizes_of(host, part) or () for part in parts]
    if is_stack:  # It raises unless all have one shape, so any that is known will do.
        shapes = [shape or max(shapes, key=len) for shape in shapes]
    sizes = list(shapes[0])
    axis = axis_of(dim, len(sizes) + is_stack)
    if axis is None or not sizes or len(set(map(len, shapes))) > 1:
        return _unshaped(call, dtype)
    if is_stack:
        sizes.insert(axis, constant(len(parts)))
    else:
        sizes[axis] = sum((shape[axis] for shape in shapes), ZERO)
    # The result is `channels_last` if all the parts look so, and else contiguous.
    is_plain = [tensors.strides_of(host, part) == contiguous_strides(shapes[at]) for at, part in enumerate(parts)]
    return fresh_tensor(host, dtype, sizes, contiguous={len(sizes), len(shapes[0])}.isdisjoint((4, 5)) or any(is_plain))


@torch_op("embedding", forms=Form.FUNCTIONAL, ignores=("padding_idx", "scale_grad_by_freq", "sparse"))
def _embedding(call: Call, input: HostTensor, weight: Value) -> Value | None:
    host, table = call.host, tensors.as_tensor(weight)
    if table is None:
        return None
    sizes = sizes_of(host, input)
    return fresh_tensor(host, table.dtype, None if sizes is None else [*sizes, tensors.size_of(host, table, -1)])
