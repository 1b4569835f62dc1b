"""The functions that allocate a tensor: `empty`, `zeros_like`, `x.new_full`, `arange`, `tensor` and their kin."""

from collections.abc import Sequence
from dataclasses import replace

from tile_analysis.host import aliases, tensors
from tile_analysis.host.containers import items_of
from tile_analysis.host.libraries.torch.arguments import device_of, in_format, number_type, sized
from tile_analysis.host.libraries.torch.conversions import convert
from tile_analysis.host.libraries.torch.registry import Call, Form, torch_op
from tile_analysis.host.shapes import size_terms
from tile_analysis.host.state import Host
from tile_analysis.host.tensors import dtype_argument, dtype_term, fresh_tensor
from tile_analysis.host.values import HostList, HostTensor
from tile_analysis.model import dtypes
from tile_analysis.model.branch_merging import integer_type
from tile_analysis.model.storages import Fill, Maker, is_cell_value
from tile_analysis.model.values import NONE, UNKNOWN, Const, TupleValue, Value, as_size, of_term
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.terms import Term, constant

_OPTIONS = ("requires_grad", "pin_memory", "generator", "names")
_FILLS = {"zeros": Fill("full", (0,)), "ones": Fill("full", (1,)), "empty": Fill("empty")}
_FILLS |= {"randn": Fill("randn"), "rand": Fill("rand")}
_LEGACY_TYPES = {f"{name.title()}Tensor": name for name in ("float", "half", "double", "long", "int", "bool", "byte")}
_INT64 = dtype_term(dtypes.INT64)
_MOST_NESTING = 8


def _allocate(host: Host, sizes: Sequence[Value], dtype: Term, device: Value, fill: Fill | None = None) -> HostTensor:
    return replace(sized(host, fresh_tensor(host, dtype, None, fill=fill), sizes), device=device_of(device))


def _float_dtype(host: Host, dtype: Value) -> Term:
    """The dtype that the call names, or else torch's default float."""
    return tensors.default_float(host) if dtype == NONE else dtype_argument(host, dtype, _INT64)


def _literal_dtype(host: Host, values: Sequence[Value], dtype: Value) -> Term:
    """The dtype that the call names, or else the one that torch gives to these Python numbers."""
    types = set(map(number_type, values))
    if dtype != NONE or (float in types and None not in types):
        return _float_dtype(host, dtype)
    if not types or None in types:
        return host.opaque().term
    return _INT64 if int in types else dtype_term(dtypes.INT1)


def _numbers(values: Sequence[Value]) -> tuple[float, ...] | None:
    """Their values, if they are all constants that `is_cell_value` accepts."""
    numbers = [value.value for value in values if isinstance(value, Const)]
    modest = tuple(number for number in numbers if is_cell_value(number))
    return modest if modest and len(modest) == len(values) else None


def constant_fill(value: Value) -> Fill | None:
    numbers = _numbers([value])
    return Fill("full", numbers) if numbers else None


def _random_integers(bounds: Sequence[Value]) -> Fill | None:
    """The fill for `randint`'s bounds: `high`, or `low` and `high`."""
    low, high = (0, 0, *(_numbers(bounds) or ()))[-2:]
    return Fill("randint", (low, high)) if -(2**63) < low < high < 2**63 else None


def _length(host: Host, value: Value) -> Value:
    """An argument that must be an integer, as one."""
    return value if integer_type(value) is int else host.opaque(int)


@torch_op(*_FILLS, forms=Form.FUNCTION, ignores=_OPTIONS)
def _by_sizes(
    call: Call,
    *sizes: Value,
    size: Value = NONE,
    dtype: Value = NONE,
    device: Value = NONE,
    memory_format: Value = NONE,
) -> Value:
    made = _allocate(call.host, sizes or [size], _float_dtype(call.host, dtype), device, _FILLS[call.name])
    return in_format(call.host, made, memory_format)


@torch_op("full", forms=Form.FUNCTION, ignores=_OPTIONS)
def _full(call: Call, size: Value, fill_value: Value, *, dtype: Value = NONE, device: Value = NONE) -> Value:
    chosen = _literal_dtype(call.host, [fill_value], dtype)
    return _allocate(call.host, [size], chosen, device, constant_fill(fill_value))


