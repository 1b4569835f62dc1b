"""The torch functions that make tensors."""

from dataclasses import replace

from tile_analysis.launch import copies, pointwise, reductions, tensor_methods, tensors, views
from tile_analysis.launch.containers import items_of
from tile_analysis.launch.escapes import forget_attributes
from tile_analysis.launch.host import Host
from tile_analysis.launch.operators import truth
from tile_analysis.launch.tensors import as_tensor, dtype_argument, dtype_term, fresh_tensor, size_terms
from tile_analysis.launch.values import Arguments, Extents, HostList, HostTensor
from tile_analysis.model import algebra, dtypes, hardware
from tile_analysis.model.merging import integer_type
from tile_analysis.model.terms import ONE, ZERO, Term, constant
from tile_analysis.model.values import (
    NONE,
    UNKNOWN,
    Const,
    External,
    SliceValue,
    Symbolic,
    TupleValue,
    Value,
    as_size,
    of_term,
)

_BY_SIZES = {"empty", "zeros", "ones", "rand", "randn"}
_LIKE = {f"{name}_like" for name in (*_BY_SIZES, "full", "randint")}
# numpy and others have these too, so they are modelled only on what is surely a torch tensor.
TENSOR_METHODS = {
    "item",
    "data_ptr",
    "chunk",
    "split",
    "unbind",
    "cpu",
    *reductions.NAMES,
    *pointwise.NAMES,
    *copies.NAMES,
}
_ALSO_FUNCTIONS = {"numel", "clone", "reshape", "transpose", "flatten", "squeeze", "unsqueeze", "narrow", "ravel", "t"}
_ALSO_FUNCTIONS |= {"permute", "swapaxes", "broadcast_to", "is_floating_point"}
_LEGACY_TYPES = {f"{each.title()}Tensor": each for each in ("float", "half", "double", "long", "int", "bool", "byte")}
DEVICE_PROPERTIES = External("torch.cuda.properties")
_LITERAL_DTYPES = {bool: dtypes.INT1, int: dtypes.INT64}


def _literal_dtype(host: Host, values: list[Value]) -> Term:
    types = {type(each.value) if isinstance(each, Const) else getattr(each, "type", None) for each in values}
    if not types or not types <= {bool, int, float}:
        return host.opaque().term
    return tensors.default_float(host) if float in types else dtype_term(_LITERAL_DTYPES[int if int in types else bool])


def _requested_dtype(host: Host, arguments: Arguments, default: Term) -> Term:
    if arguments.more_keywords:
        return host.opaque().term
    return dtype_argument(host, arguments.keywords.get("dtype"), default)


def make(host: Host, sizes: list[Value], default: Term, arguments: Arguments) -> HostTensor:
    dtype = _requested_dtype(host, arguments, default)
    given = [arguments.keywords["size"]] if "size" in arguments.keywords else sizes
    terms = None if arguments.more_positional or not given else size_terms(host, given)
    made = fresh_tensor(host, dtype, terms, contiguous="memory_format" not in arguments.keywords)
    if terms is None and given and isinstance(given[0], Extents) and not arguments.more_positional:
        model = given[0].tensor
        return HostTensor(made.storage, dtype, None, None, made.contiguous, model.shaped_like, model.kind)
    return made


def call(host: Host, name: str, arguments: Arguments) -> Value:
    name = name.removeprefix("nn.functional.")
    return _constructed(host, name, arguments) or _applied(host, name, arguments) or _other(host, name, arguments)


