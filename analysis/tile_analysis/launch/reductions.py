"""Reductions and scans of a host tensor, as methods and as functions of torch."""

from tile_analysis.launch import tensors
from tile_analysis.launch.containers import items_of
from tile_analysis.launch.host import Host
from tile_analysis.launch.values import Arguments, HostTensor
from tile_analysis.model import dtypes
from tile_analysis.model.terms import ONE, Term
from tile_analysis.model.values import NONE, UNKNOWN, Const, TupleValue, Value

_SCANS = {"cumsum", "cumprod"}
_WIDENING = {"sum", "nansum", "prod", *_SCANS}  # Integers and bools give int64.
_ON_FLOATS = {"mean", "nanmean", "std", "var", "logsumexp"}
_WITH_INDICES = {"max", "min", "median"}  # Along an axis, these give the values and their indices.
_FIXED = {"argmax": dtypes.INT64, "argmin": dtypes.INT64, "count_nonzero": dtypes.INT64}
_TESTS = {"any", "all"}
NAMES = {*_WIDENING, *_ON_FLOATS, *_WITH_INDICES, *_FIXED, *_TESTS, "amax", "amin"}
_KEYWORDS = {"dim", "keepdim", "dtype", "unbiased", "correction"}


def reduced(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    if not arguments.is_complete or not arguments.keywords.keys() <= _KEYWORDS:
        return UNKNOWN
    axes = arguments.get(0, "dim") or NONE
    if name in _WITH_INDICES and axes != NONE and not (isinstance(axes, Const) or "dim" in arguments.keywords):
        return UNKNOWN  # `x.max(y)` compares two tensors.
    keeps = arguments.get(2 if name in ("std", "var") else 1, "keepdim") or Const(False)
    sizes = tensors.sizes_of(host, tensor) if name in _SCANS else _sizes(host, tensor, axes, keeps)
    is_contiguous = tensors.is_contiguous(host, tensor) or (sizes is not None and len(sizes) < 2)
    dtype = tensors.dtype_argument(host, arguments.keywords.get("dtype"), _dtype(host, tensor, name))
    values = tensors.fresh_tensor(host, dtype, sizes, is_contiguous)
    if name not in _WITH_INDICES or axes == NONE:
        return values
    indices = tensors.fresh_tensor(host, tensors.dtype_term(dtypes.INT64), sizes, is_contiguous)
    return TupleValue((values, indices), ("values", "indices"))


def _dtype(host: Host, tensor: HostTensor, name: str) -> Term:
    given = tensors.possible_dtypes(host, tensor.dtype)
    if name in _FIXED:
        return tensors.dtype_term(_FIXED[name])
    if name in _TESTS:  # They keep uint8.
        return host.opaque().term if dtypes.UINT8 in given else tensors.dtype_term(dtypes.INT1)
    if name not in _WIDENING | _ON_FLOATS:
        return tensor.dtype
    if name in _WIDENING and given <= dtypes.INTEGERS:
        return tensors.dtype_term(dtypes.INT64)
    # Autocast computes some of them in fp32.
    may_widen = not given <= {dtypes.FP32, dtypes.FP64} and tensors.may_autocast(host)
    return tensor.dtype if given <= dtypes.FLOATS and not may_widen else host.opaque().term


def _sizes(host: Host, tensor: HostTensor, axes: Value, keeps: Value) -> list[Term] | None:
    if not isinstance(keeps, Const):
        return None
    if axes == NONE and not keeps.value:
        return []
    sizes = tensors.sizes_of(host, tensor)
    if not sizes:
        return None
    rank, named = len(sizes), [getattr(each, "value", None) for each in items_of(axes) or [axes]]
    numbers = range(rank) if axes == NONE else [each for each in named if type(each) is int and -rank <= each < rank]
    if axes != NONE and len(numbers) < len(named):
        return None
    gone = {each % rank for each in numbers}
    return [ONE if axis in gone else size for axis, size in enumerate(sizes) if keeps.value or axis not in gone]
