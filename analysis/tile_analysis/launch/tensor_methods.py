"""The attributes and methods of a host tensor."""

from dataclasses import replace

from tile_analysis.launch.host import Host
from tile_analysis.launch.tensors import (
    DEVICE,
    contiguity,
    copy_or_view,
    dtype_argument,
    extent,
    extents,
    fresh_tensor,
    is_contiguous,
    is_device,
    like,
    numel,
    possible_dtypes,
    rank_term,
    torch_dtype,
)
from tile_analysis.launch.values import Arguments, Extents, HostTensor
from tile_analysis.launch.views import view
from tile_analysis.model import algebra, dtypes
from tile_analysis.model.launches import contiguous_strides
from tile_analysis.model.terms import Kind, Term, symbol
from tile_analysis.model.values import (
    UNKNOWN,
    Const,
    Method,
    Symbolic,
    Value,
    of_term,
)

_UNCHANGED = {"cuda", "detach", "requires_grad_", "normal_", "uniform_", "fill_", "zero_", "copy_", "add_", "mul_"}
_UNCHANGED |= {"sub_", "div_", "neg_", "clamp_", "masked_fill_", "random_", "bernoulli_", "exponential_", "exp_"}
# These keep the sizes, and the dtype if it is a float.
FLOAT_PRESERVING = {"abs", "tanh", "sigmoid", "exp", "log", "sqrt", "relu", "softmax", "clamp", "neg", "tril", "triu"}
_QUERIES = {"size", "stride", "numel", "nelement", "dim", "ndimension", "element_size", "is_contiguous"}
_QUERIES |= {"is_floating_point"}
_VIEWS = {"view", "reshape", "flatten", "t", "transpose", "permute", "unsqueeze", "squeeze", "expand", "view_as"}
_VIEWS |= {"narrow", "ravel", "unflatten", "as_strided", "expand_as", "reshape_as", "movedim", "diagonal", "unfold"}
_VIEWS |= {"swapaxes", "broadcast_to"}
CASTS = {"to", "type", "type_as", "float", "half", "bfloat16", "double", "long", "int", "bool"}
CASTS |= {"short", "char", "byte"}
METHODS = {*_UNCHANGED, *FLOAT_PRESERVING, *_QUERIES, *_VIEWS, *CASTS, "contiguous", "clone"}
METHODS |= {"new_empty", "new_zeros", "new_ones", "new_full"}
ATTRIBUTES = {"shape", "dtype", "ndim", "device", "is_cuda", "T", "mT"}
# No other object that is passed to a kernel has these.
TELLTALES = {"stride", "numel", "contiguous", "is_contiguous", "is_cuda", "element_size", "new_empty"}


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
            return view(host, tensor, "t" if name == "T" else "transpose", Arguments([Const(-2), Const(-1)]))
    return {"device": DEVICE, "is_cuda": Const(True), "is_sparse": Const(False)}.get(name, UNKNOWN)


def call_method(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    if name in _UNCHANGED:
        return tensor
    if not arguments.is_complete:
        return UNKNOWN
    if name in _QUERIES:
        return _query(host, tensor, name, arguments.get(0, "dim"))
    if name in _VIEWS:
        return view(host, tensor, name, arguments)
    if name in CASTS:
        return _cast(host, tensor, name, arguments)
    if name == "contiguous" and not arguments.keywords:
        is_kept = tensor.strides is None or tensor.strides == contiguous_strides(tensor.sizes or ())
        is_copied = not is_kept and not any(each.mentions(Kind.STRIDE) for each in tensor.strides or ())
        result = tensor if is_kept else (like if is_copied else copy_or_view)(host, tensor, tensor.dtype)
        return replace(result, strides=None, contiguous=True)
    if arguments.keywords.get("inplace"):
        return copy_or_view(host, tensor, tensor.dtype)
    is_plain = all(isinstance(each, Const) for each in arguments.values)
    bounds = arguments.values if name == "clamp" else ()
    if not all(isinstance(each, Const) or getattr(each, "type", None) for each in bounds):
        return fresh_tensor(host, host.opaque().term, None, contiguous=False)  # A tensor among them broadcasts.
    if name in FLOAT_PRESERVING and not (is_plain and possible_dtypes(host, tensor.dtype) <= dtypes.FLOATS):
        return like(host, tensor, host.opaque().term)
    return like(host, tensor, tensor.dtype)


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
        return of_term(contiguity(tensor), bool) if tensor.strides is None else host.opaque(bool)
    if name == "is_floating_point":
        return dtype_attribute(host, tensor.dtype, name)
    if name == "element_size":
        return dtype_attribute(host, tensor.dtype, "itemsize")
    return of_term(numel(host, tensor) if name in ("numel", "nelement") else rank_term(host, tensor))


def dtype_attribute(host: Host, dtype: Term, name: str) -> Value:
    """`itemsize` or `is_floating_point`."""
    is_size = name == "itemsize"
    answers = {max(each.bits // 8, 1) if is_size else each.is_float for each in possible_dtypes(host, dtype)}
    if len(answers) == 1:
        return Const(answers.pop())
    return of_term(symbol(Kind.OPAQUE, f"element_size#{dtype.key}")) if is_size else host.opaque(bool)


def _cast(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    if named := torch_dtype(name):
        return _converted(host, tensor, named.term)
    given = [each for each in arguments.positional if name == "type" or not is_device(each)]
    wanted = arguments.keywords.get("dtype") or next(iter(given), None)
    if "copy" in arguments.keywords:
        return like(host, tensor, dtype_argument(host, wanted, tensor.dtype))
    return tensor if wanted is None else _converted(host, tensor, dtype_argument(host, wanted, tensor.dtype))


def _converted(host: Host, tensor: HostTensor, dtype: Term) -> HostTensor:
    is_same = host.facts.decide(algebra.equal(tensor.dtype, dtype))
    return replace(tensor, dtype=dtype) if is_same else (copy_or_view if is_same is None else like)(host, tensor, dtype)
