"""Views of a host tensor: their sizes and strides, and where in it they start."""

from collections.abc import Sequence
from dataclasses import replace

from tile_analysis.launch.containers import items_of
from tile_analysis.launch.host import Host
from tile_analysis.launch.tensors import (
    dtype_argument,
    extents,
    fresh_tensor,
    is_contiguous,
    numel,
    product,
    size_terms,
    sizes_of,
    strides_of,
)
from tile_analysis.launch.values import ELLIPSIS, Arguments, HostTensor
from tile_analysis.model import algebra
from tile_analysis.model.terms import ONE, ZERO, Kind, Term, constant
from tile_analysis.model.values import (
    NONE,
    UNKNOWN,
    Const,
    SliceValue,
    Symbolic,
    TupleValue,
    Value,
    as_size,
    of_term,
)

_SYNONYMS = {"swapaxes": "transpose", "broadcast_to": "expand", "ravel": "flatten"}
MOST_PARTS = 16
_WHOLE = SliceValue(NONE, NONE, NONE)


def unknown_view(host: Host, tensor: HostTensor, sizes: Sequence[Term] | None = None) -> HostTensor:
    view = fresh_tensor(host, tensor.dtype, sizes, contiguous=False)
    return replace(view, viewed=tensor.viewed or tensor.storage, start=host.opaque().term)


