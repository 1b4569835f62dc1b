"""The torch functions that make tensors."""

from dataclasses import replace

from tile_analysis.launch import reductions, tensor_methods, tensors, views
from tile_analysis.launch.containers import items_of
from tile_analysis.launch.escapes import forget_attributes
from tile_analysis.launch.host import Host
from tile_analysis.launch.operators import truth
from tile_analysis.launch.tensors import as_tensor, dtype_argument, dtype_term, fresh_tensor, size_terms
from tile_analysis.launch.values import Arguments, Extents, HostTensor
from tile_analysis.model import dtypes
from tile_analysis.model.terms import Term, constant
from tile_analysis.model.values import UNKNOWN, Const, External, Symbolic, TupleValue, Value

_BY_SIZES = {"empty", "zeros", "ones", "rand", "randn"}
_LIKE = {f"{name}_like" for name in (*_BY_SIZES, "full", "randint")}
# numpy and others have these too, so they are modelled only on what is surely a torch tensor.
TENSOR_METHODS = {"item", "data_ptr", "chunk", *reductions.NAMES}
DEVICE_PROPERTIES = External("torch.cuda.properties")
_LITERAL_DTYPES = {bool: dtypes.INT1, int: dtypes.INT64}


def _default_float(host: Host) -> Term:
    changed = any(
        host.resolver.project.has_text(host.scope.path, each)
        for each in ("set_default_dtype", "set_default_tensor_type")
    )
    return host.opaque().term if changed else dtype_term(dtypes.FP32)


def _literal_dtype(host: Host, values: list[Value]) -> Term:
    types = {type(each.value) if isinstance(each, Const) else getattr(each, "type", None) for each in values}
    if not types or not types <= {bool, int, float}:
        return host.opaque().term
    return _default_float(host) if float in types else dtype_term(_LITERAL_DTYPES[int if int in types else bool])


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
    positional = arguments.positional
    if name in _BY_SIZES:
        return make(host, positional, _default_float(host), arguments)
    if name == "full":
        return make(host, positional[:1], _literal_dtype(host, [arguments.get(1, "fill_value") or UNKNOWN]), arguments)
    if name == "randint":
        return make(host, positional[-1:], dtype_term(dtypes.INT64), arguments)
    if name in ("arange", "randperm"):
        sizes: list[Value] = (
            positional if len(positional) == 1 and getattr(positional[0], "type", int) is int else [host.opaque(int)]
        )
        return make(host, sizes, _literal_dtype(host, positional), arguments)
    if name == "as_tensor" and len(arguments.values) == 1 and isinstance(arguments.values[0], HostTensor):
        return arguments.values[0]
    if name == "cuda.get_device_properties":
        return DEVICE_PROPERTIES
    if name in ("tensor", "as_tensor") and positional:
        return _from_literal(host, positional[0], arguments)
    if name in ("cat", "concat", "stack") and "out" not in arguments.keywords:
        return _joined(host, name, arguments)
    if name == "Size" and positional:
        items = items_of(positional[0])
        return UNKNOWN if items is None else TupleValue(tuple(items))
    if name.startswith(("_assert", "_check")) and positional:
        host.facts = host.facts.assume(truth(host, positional[0]))
        return UNKNOWN
    if name == "device":
        return tensors.DEVICE
    if name in ("nn.Parameter", "library.wrap_triton", "_library.capture_triton") and positional:
        return positional[0]
    source = as_tensor(arguments.get(0, "input"))
    if name in _LIKE:
        source = source or fresh_tensor(host, host.opaque().term, None, contiguous=False)
        dtype = _requested_dtype(host, arguments, source.dtype)
        if "memory_format" in arguments.keywords:
            return fresh_tensor(host, dtype, tensors.sizes_of(host, source), contiguous=False)
        return tensors.like(host, source, dtype)
    if source and name in reductions.NAMES:
        keywords = {key: each for key, each in arguments.keywords.items() if key != "input"}
        return reductions.reduced(host, source, name, replace(arguments, positional=positional[1:], keywords=keywords))
    if source and (
        name in tensor_methods.FLOAT_PRESERVING
        or name
        in (
            "numel",
            "clone",
            "reshape",
            "transpose",
            "flatten",
            "squeeze",
            "unsqueeze",
            "narrow",
            "ravel",
            "t",
            "permute",
        )
    ):
        return tensor_methods.call_method(host, source, name, Arguments(positional[1:], arguments.keywords))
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
    if name == "chunk":
        count = getattr(arguments.get(0, "chunks"), "value", None)
        is_few = isinstance(count, int) and count <= 16
        return TupleValue(tuple(views.unknown_view(host, tensor) for _ in range(count or 0))) if is_few else UNKNOWN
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