@torch_op("randint", forms=Form.FUNCTION, ignores=_OPTIONS)
def _randint(
    call: Call,
    *given: Value,
    low: Value = NONE,
    high: Value = NONE,
    size: Value = NONE,
    dtype: Value = NONE,
    device: Value = NONE,
) -> Value:
    *bounds, shape = [*given, *(value for value in (low, high, size) if value not in (NONE, UNKNOWN))] or [UNKNOWN]
    return _allocate(call.host, [shape], dtype_argument(call.host, dtype, _INT64), device, _random_integers(bounds))


@torch_op("arange", forms=Form.FUNCTION, ignores=_OPTIONS)
def _arange(
    call: Call,
    start: Value = NONE,
    end: Value = NONE,
    step: Value = NONE,
    *,
    dtype: Value = NONE,
    device: Value = NONE,
) -> Value:
    host = call.host
    if end == NONE:
        start, end = NONE, start
    bounds = [Const(0) if start == NONE else start, end, Const(1) if step == NONE else step]
    terms = [size.term for bound in bounds if integer_type(bound) is int and (size := as_size(bound))]
    is_counted = len(terms) == 3 and (terms[2].value or 0) > 0
    length = of_term(algebra.cdiv(terms[1] - terms[0], terms[2])) if is_counted else host.opaque(int)
    steps = _numbers(bounds[::2])
    fill = Fill("arange", steps) if steps else None
    return _allocate(host, [length], _literal_dtype(host, bounds, dtype), device, fill)


@torch_op("randperm", forms=Form.FUNCTION, ignores=_OPTIONS)
def _randperm(call: Call, n: Value, *, dtype: Value = NONE, device: Value = NONE) -> Value:
    host, drawn = call.host, _random_integers([n])
    fill = drawn and Fill("distinct", drawn.numbers)
    return _allocate(host, [_length(host, n)], dtype_argument(host, dtype, _INT64), device, fill)


@torch_op("linspace", forms=Form.FUNCTION, ignores=_OPTIONS)
def _linspace(
    call: Call, start: Value, end: Value, steps: Value, *, dtype: Value = NONE, device: Value = NONE
) -> Value:
    return _allocate(call.host, [_length(call.host, steps)], _float_dtype(call.host, dtype), device)


@torch_op("eye", forms=Form.FUNCTION, ignores=_OPTIONS)
def _eye(call: Call, n: Value, m: Value = NONE, *, dtype: Value = NONE, device: Value = NONE) -> Value:
    rows = _length(call.host, n)
    return _allocate(call.host, [rows, rows if m == NONE else m], _float_dtype(call.host, dtype), device)


@torch_op("normal", forms=Form.FUNCTION, ignores=_OPTIONS)
def _normal(call: Call, mean: Value, std: Value, size: Value, *, dtype: Value = NONE, device: Value = NONE) -> Value:
    return _allocate(call.host, [size], _float_dtype(call.host, dtype), device)


@torch_op("empty_strided", forms=Form.FUNCTION, ignores=_OPTIONS)
def _empty_strided(call: Call, size: Value, stride: Value, *, dtype: Value = NONE, device: Value = NONE) -> Value:
    made = _allocate(call.host, [size], _float_dtype(call.host, dtype), device, _FILLS["empty"])
    strides = size_terms(call.host, [stride])
    if strides is None or made.sizes is None or len(strides) != len(made.sizes):
        return replace(made, contiguous=False)
    return replace(made, strides=tuple(strides), contiguous=False)


def _like(host: Host, model: HostTensor, dtype: Value, device: Value, memory_format: Value, fill: Fill | None) -> Value:
    """A new tensor for the `*_like` functions."""
    made = tensors.like(host, model, dtype_argument(host, dtype, model.dtype), fill)
    return in_format(host, made if device == NONE else replace(made, device=device_of(device)), memory_format)


@torch_op(*(f"{name}_like" for name in _FILLS), forms=Form.FUNCTION, ignores=_OPTIONS)
def _plain_like(
    call: Call, input: HostTensor, *, dtype: Value = NONE, device: Value = NONE, memory_format: Value = NONE
) -> Value:
    return _like(call.host, input, dtype, device, memory_format, _FILLS[call.name.removesuffix("_like")])