def view(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    sizes, strides = sizes_of(host, tensor), strides_of(host, tensor)
    if arguments.keywords.keys() == {"dim"} and not arguments.positional:
        arguments = Arguments(list(arguments.values))
    if name.endswith("_as") and isinstance(model := arguments.get(0, "other"), HostTensor):
        name, arguments = name.removesuffix("_as"), Arguments([extents(host, model, False)])
    name = _SYNONYMS.get(name, name)
    if arguments.keywords:
        return unknown_view(
            host, replace(tensor, dtype=dtype_argument(host, arguments.keywords.get("dtype"), tensor.dtype))
        )
    if name in ("view", "reshape") or (name == "flatten" and not arguments.positional):
        return _reshaped(host, tensor, arguments.positional or [Const(-1)])
    given = size_terms(host, arguments.positional) or []
    if name == "expand" and sizes is not None and strides is not None and len(given) >= len(sizes):
        return _expanded(
            host, tensor, given, (*[(ONE, ZERO)] * (len(given) - len(sizes)), *zip(sizes, strides, strict=True))
        )
    if name == "narrow" and len(given) == 3 and (part := narrowed(host, tensor, *given)):
        return part
    axes = [each.value for each in given if each.value is not None]
    if sizes is None or strides is None or len(axes) < len(given):
        return unknown_view(host, tensor)
    rank, order = len(sizes), list(range(len(sizes)))
    if name == "unsqueeze" and len(axes) == 1 and -rank - 1 <= axes[0] <= rank:
        at = axes[0] % (rank + 1)
        step = sizes[at] * strides[at] if at < rank else ONE
        return replace(tensor, sizes=(*sizes[:at], ONE, *sizes[at:]), strides=(*strides[:at], step, *strides[at:]))
    is_in_range = all(-rank <= each < rank for each in axes)
    if name == "flatten" and len(axes) < 3 and is_in_range:
        first, last = axes[0] % rank, [*axes, -1][1] % rank + 1
        merged = (*sizes[:first], product(sizes[first:last]), *sizes[last:])
        return _reshaped(host, tensor, [TupleValue(tuple(map(of_term, merged)))])
    squeezed = [each % rank for each in axes] if is_in_range else []
    if name == "squeeze" and is_in_range and all(sizes[at].value is not None for at in squeezed or order):
        kept = [at for at in order if sizes[at] != ONE or at not in (squeezed or order)]
        return replace(tensor, sizes=tuple(sizes[at] for at in kept), strides=tuple(strides[at] for at in kept))
    if name == "t":
        order.reverse()
    elif name == "transpose" and len(axes) == 2 and is_in_range:
        order[axes[0]], order[axes[1]] = order[axes[1]], order[axes[0]]
    elif name == "permute" and rank and sorted(each % rank for each in axes) == order:
        order = axes
    else:
        return unknown_view(host, tensor)
    return replace(
        tensor, sizes=tuple(sizes[at] for at in order), strides=tuple(strides[at] for at in order), contiguous=False
    )


def narrowed(host: Host, tensor: HostTensor, axis: Term, first: Term, length: Term) -> HostTensor | None:
    sizes, strides = sizes_of(host, tensor), strides_of(host, tensor)
    if sizes is None or strides is None or axis.value is None or not -len(sizes) <= axis.value < len(sizes):
        return None
    if host.facts.decide(algebra.less(first, ZERO)) is not False:
        return None
    at = axis.value % len(sizes)
    new_sizes, start = (*sizes[:at], length, *sizes[at + 1 :]), tensor.start + first * strides[at]
    return HostTensor(
        host.fresh_name(), tensor.dtype, new_sizes, strides, viewed=tensor.viewed or tensor.storage, start=start
    )


def pieces(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    """`split` and `chunk`."""
    given = arguments.get(0, "chunks" if name == "chunk" else "split_size") or UNKNOWN
    axis, sizes = as_size(arguments.get(1, "dim") or Const(0)), sizes_of(host, tensor) or ()
    number = given.value if isinstance(given, Const) and isinstance(given.value, int) and given.value > 0 else None
    is_known = axis is not None and axis.value is not None and -len(sizes) <= axis.value < len(sizes)
    whole = sizes[axis.value].value if is_known and axis and axis.value is not None else None
    lengths = size_terms(host, [given]) if name == "split" and items_of(given) else None
    if number and whole:
        step = -(-whole // number) if name == "chunk" else number
        lengths = [constant(min(step, whole - each)) for each in range(0, whole, step)[: MOST_PARTS + 1]]
    count = len(lengths) if lengths else number if name == "chunk" else None
    if not count or count > MOST_PARTS:
        return UNKNOWN
    parts = [
        axis and lengths and narrowed(host, tensor, axis.term, sum(lengths[:at], ZERO), lengths[at])
        for at in range(count)
    ]
    return TupleValue(tuple(each or unknown_view(host, tensor) for each in parts))


def _expanded(host: Host, tensor: HostTensor, wanted: Sequence[Term], axes: Sequence[tuple[Term, Term]]) -> HostTensor:
    pairs = [
        (size, stride) if target.value == -1 or target == size else (target, ZERO) if size == ONE else None
        for target, (size, stride) in zip(wanted, axes, strict=True)
    ]
    if None in pairs:
        return unknown_view(host, tensor)
    sizes, strides = (tuple(each[at] for each in pairs if each) for at in range(2))
    return replace(tensor, sizes=sizes, strides=strides, contiguous=False)


def _reshaped(host: Host, tensor: HostTensor, values: Sequence[Value]) -> Value:
    sizes = size_terms(host, values)
    if sizes is None or any(each.mentions(Kind.TEXT) for each in sizes):
        # One unknown argument may be a dtype, as in `x.view(torch.int32)`.
        first = values[0]
        may_be_dtype = isinstance(first, Symbolic) and first.type is None
        return unknown_view(
            host, replace(tensor, dtype=first.term) if may_be_dtype and isinstance(first, Symbolic) else tensor
        )
    rest = product([each for each in sizes if each.value != -1])
    if (rest.value or 0) > 1 and numel(host, tensor).value is None:
        # torch raises otherwise.
        host.facts = host.facts.assume(algebra.equal(algebra.floormod(numel(host, tensor), rest)))
    sizes = [algebra.floordiv(numel(host, tensor), rest) if each.value == -1 else each for each in sizes]
    if is_contiguous(host, tensor):
        return replace(tensor, sizes=tuple(sizes), strides=None, contiguous=True)
    return unknown_view(host, tensor, sizes)


def indexed(host: Host, tensor: HostTensor, index: Value) -> Value:
    """`x[0]` and `x[:, :n]`"""
    sizes, strides = sizes_of(host, tensor), strides_of(host, tensor)
    parts = index.items if isinstance(index, TupleValue) else (index,)
    spare = len(sizes or ()) - sum(each not in (NONE, ELLIPSIS) for each in parts)
    if sizes is None or strides is None or spare < 0 or parts.count(ELLIPSIS) > 1:
        return unknown_view(host, tensor)
    gap = parts.index(ELLIPSIS) if ELLIPSIS in parts else len(parts)
    kept, start, axes = [], tensor.start, list(zip(sizes, strides, strict=True))
    for part in (*parts[:gap], *[_WHOLE] * spare, *parts[gap + 1 :]):
        if part == NONE:
            kept.append((ONE, axes[0][0] * axes[0][1] if axes else ONE))
            continue
        size, stride = axes.pop(0)
        step = _step_of(part)
        if isinstance(part, SliceValue) and step is not None:
            kept.append((algebra.cdiv(_slice_length(host, replace(part, step=NONE), size), step), stride * step))
            first = ZERO if part.start == NONE else _position(part.start, size)
        elif isinstance(part, Const) and type(part.value) is int:
            first = _position(part, size)
        else:
            return unknown_view(host, tensor)
        start += (first or host.opaque().term) * stride
    new_sizes, new_strides = (tuple(pair[at] for pair in kept) for at in range(2))
    viewed = tensor.viewed or tensor.storage
    return HostTensor(host.fresh_name(), tensor.dtype, new_sizes, new_strides, viewed=viewed, start=start)


def _step_of(part: Value) -> Term | None:
    step = getattr(part, "step", None)
    return (
        ONE
        if step == NONE
        else constant(step.value)
        if isinstance(step, Const) and type(step.value) is int and step.value > 0
        else None
    )


def _position(index: Value, size: Term) -> Term | None:
    if not isinstance(index, Const) or not isinstance(index.value, int):
        return None
    return constant(index.value) if index.value >= 0 else algebra.maximum(ZERO, size + index.value)


def _slice_length(host: Host, part: SliceValue, size: Term) -> Term:
    if part.start == NONE and part.stop == NONE:
        return size
    known = part.as_slice()
    if known is not None and size.value is not None and size.value < 2**62:
        return constant(len(range(size.value)[known]))
    if known is None or (known.start or 0) < 0 or (known.stop is not None and known.stop >= 0):
        return host.opaque().term
    return algebra.maximum(ZERO, size + (known.stop or 0) - (known.start or 0))