def _constructed(host: Host, name: str, arguments: Arguments) -> Value | None:
    positional = arguments.positional
    if name in _BY_SIZES:
        return make(host, positional, tensors.default_float(host), arguments)
    if name == "full":
        return make(host, positional[:1], _literal_dtype(host, [arguments.get(1, "fill_value") or UNKNOWN]), arguments)
    if name == "randint":
        return make(host, positional[-1:], dtype_term(dtypes.INT64), arguments)
    if name in ("arange", "randperm"):
        return make(host, [_length_of_range(host, arguments)], _literal_dtype(host, positional), arguments)
    if name == "linspace":
        return make(host, [_integer(host, arguments.get(2, "steps"))], tensors.default_float(host), arguments)
    if name == "eye":
        rows = _integer(host, arguments.get(0, "n"))
        return make(host, [rows, arguments.get(1, "m") or rows], tensors.default_float(host), arguments)
    if name == "normal" and (size := arguments.get(2, "size")):
        return make(host, [size], tensors.default_float(host), arguments)
    if name == "empty_strided":
        return replace(make(host, positional[:1], tensors.default_float(host), arguments), contiguous=False)
    if (legacy := _LEGACY_TYPES.get(name.removeprefix("cuda."))) and positional:
        typed = Arguments([], {"dtype": tensors.torch_dtype(legacy) or UNKNOWN})
        if isinstance(positional[0], HostList):
            return _from_literal(host, positional[0], typed)
        are_sizes = arguments.is_complete and all(integer_type(each) is int for each in positional)
        return make(host, positional if are_sizes else [], host.opaque().term, typed)
    if name == "as_tensor" and len(arguments.values) == 1 and isinstance(arguments.values[0], HostTensor):
        return arguments.values[0]
    if name in ("tensor", "as_tensor") and positional:
        return _from_literal(host, positional[0], arguments)
    if name in ("cat", "concat", "stack") and "out" not in arguments.keywords:
        return _joined(host, name, arguments)
    if name in _LIKE:
        model = arguments.get(0, "input")
        if isinstance(model, Symbolic) and as_tensor(model):
            host.facts = host.facts.assume(algebra.negation(algebra.is_none(model.term)))  # Or torch would raise.
        source = as_tensor(model) or fresh_tensor(host, host.opaque().term, None, contiguous=False)
        dtype = _requested_dtype(host, arguments, source.dtype)
        if "memory_format" in arguments.keywords:
            return fresh_tensor(host, dtype, tensors.sizes_of(host, source), contiguous=False)
        return tensors.like(host, source, dtype)
    return None


def _integer(host: Host, value: Value | None) -> Value:
    return value if value and integer_type(value) is int else host.opaque(int)


def _length_of_range(host: Host, arguments: Arguments) -> Value:
    bounds = [size.term for each in arguments.positional if integer_type(each) is int and (size := as_size(each))]
    is_plain = arguments.is_complete and arguments.keywords.keys().isdisjoint(("start", "end", "step"))
    if not is_plain or not bounds or len(bounds) < len(arguments.positional):
        return host.opaque(int)
    start, stop, step = (ZERO, bounds[0], ONE) if len(bounds) == 1 else (*bounds, ONE)[:3]
    return of_term(algebra.cdiv(stop - start, step)) if (step.value or 0) > 0 else host.opaque(int)


def _applied(host: Host, name: str, arguments: Arguments) -> Value | None:
    """`torch.f(x, ...)`, which is `x.f(...)`."""
    given = arguments.get(0, "input")
    keywords = {key: each for key, each in arguments.keywords.items() if key != "input"}
    source, rest = as_tensor(given), replace(arguments, positional=arguments.positional[1:], keywords=keywords)
    if source is None:
        return None
    if name == "where" and len(rest.positional) == 2 and not keywords:
        return pointwise.operate(host, name, rest.positional, source)
    if name in TENSOR_METHODS:
        return call_method(host, source, name, rest)
    is_method = name in tensor_methods.FLOAT_PRESERVING or name in _ALSO_FUNCTIONS
    return tensor_methods.call_method(host, source, name, rest) if is_method else None


