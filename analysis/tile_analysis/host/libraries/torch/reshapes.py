"""`view`, `reshape`, `flatten` and `unflatten`. torch raises unless the sizes fit, so what follows may rely on that."""

from collections.abc import Sequence
from dataclasses import replace

from tile_analysis.host import tensors
from tile_analysis.host.libraries.torch.arguments import FIRST_AXIS, LAST_AXIS, axis_of, integer, number_type
from tile_analysis.host.libraries.torch.registry import Call, Form, torch_op
from tile_analysis.host.libraries.torch.views import axes_in, regrouped, unknown_view, with_axes
from tile_analysis.host.shapes import extent, is_number, size_terms
from tile_analysis.host.state import Host
from tile_analysis.host.tensors import numel, product, sizes_of
from tile_analysis.host.values import Extents, HostTensor
from tile_analysis.model.specializations import contiguous_strides
from tile_analysis.model.values import NONE, Symbolic, Value
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import ONE, Term


def fitted(host: Host, whole: Term, sizes: Sequence[Term]) -> list[Term]:
    """The sizes into which `whole` elements are split, with the one that is given as -1 worked out."""
    given = [size for size in sizes if size.value != -1]
    # A size that we cannot follow may be -1 itself, and says nothing that a proof or a witness could use.
    known = [size for size in given if not size.mentions(Kind.OPAQUE) or size.leaves <= whole.leaves]
    divisor = product([size for size in known if not any(atom.args for atom in size.atoms)])
    if divisor.value != 0:
        host.facts = host.facts.assume(algebra.equal(algebra.floormod(whole, divisor)))
    if len(known) == len(sizes):
        host.facts = host.facts.assume(algebra.equal(whole, product(sizes)))
    return [algebra.floordiv(whole, product(given)) if size.value == -1 else size for size in sizes]


def _with_sizes(host: Host, tensor: HostTensor, sizes: Sequence[Term]) -> HostTensor:
    """The same elements under other sizes. Only for a contiguous tensor do we know the strides."""
    if tensors.is_contiguous(host, tensor):
        return replace(tensor, sizes=tuple(sizes), strides=None, contiguous=True, last_size=None)
    return unknown_view(host, tensor, sizes)


def _reshaped(host: Host, tensor: HostTensor, shape: Sequence[Value]) -> HostTensor:
    """`tensor.reshape(*shape)`, where the shape may be one of unknown length."""
    if (sizes := size_terms(host, shape)) is not None:
        return _with_sizes(host, tensor, fitted(host, numel(host, tensor), sizes))
    if _is_counted_shape(host, shape[0]):
        return regrouped(host, tensor, keeps_order=True)
    if not isinstance(shape[0], Extents) or shape[0].are_strides:
        return unknown_view(host, tensor)
    model = shape[0].tensor
    if model.last_size is not None and model.last_size.value == -1:
        rows = numel(host, replace(model, last_size=ONE))
        model = replace(model, last_size=algebra.floordiv(numel(host, tensor), rows))
    if tensors.is_contiguous(host, tensor):
        return tensors.shaped_as(replace(tensor, strides=None, contiguous=True), model)
    return tensors.shaped_as(unknown_view(host, tensor), model)


def _is_counted_shape(host: Host, value: Value) -> bool:
    return isinstance(value, Symbolic) and value.term in host.shapes.products


def _reinterpreted(host: Host, tensor: HostTensor, dtype: Term) -> HostTensor:
    """`tensor.view(dtype)`. A dtype of another width changes the sizes."""
    widths = {own.bits for term in (tensor.dtype, dtype) for own in tensors.possible_dtypes(host, term)}
    host.contents.forget(tensor.storage.candidates)  # Its bits are other numbers now.
    return replace(tensor if len(widths) == 1 else unknown_view(host, tensor), dtype=dtype)


@torch_op("view", forms=Form.METHOD, implies_tensor=True)
def _view(call: Call, input: HostTensor, *sizes: Value, size: Value = NONE, dtype: Value = NONE) -> Value:
    host, shape = call.host, sizes or [size]
    if not sizes and size == NONE:
        return _reinterpreted(host, input, tensors.dtype_argument(host, dtype, input.dtype))
    first = shape[0]
    # One unknown argument may be a dtype, as in `x.view(torch.int32)`.
    is_plain = isinstance(first, Symbolic) and first.type is None and first.term.atom is not None
    may_be_dtype = is_plain and len(shape) == 1 and not _is_counted_shape(host, first)
    if may_be_dtype and isinstance(first, Symbolic) and not is_number(host, first):
        return _reinterpreted(host, input, first.term)
    return _reshaped(host, input, shape)


@torch_op("reshape", implies_tensor=True)
def _reshape(call: Call, input: HostTensor, *sizes: Value, shape: Value = NONE) -> Value:
    return _reshaped(call.host, input, sizes or [shape])


@torch_op("view_as", "reshape_as", forms=Form.METHOD, implies_tensor=True)
def _reshape_as(call: Call, input: HostTensor, other: Value) -> Value:
    model = tensors.as_tensor(other)
    return _reshaped(call.host, input, [Extents(model)]) if model else unknown_view(call.host, input)


@torch_op("flatten", "ravel", implies_tensor=True)
def _flatten(call: Call, input: HostTensor, start_dim: Value = FIRST_AXIS, end_dim: Value = LAST_AXIS) -> Value | None:
    host, sizes = call.host, sizes_of(call.host, input)
    if number_type(start_dim) is not int:
        return None  # It may be a module's `flatten`, given a tensor.
    if (start_dim, end_dim) == (FIRST_AXIS, LAST_AXIS):
        return _with_sizes(host, input, [numel(host, input)])
    if sizes is None and (integer(start_dim), integer(end_dim)) == (0, -2):
        return _reshaped(host, input, [LAST_AXIS, extent(host, Extents(input), LAST_AXIS)])
    first, last = axis_of(start_dim, len(sizes or ())), axis_of(end_dim, len(sizes or ()))
    if sizes is None or first is None or last is None:
        return regrouped(host, input, keeps_order=True)
    return _with_sizes(host, input, [*sizes[:first], product(sizes[first : last + 1]), *sizes[last + 1 :]])


@torch_op("unflatten", implies_tensor=True)
def _unflatten(call: Call, input: HostTensor, dim: Value, sizes: Value) -> Value:
    host, axis, wanted = call.host, integer(dim), size_terms(call.host, [sizes])
    if axis is None or wanted is None:
        return unknown_view(host, input)
    parts = fitted(host, tensors.size_of(host, input, axis), wanted)
    axes = axes_in(host, input)
    if axes is None:
        fitted(host, numel(host, input), [*(size for size in wanted if size.value != -1), -ONE])
    at = axis_of(dim, len(axes or ()))
    if axes is None or at is None:
        return unknown_view(host, input)
    steps = [stride * axes[at][1] for stride in contiguous_strides(parts)]
    axes[at : at + 1] = zip(parts, steps, strict=True)
    return replace(with_axes(input, axes), contiguous=tensors.is_contiguous(host, input))