@torch_op("full_like", forms=Form.FUNCTION, ignores=_OPTIONS)
def _full_like(
    call: Call,
    input: HostTensor,
    fill_value: Value,
    *,
    dtype: Value = NONE,
    device: Value = NONE,
    memory_format: Value = NONE,
) -> Value:
    return _like(call.host, input, dtype, device, memory_format, constant_fill(fill_value))


@torch_op("randint_like", forms=Form.FUNCTION, ignores=_OPTIONS)
def _randint_like(
    call: Call,
    input: HostTensor,
    low: Value = NONE,
    high: Value = NONE,
    *,
    dtype: Value = NONE,
    device: Value = NONE,
    memory_format: Value = NONE,
) -> Value:
    fill = _random_integers([bound for bound in (low, high) if bound != NONE])
    return _like(call.host, input, dtype, device, memory_format, fill)


def _new(
    host: Host, model: HostTensor, sizes: Sequence[Value], dtype: Value, device: Value, fill: Fill | None
) -> Value:
    """A new tensor for the `new_*` methods, which take their dtype and device from `model`."""
    made = _allocate(host, sizes, dtype_argument(host, dtype, model.dtype), device, fill)
    return replace(made, device=model.device) if device == NONE else made


@torch_op("new_empty", "new_zeros", "new_ones", forms=Form.METHOD, ignores=_OPTIONS, implies_tensor=True)
def _new_by_sizes(
    call: Call, input: HostTensor, *sizes: Value, size: Value = NONE, dtype: Value = NONE, device: Value = NONE
) -> Value:
    return _new(call.host, input, sizes or [size], dtype, device, _FILLS[call.name.removeprefix("new_")])


@torch_op("new_full", forms=Form.METHOD, ignores=_OPTIONS, implies_tensor=True)
def _new_full(
    call: Call, input: HostTensor, size: Value, fill_value: Value, *, dtype: Value = NONE, device: Value = NONE
) -> Value:
    return _new(call.host, input, [size], dtype, device, constant_fill(fill_value))


@torch_op("tensor", forms=Form.FUNCTION, ignores=_OPTIONS)
def _tensor(call: Call, data: Value, *, dtype: Value = NONE, device: Value = NONE) -> HostTensor:
    """`torch.tensor(data)`, whose sizes are the lengths of the nested lists."""
    host, level, sizes = call.host, [data], list[Term]()
    while level and None not in (rows := [items_of(item) for item in level]) and len(sizes) < _MOST_NESTING:
        sizes.append(constant(len(rows[0] or ())))
        level = [item for row in rows for item in row or ()]
    numbers = _numbers(level)
    made = fresh_tensor(
        host,
        _literal_dtype(host, level, dtype),
        sizes if all(map(number_type, level)) else None,
        contiguous=bool(sizes) or number_type(data) is not None,  # The copy of a tensor keeps its strides.
        fill=Fill("values", numbers) if numbers else None,
    )
    return replace(made, device=device_of(device))


@torch_op("as_tensor", "asarray", forms=Form.FUNCTION, ignores=_OPTIONS)
def _as_tensor(call: Call, data: Value, dtype: Value = NONE, device: Value = NONE) -> Value:
    """As `torch.tensor`, but it shares the memory of a tensor or an array if it can."""
    host = call.host
    if tensor := tensors.surely_tensor(host, data):
        return convert(host, tensor, dtype_argument(host, dtype, tensor.dtype), device)
    made = _tensor(call, data, dtype=dtype, device=device)
    if isinstance(data, HostList | TupleValue) or number_type(data):
        return made
    return replace(made, storage=made.storage._replace(maker=Maker.UNSEEN, may_be=aliases.storages_in(host, [data])))


@torch_op(*_LEGACY_TYPES, *(f"cuda.{name}" for name in _LEGACY_TYPES), forms=Form.FUNCTION)
def _legacy(call: Call, first: Value, *others: Value) -> Value:
    """`torch.FloatTensor(2, 3)` or `torch.FloatTensor([2, 3])`. Given a tensor, it makes an alias."""
    host, dtype = call.host, tensors.torch_dtype(_LEGACY_TYPES[call.name.removeprefix("cuda.")])
    assert dtype is not None
    if isinstance(first, HostList):
        return _tensor(call, first, dtype=dtype)
    if all(integer_type(size) is int for size in (first, *others)):
        return _allocate(host, [first, *others], dtype.term, NONE)
    return replace(host.unseen(aliases.storages_in(host, [first])).tensor, dtype=dtype.term)
