"""What host code can ask of a torch tensor: its dtype, sizes and strides, and the views that change them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from tile_analysis.launch.containers import element, items_of
from tile_analysis.launch.host import Host
from tile_analysis.launch.values import Arguments, Extents, HostTensor
from tile_analysis.model import algebra, dtypes
from tile_analysis.model.dtypes import DType, DTypes
from tile_analysis.model.launches import Layout, contiguous_strides
from tile_analysis.model.terms import ONE, ZERO, Kind, Term, constant, symbol
from tile_analysis.model.values import (
    NONE,
    UNKNOWN,
    Const,
    External,
    Method,
    SliceValue,
    Symbolic,
    TupleValue,
    Value,
    as_size,
    of_term,
)

_TORCH_NAMES = {"half": "fp16", "float": "fp32", "double": "fp64", "long": "int64", "int": "int32", "short": "int16"}
_TORCH_NAMES |= {"float8_e4m3fn": "fp8e4nv", "float8_e5m2": "fp8e5", "float8_e4m3fnuz": "fp8e4b8"}
_TORCH_NAMES |= {"float8_e5m2fnuz": "fp8e5b16"}
DEVICE = External("torch.device")
_UNCHANGED = {"cuda", "detach", "requires_grad_", "normal_", "uniform_", "fill_", "zero_", "copy_", "add_", "mul_"}
_UNCHANGED |= {"sub_", "div_", "neg_", "clamp_", "masked_fill_"}
# These keep the sizes, and the dtype if it is a float.
FLOAT_PRESERVING = {"abs", "tanh", "sigmoid", "exp", "log", "sqrt", "relu", "softmax", "clamp", "neg", "tril", "triu"}
_QUERIES = {"size", "stride", "numel", "nelement", "dim", "ndimension", "element_size", "is_contiguous"}
_VIEWS = {"view", "reshape", "flatten", "t", "transpose", "permute", "unsqueeze", "squeeze", "expand", "view_as"}
_VIEWS |= {"narrow", "ravel", "unflatten", "as_strided", "expand_as", "reshape_as", "movedim", "diagonal", "unfold"}
_CASTS = {"to", "type", "type_as", "float", "half", "bfloat16", "double", "long", "int", "bool"}
METHODS = {*_UNCHANGED, *FLOAT_PRESERVING, *_QUERIES, *_VIEWS, *_CASTS, "contiguous", "clone"}
METHODS |= {"new_empty", "new_zeros", "new_ones", "new_full"}
ATTRIBUTES = {"shape", "dtype", "ndim", "device", "is_cuda", "T", "mT"}
# No other object that is passed to a kernel has these.
TELLTALES = {"stride", "numel", "contiguous", "is_contiguous", "is_cuda", "element_size", "new_empty"}


def torch_dtype(name: str) -> Symbolic | None:
    dtype = dtypes.named(_TORCH_NAMES.get(name, name))
    return dtype and Symbolic(dtype_term(dtype), dtype_term(dtype))


def dtype_term(dtype: DType) -> Term:
    return symbol(Kind.TEXT, f"torch.{dtype.name}")


def possible_dtypes(host: Host, term: Term) -> DTypes:
    atom = host.facts.simplify(term).atom
    if atom is not None and atom.op == "select":
        return possible_dtypes(host, atom.args[1]) | possible_dtypes(host, atom.args[2])
    dtype = dtypes.named(atom.name.removeprefix("torch.")) if atom and atom.op == Kind.TEXT else None
    return dtypes.only(dtype) if dtype else dtypes.SCALARS


def as_tensor(value: Value | None) -> HostTensor | None:
    """A tensor, or an unknown object seen as one."""
    if isinstance(value, HostTensor):
        return value
    atom = value.term.atom if isinstance(value, Symbolic) and value.type is None else None
    if atom is None or atom.op not in (Kind.INPUT, Kind.OPAQUE):
        return None
    kind = Kind.SIZE if atom.op == Kind.INPUT else Kind.OPAQUE
    return HostTensor(atom.name, symbol(Kind.OPAQUE, _of(atom.name, "dtype")), shaped_like=atom.name, kind=kind)


def _of(name: str, part: str) -> str:
    """`x.shape[0]`, keeping whatever makes the name unique at its end."""
    visible, mark, serial = name.partition("#")
    return f"{visible}.{part}{mark}{serial}"


def disturb(host: Host, value: Value) -> None:
    """Its sizes or its dtype may have changed in place, under all its names."""
    if isinstance(value, HostTensor):
        host.disturbed.add(value.storage)


def fresh_tensor(host: Host, dtype: Term, sizes: Sequence[Term] | None, contiguous: bool = True) -> HostTensor:
    name = host.fresh_name()
    return HostTensor(name, dtype, None if sizes is None else tuple(sizes), None, contiguous, name)


def rank_term(host: Host, tensor: HostTensor) -> Term:
    if tensor.sizes is not None:
        return constant(len(tensor.sizes))
    return host.facts.simplify(symbol(tensor.kind, _of(tensor.shaped_like, "ndim")))


def sizes_of(host: Host, tensor: HostTensor) -> tuple[Term, ...] | None:
    rank = rank_term(host, tensor).value
    if tensor.sizes is not None or rank is None or not 0 <= rank < 16:
        return tensor.sizes
    return tuple(symbol(tensor.kind, _of(tensor.shaped_like, f"shape[{axis}]")) for axis in range(rank))


def product(terms: Sequence[Term]) -> Term:
    return reduce(Term.__mul__, terms, ONE)


def _contiguity(tensor: HostTensor) -> Term:
    return algebra.truth(symbol(Kind.STRIDE, _of(tensor.storage, "is_contiguous()")))


def is_contiguous(host: Host, tensor: HostTensor) -> bool:
    return tensor.contiguous or (tensor.strides is None and bool(host.facts.decide(_contiguity(tensor))))


def strides_of(host: Host, tensor: HostTensor) -> tuple[Term, ...] | None:
    sizes = sizes_of(host, tensor)
    if tensor.strides is not None or sizes is None:
        return tensor.strides
    if is_contiguous(host, tensor):
        return contiguous_strides(sizes)
    return _named_strides(tensor, len(sizes))


def _named_strides(tensor: HostTensor, rank: int) -> tuple[Term, ...]:
    return tuple(symbol(Kind.STRIDE, _of(tensor.storage, f"stride({axis})")) for axis in range(rank))


def numel(host: Host, tensor: HostTensor) -> Term:
    sizes = sizes_of(host, tensor)
    return symbol(tensor.kind, _of(tensor.shaped_like, "numel()")) if sizes is None else product(sizes)


def layout(host: Host, parameter: str, tensor: HostTensor) -> Layout:
    def condensed(terms: tuple[Term, ...] | None) -> tuple[Term, ...] | None:
        return terms and tuple(host.condensed(host.facts.simplify(each)) for each in terms)

    relate_axes(host, tensor)
    sizes, contiguous = condensed(sizes_of(host, tensor)), is_contiguous(host, tensor)
    is_allocated = "#" in tensor.storage and not tensor.viewed and sizes is not None
    place = (parameter, tensor.viewed or tensor.storage, tensor.start)
    known = Layout(
        *place,
        sizes,
        condensed(strides_of(host, tensor)),
        numel(host, tensor) if sizes is None else product(sizes),
        contiguous,
        is_allocated,
    )
    axes, rank = host.axes_named.get(tensor.shaped_like, ()), rank_term(host, tensor)
    is_rank_tested = any(not rank.leaves.isdisjoint(each.leaves) for each in host.facts.conditions)
    if (
        sizes is not None
        or tensor.kind is not Kind.SIZE
        or is_rank_tested
        or not 0 <= min(axes, default=-1) <= max(axes) < 16
    ):
        return known
    likely = tuple(symbol(Kind.SIZE, _of(tensor.shaped_like, f"shape[{axis}]")) for axis in range(max(axes) + 1))
    strides = _named_strides(tensor, len(likely))
    return known._replace(likely=known._replace(sizes=likely, strides=strides, elements=product(likely)))


def extents(host: Host, tensor: HostTensor, are_strides: bool) -> Value:
    terms = strides_of(host, tensor) if are_strides else sizes_of(host, tensor)
    return Extents(tensor, are_strides) if terms is None else TupleValue(tuple(map(of_term, terms)))


def sequence_items(host: Host, value: Value) -> list[Value] | None:
    """As `items_of`, and a `.shape` counts once its rank is known."""
    return items_of(extents(host, value.tensor, value.are_strides) if isinstance(value, Extents) else value)


def extent(host: Host, whole: Extents, index: Value) -> Value:
    known, tensor = extents(host, whole.tensor, whole.are_strides), whole.tensor
    if isinstance(known, TupleValue):
        found = element(list(known.items), index)
        return TupleValue(tuple(found)) if isinstance(found, list) else found
    if not isinstance(index, Const) or not isinstance(index.value, int):
        return UNKNOWN
    host.axes_named.setdefault(tensor.shaped_like, set()).add(index.value)
    if not whole.are_strides:
        return of_term(symbol(tensor.kind, _of(tensor.shaped_like, f"shape[{index.value}]")))
    if index.value == -1 and is_contiguous(host, tensor):
        return Const(1)
    return of_term(symbol(Kind.STRIDE, _of(tensor.storage, f"stride({index.value})")))


def relate_axes(host: Host, tensor: HostTensor) -> None:
    """Once the rank is known, `x.shape[-1]` that was asked for earlier is one of the sizes."""
    sizes, named = sizes_of(host, tensor), host.axes_named.get(tensor.shaped_like, ())
    for axis in sorted(named) if tensor.sizes is None else ():
        if sizes is not None and -len(sizes) <= axis < 0:
            earlier = symbol(tensor.kind, _of(tensor.shaped_like, f"shape[{axis}]"))
            host.facts = host.facts.assume(algebra.equal(earlier, sizes[axis]))


def unpack(host: Host, whole: Extents, count: int) -> Value:
    """`M, N = x.shape` tells the rank."""
    tensor = whole.tensor
    count_before = numel(host, tensor)
    host.facts = host.facts.assume(algebra.equal(rank_term(host, tensor), constant(count)))
    if any(count_before.atom in each.leaves for each in host.facts.conditions):
        host.facts = host.facts.assume(algebra.equal(count_before, numel(host, tensor)))
    relate_axes(host, tensor)
    return extents(host, tensor, whole.are_strides)


def attribute(host: Host, tensor: HostTensor, name: str) -> Value:
    if name in METHODS:
        return Method(tensor, name)
    match name:
        case "shape":
            return extents(host, tensor, False)
        case "data":
            return tensor
        case "dtype":
            return Symbolic(tensor.dtype, tensor.dtype)
        case "ndim":
            return of_term(rank_term(host, tensor))
        case "T" | "mT":
            return _view(host, tensor, "t" if name == "T" else "transpose", Arguments([Const(-2), Const(-1)]))
    return {"device": DEVICE, "is_cuda": Const(True)}.get(name, UNKNOWN)


def size_terms(host: Host, values: Sequence[Value]) -> list[Term] | None:
    """Sizes given one by one, or as one sequence."""
    if len(values) == 1 and not (isinstance(values[0], Const) or getattr(values[0], "type", None) is int):
        single = values[0]
        spread = items_of(extents(host, single.tensor, False) if isinstance(single, Extents) else single)
        if spread is None:
            is_number = isinstance(single, Symbolic) and single.term.atom is None
            return [single.term] if is_number and isinstance(single, Symbolic) else None
        values = spread
    return [size.term if (size := as_size(each)) else host.opaque().term for each in values]


def call_method(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    if name in _UNCHANGED:
        return tensor
    if not arguments.is_complete:
        return UNKNOWN
    if name in _QUERIES:
        return _query(host, tensor, name, arguments.get(0, "dim"))
    if name in _VIEWS:
        return _view(host, tensor, name, arguments)
    if name in _CASTS:
        return _cast(host, tensor, name, arguments)
    if name == "contiguous" and not arguments.keywords:
        is_kept = tensor.strides is None or tensor.strides == contiguous_strides(tensor.sizes or ())
        is_copied = not is_kept and not any(each.mentions(Kind.STRIDE) for each in tensor.strides or ())
        result = tensor if is_kept else (like if is_copied else _copy_or_view)(host, tensor, tensor.dtype)
        return replace(result, strides=None, contiguous=True)
    is_plain = all(isinstance(each, Const) for each in arguments.values)
    bounds = arguments.values if name == "clamp" else ()
    if not all(isinstance(each, Const) or getattr(each, "type", None) for each in bounds):
        return fresh_tensor(host, host.opaque().term, None, contiguous=False)  # A tensor among them broadcasts.
    if name in FLOAT_PRESERVING and not (is_plain and possible_dtypes(host, tensor.dtype) <= dtypes.FLOATS):
        return like(host, tensor, host.opaque().term)
    return like(host, tensor, tensor.dtype)


def like(host: Host, tensor: HostTensor, dtype: Term) -> HostTensor:
    """A new tensor of the same sizes. torch keeps a dense layout, and makes any other one dense."""
    contiguous = is_contiguous(host, tensor)
    strides = tensor.strides if not contiguous and _is_dense(tensor) else None
    return HostTensor(host.fresh_name(), dtype, tensor.sizes, strides, contiguous, tensor.shaped_like, tensor.kind)


def _is_dense(tensor: HostTensor) -> bool:
    """Whether its strides are those of a contiguous tensor with the axes in some other order."""
    axes, step = list(zip(tensor.sizes or (), tensor.strides or (), strict=False)), ONE
    while axis := next((each for each in axes if each[1] == step), None):
        axes.remove(axis)
        step *= axis[0]
    return tensor.strides is not None and not axes


def _copy_or_view(host: Host, tensor: HostTensor, dtype: Term) -> HostTensor:
    """What torch copies only if it must."""
    return replace(like(host, tensor, dtype), viewed=tensor.viewed or tensor.storage, start=host.opaque().term)


def _query(host: Host, tensor: HostTensor, name: str, axis: Value | None) -> Value:
    if name in ("size", "stride"):
        return (
            extents(host, tensor, name == "stride")
            if axis is None
            else extent(host, Extents(tensor, name == "stride"), axis)
        )
    if name == "is_contiguous":
        if is_contiguous(host, tensor) or tensor.strides == contiguous_strides(tensor.sizes or ()):
            return Const(True)
        return of_term(_contiguity(tensor), bool) if tensor.strides is None else host.opaque(bool)
    if name == "element_size":
        dtype = dtypes.sole(possible_dtypes(host, tensor.dtype))
        return (
            Const(max(dtype.bits // 8, 1))
            if dtype
            else of_term(symbol(Kind.OPAQUE, f"element_size#{tensor.dtype.key}"))
        )
    return of_term(numel(host, tensor) if name in ("numel", "nelement") else rank_term(host, tensor))


def dtype_argument(host: Host, value: Value | None, default: Term) -> Term:
    if value is None or value == NONE:
        return default
    if isinstance(value, HostTensor):
        return value.dtype
    is_dtype = isinstance(value, Symbolic) and value.type is None
    return value.term if is_dtype and isinstance(value, Symbolic) else host.opaque().term


def _cast(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    if named := torch_dtype(name):
        return _converted(host, tensor, named.term)
    given = [each for each in arguments.positional if name == "type" or not (each == DEVICE or isinstance(each, Const))]
    wanted = arguments.keywords.get("dtype") or next(iter(given), None)
    if "copy" in arguments.keywords:
        return like(host, tensor, dtype_argument(host, wanted, tensor.dtype))
    return tensor if wanted is None else _converted(host, tensor, dtype_argument(host, wanted, tensor.dtype))


def _converted(host: Host, tensor: HostTensor, dtype: Term) -> HostTensor:
    is_same = host.facts.decide(algebra.equal(tensor.dtype, dtype))
    return (
        replace(tensor, dtype=dtype) if is_same else (_copy_or_view if is_same is None else like)(host, tensor, dtype)
    )


def unknown_view(host: Host, tensor: HostTensor, sizes: Sequence[Term] | None = None) -> HostTensor:
    view = fresh_tensor(host, tensor.dtype, sizes, contiguous=False)
    return replace(view, viewed=tensor.viewed or tensor.storage, start=host.opaque().term)


def _view(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    sizes, strides = sizes_of(host, tensor), strides_of(host, tensor)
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
    axes = [each.value for each in given if each.value is not None]
    if sizes is None or strides is None or len(axes) < len(given):
        return unknown_view(host, tensor)
    rank, order = len(sizes), list(range(len(sizes)))
    if name == "unsqueeze" and len(axes) == 1 and -rank - 1 <= axes[0] <= rank:
        at = axes[0] % (rank + 1)
        step = sizes[at] * strides[at] if at < rank else ONE
        return replace(tensor, sizes=(*sizes[:at], ONE, *sizes[at:]), strides=(*strides[:at], step, *strides[at:]))
    if name == "t":
        order.reverse()
    elif name == "transpose" and len(axes) == 2 and all(-rank <= each < rank for each in axes):
        order[axes[0]], order[axes[1]] = order[axes[1]], order[axes[0]]
    elif name == "permute" and rank and sorted(each % rank for each in axes) == order:
        order = axes
    else:
        return unknown_view(host, tensor)
    return replace(
        tensor, sizes=tuple(sizes[at] for at in order), strides=tuple(strides[at] for at in order), contiguous=False
    )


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
    if sizes is None or strides is None or len(parts) > len(sizes):
        return unknown_view(host, tensor)
    kept, start = [], tensor.start
    for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
        part = parts[axis] if axis < len(parts) else SliceValue(NONE, NONE, NONE)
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
