"""The torch functions that fill a new tensor with another's elements, or with their products."""

from tile_analysis.launch import tensors
from tile_analysis.launch.containers import items_of
from tile_analysis.launch.host import Host
from tile_analysis.launch.values import Arguments, HostTensor
from tile_analysis.model import dtypes
from tile_analysis.model.terms import ONE, Term
from tile_analysis.model.values import UNKNOWN, TupleValue, Value

_SAME_SIZES = {"flip", "roll", "sort", "argsort"}
_PRODUCTS = {"matmul", "mm", "bmm"}
NAMES = {*_SAME_SIZES, *_PRODUCTS, "repeat", "pad", "masked_fill", "repeat_interleave", "index_select", "gather"}


def call(host: Host, name: str, tensor: HostTensor, arguments: Arguments) -> Value:
    """One of `NAMES`."""
    if not arguments.is_complete or "out" in arguments.keywords:
        return UNKNOWN
    sizes, first = tensors.sizes_of(host, tensor), arguments.get(0, "pad")
    if name in _PRODUCTS:
        return product(host, tensor, first or UNKNOWN)
    if name in ("sort", "argsort"):
        indices = tensors.fresh_tensor(host, tensors.dtype_term(dtypes.INT64), sizes, contiguous=False)
        values = tensors.fresh_tensor(host, tensor.dtype, sizes, contiguous=False)
        return indices if name == "argsort" else TupleValue((values, indices), ("values", "indices"))
    if name == "repeat_interleave" and not arguments.values:
        return UNKNOWN  # With one argument, it makes indices.
    new = sizes if name in _SAME_SIZES else None
    if name == "repeat" and sizes is not None and (counts := tensors.size_terms(host, arguments.positional)):
        padded = (ONE,) * (len(counts) - len(sizes)) + sizes
        return tensors.fresh_tensor(host, tensor.dtype, [a * b for a, b in zip(padded, counts, strict=False)])
    if name == "pad" and sizes is not None and (widths := items_of(first)):
        new = _padded(sizes, tensors.size_terms(host, [TupleValue(tuple(widths))]) or [])
    if name == "masked_fill" and isinstance(first, HostTensor) and tensors.sizes_of(host, first) == sizes:
        new = sizes
    return tensors.fresh_tensor(host, tensor.dtype, new, contiguous=False)


def _padded(sizes: tuple[Term, ...], widths: list[Term]) -> tuple[Term, ...] | None:
    """The widths come in pairs, from the last axis back."""
    extra = [before + after for before, after in zip(widths[::2], widths[1::2], strict=False)][::-1]
    kept = len(sizes) - len(extra)
    return None if kept < 0 else (*sizes[:kept], *map(Term.__add__, sizes[kept:], extra))


def product(host: Host, left: Value, right: Value) -> Value:
    if not isinstance(left, HostTensor) or not isinstance(right, HostTensor):
        return UNKNOWN
    dtype = host.opaque().term if tensors.may_autocast(host) else left.dtype
    one, other = (tensors.sizes_of(host, each) or () for each in (left, right))
    is_plain = min(len(one), len(other)) >= 2 and other[:-2] in ((), one[:-2])
    return tensors.fresh_tensor(host, dtype, (*one[:-1], other[-1]) if is_plain else None, contiguous=False)