def _other(host: Host, name: str, arguments: Arguments) -> Value:
    positional = arguments.positional
    if name == "cuda.get_device_properties":
        return DEVICE_PROPERTIES
    if name == "cuda.get_device_capability":
        return TupleValue((hardware.answer("major", int), hardware.answer("minor", int)))
    if name == "cuda.get_device_name":
        return hardware.answer("name")
    if name == "cuda.is_bf16_supported":
        return hardware.answer("has_bf16", bool)
    if name == "cuda.is_available" or (name == "is_tensor" and isinstance(arguments.get(0, "obj"), HostTensor)):
        return Const(True)
    if name == "get_default_dtype":
        return of_term(tensors.default_float(host), None)
    if name == "Size" and positional:
        items = items_of(positional[0])
        return UNKNOWN if items is None else TupleValue(tuple(items))
    if name.startswith(("_assert", "_check")) and positional:
        host.facts = host.facts.assume(truth(host, positional[0]))
        return UNKNOWN
    if name == "device":
        return tensors.CPU if positional == [Const("cpu")] else tensors.DEVICE
    if name in ("nn.Parameter", "library.wrap_triton", "_library.capture_triton") and positional:
        return positional[0]
    if name.startswith("nn."):
        # A container of modules converts them when it is converted, which we do not follow.
        for each in arguments.values:
            for item in items_of(each) or [each]:
                if isinstance(item, Symbolic):
                    forget_attributes(host, item.term, tensors_only=True)
    return UNKNOWN


def call_method(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    """One of `TENSOR_METHODS`."""
    if name == "data_ptr":
        return host.opaque(int)
    if name == "item":
        types = tensors.possible_dtypes(host, tensor.dtype)
        return host.opaque(float if types <= dtypes.FLOATS else int if types <= dtypes.INTEGERS - dtypes.BOOL else None)
    if name in ("chunk", "split"):
        return views.pieces(host, tensor, name, arguments)
    if name == "unbind":
        axis, sizes = getattr(arguments.get(0, "dim") or Const(0), "value", None), tensors.sizes_of(host, tensor) or ()
        count = sizes[axis].value if isinstance(axis, int) and -len(sizes) <= axis < len(sizes) else None
        if not isinstance(axis, int) or count is None or count > views.MOST_PARTS:
            return UNKNOWN
        leading = (SliceValue(NONE, NONE, NONE),) * (axis % len(sizes))
        return TupleValue(tuple(views.indexed(host, tensor, TupleValue((*leading, Const(at)))) for at in range(count)))
    if name == "cpu":
        return tensors.copy_or_view(host, tensor, tensor.dtype)
    if name in pointwise.NAMES:
        return pointwise.call(host, name, tensor, arguments)
    if name in copies.NAMES:
        return copies.call(host, name, tensor, arguments)
    return reductions.reduced(host, tensor, name, arguments)


def _joined(host: Host, name: str, arguments: Arguments) -> Value:
    items = items_of(arguments.get(0, "tensors")) or []
    parts = [each for each in items if isinstance(each, HostTensor)]
    if not parts or len(parts) < len(items) or len({each.dtype for each in parts}) > 1:
        return UNKNOWN
    shapes, axis = (
        [tensors.sizes_of(host, each) or () for each in parts],
        getattr(arguments.get(1, "dim") or Const(0), "value", None),
    )
    sizes, rank = list(shapes[0]), len(shapes[0]) + (name == "stack")
    if not isinstance(axis, int) or not sizes or not -rank <= axis < rank or len(set(map(len, shapes))) > 1:
        return fresh_tensor(host, parts[0].dtype, None, contiguous=False)
    if name == "stack":
        sizes.insert(axis % rank, constant(len(parts)))
    else:
        sizes[axis] = sum((each[axis] for each in shapes[1:]), sizes[axis])
    return fresh_tensor(
        host, parts[0].dtype, sizes, contiguous=all(tensors.is_contiguous(host, each) for each in parts)
    )


def _from_literal(host: Host, data: Value, arguments: Arguments) -> Value:
    level: list[Value] = [data]
    sizes: list[Term] = []
    while level and None not in (rows := [items_of(each) for each in level]) and len(sizes) < 8:
        sizes.append(constant(len(rows[0] or ())))
        level = [item for row in rows for item in row or ()]
    is_known = all(isinstance(each, Const) or getattr(each, "type", None) for each in level)
    default = _literal_dtype(host, level)
    dtype = _requested_dtype(host, arguments, default)
    return fresh_tensor(host, dtype, sizes if is_known else None)
