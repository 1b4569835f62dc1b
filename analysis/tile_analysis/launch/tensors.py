"""What is known of a torch tensor in host code: its dtype, sizes and strides."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from tile_analysis.index.switches import Switch
from tile_analysis.launch.containers import element, items_of
from tile_analysis.launch.host import Host
from tile_analysis.launch.values import Extents, HostTensor
from tile_analysis.model import algebra, dtypes
from tile_analysis.model.dtypes import DType, DTypes
from tile_analysis.model.launches import Layout, contiguous_strides
from tile_analysis.model.terms import ONE, Kind, Term, constant, symbol
from tile_analysis.model.values import (
    NONE,
    UNKNOWN,
    Choice,
    Const,
    External,
    Symbolic,
    TupleValue,
    Value,
    as_size,
    of_term,
)

_TORCH_NAMES = {"half": "fp16", "float": "fp32", "double": "fp64", "long": "int64", "int": "int32", "short": "int16"}
_TORCH_NAMES |= {"float8_e4m3fn": "fp8e4nv", "float8_e5m2": "fp8e5", "float8_e4m3fnuz": "fp8e4b8"}
_TORCH_NAMES |= {"float8_e5m2fnuz": "fp8e5b16", "char": "int8", "byte": "uint8"}
DEVICE, CPU = External("torch.device"), External("torch.device.cpu")


def torch_dtype(name: str) -> Symbolic | None:
    dtype = dtypes.named(_TORCH_NAMES.get(name, name))
    return dtype and Symbolic(dtype_term(dtype), dtype_term(dtype))


def is_device(value: Value) -> bool:
    """For an argument of `.to`, which takes a dtype or a tensor in the same place."""
    if isinstance(value, Choice):
        return is_device(value.when_true) and is_device(value.when_false)
    return value in (DEVICE, CPU) or isinstance(value, Const)


def dtype_term(dtype: DType) -> Term:
    return symbol(Kind.TEXT, f"torch.{dtype.name}")


def default_float(host: Host) -> Term:
    return host.opaque().term if host.may_have_switched(Switch.DEFAULT_DTYPE) else dtype_term(dtypes.FP32)


def may_autocast(host: Host) -> bool:
    return host.may_have_switched(Switch.AUTOCAST)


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


def contiguity(tensor: HostTensor) -> Term:
    return algebra.truth(symbol(Kind.STRIDE, _of(tensor.storage, "is_contiguous()")))


def is_contiguous(host: Host, tensor: HostTensor) -> bool:
    return tensor.contiguous or (tensor.strides is None and bool(host.facts.decide(contiguity(tensor))))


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


def like(host: Host, tensor: HostTensor, dtype: Term) -> HostTensor:
    """A new tensor of the same sizes. torch keeps a dense layout, and makes any other one dense."""
    contiguous = is_contiguous(host, tensor)
    strides = tensor.strides if not contiguous and _is_dense(tensor) else None
    return HostTensor(host.fresh_name(), dtype, tensor.sizes, strides, contiguous, tensor.shaped_like, tensor.kind)


def copy_or_view(host: Host, tensor: HostTensor, dtype: Term) -> HostTensor:
    """What torch copies only if it must."""
    return replace(like(host, tensor, dtype), viewed=tensor.viewed or tensor.storage, start=host.opaque().term)


def _is_dense(tensor: HostTensor) -> bool:
    """Whether its strides are those of a contiguous tensor with the axes in some other order."""
    axes, step = list(zip(tensor.sizes or (), tensor.strides or (), strict=False)), ONE
    while axis := next((each for each in axes if each[1] == step), None):
        axes.remove(axis)
        step *= axis[0]
    return tensor.strides is not None and not axes


def dtype_argument(host: Host, value: Value | None, default: Term) -> Term:
    if value is None or value == NONE:
        return default
    if isinstance(value, HostTensor):
        return value.dtype
    is_dtype = isinstance(value, Symbolic) and value.type is None
    return value.term if is_dtype and isinstance(value, Symbolic) else host.opaque().term
