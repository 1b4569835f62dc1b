"""torch's elementwise operators and functions: its promotion of dtypes, and its broadcasting."""

from collections.abc import Sequence
from functools import reduce
from itertools import zip_longest

from tile_analysis.launch import tensors
from tile_analysis.launch.host import Host
from tile_analysis.launch.values import Arguments, HostTensor
from tile_analysis.model import dtypes
from tile_analysis.model.dtypes import BF16, FP16, FP32, INT1, INT8, INT16, INT64, UINT8, DType
from tile_analysis.model.folding import COMPARISONS
from tile_analysis.model.terms import ONE, Term
from tile_analysis.model.values import UNKNOWN, Const, Symbolic, Value

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "remainder": "%", "floor_divide": "//"}
_OPERATORS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPERATORS |= dict.fromkeys(("maximum", "minimum", "clamp_min", "clamp_max"), "min")
# Of one tensor and some options. These give a float whatever they get, and those give what they get.
_TO_FLOAT = {"cos", "sin", "rsqrt", "exp2", "log2", "log1p", "erf", "reciprocal", "log_softmax", "logsigmoid"}
_TO_FLOAT |= {"silu", "gelu", "elu", "softplus", "normalize", "leaky_relu", "dropout"}
_KEEPING = {"round", "floor", "ceil", "trunc", "sign", "bernoulli"}
NAMES = {*_OPERATORS, *_TO_FLOAT, *_KEEPING}
_OF_NUMBERS = {bool: INT1, int: INT64, float: FP32}
_PROMOTED = (dtypes.SCALARS - dtypes.FP8S) - {dtypes.UINT16, dtypes.UINT32, dtypes.UINT64}


def call(host: Host, name: str, tensor: HostTensor, arguments: Arguments) -> Value:
    """One of `NAMES`."""
    if not arguments.is_complete or not arguments.keywords.keys().isdisjoint(("out", "rounding_mode", "dtype")):
        return UNKNOWN
    if name in _OPERATORS:
        is_plain = len(arguments.positional) == 1
        return operate(host, _OPERATORS[name], [tensor, *arguments.positional]) if is_plain else UNKNOWN
    if arguments.keywords.get("inplace") or name == "dropout":  # They may give the tensor itself.
        return tensors.copy_or_view(host, tensor, tensor.dtype)
    is_float = tensors.possible_dtypes(host, tensor.dtype) <= dtypes.FLOATS
    is_kept = name in _KEEPING or (is_float and not tensors.may_autocast(host))
    return tensors.like(host, tensor, tensor.dtype if is_kept else host.opaque().term)


def operate(host: Host, sign: str, operands: Sequence[Value], condition: HostTensor | None = None) -> Value:
    """`condition` is that of `where`, which broadcasts and is not promoted."""
    arrays = [each for each in operands if isinstance(each, HostTensor)]
    numbers = [_number_dtype(each) for each in operands if not isinstance(each, HostTensor)]
    if not arrays or None in numbers:
        return UNKNOWN
    if sign in COMPARISONS:
        dtype = tensors.dtype_term(INT1)
    else:
        dtype = _result_dtype(host, sign, arrays, [each for each in numbers if each])
    return _broadcast(host, [*arrays, *filter(None, [condition])], dtype)


def _number_dtype(value: Value) -> DType | None:
    kind = type(value.value) if isinstance(value, Const) else value.type if isinstance(value, Symbolic) else None
    return _OF_NUMBERS.get(kind) if kind else None


def _category(dtype: DType) -> int:
    return 2 if dtype.is_float else int(dtype != INT1)


def _promoted(one: DType, other: DType) -> DType:
    if {one, other} in ({FP16, BF16}, {INT8, UINT8}):
        return FP32 if one.is_float else INT16
    return max(one, other, key=lambda each: (_category(each), each.bits))


def _result_dtype(host: Host, sign: str, arrays: list[HostTensor], numbers: list[DType]) -> Term:
    """A number, or a tensor with no axes, counts only if it is of a higher category than the others."""
    known = [dtypes.sole(tensors.possible_dtypes(host, each.dtype)) for each in arrays]
    ranks = [tensors.rank_term(host, each).value for each in arrays]
    if len({each.dtype for each in arrays}) == 1:
        is_float = tensors.possible_dtypes(host, arrays[0].dtype) <= dtypes.FLOATS
        if (is_float or (not numbers and sign != "/")) and not (sign == "**" and tensors.may_autocast(host)):
            return arrays[0].dtype
        ranks = [1] * len(arrays)
    if None in ranks or not _PROMOTED.issuperset(known) or sign == "**":
        return host.opaque().term
    pairs = [(dtype, bool(rank)) for dtype, rank in zip(known, ranks, strict=True) if dtype]
    tiers = [[dtype for dtype, has_axes in pairs if has_axes == wanted] for wanted in (True, False)]
    result = max((reduce(_promoted, each) for each in tiers if each), key=_category)
    wanted = max([*numbers, *[FP32] * (sign == "/")], key=_category, default=INT1)
    if _category(wanted) <= _category(result):
        return tensors.dtype_term(result)
    return tensors.default_float(host) if wanted.is_float else tensors.dtype_term(wanted)


def _broadcast(host: Host, arrays: list[HostTensor], dtype: Term) -> HostTensor:
    if len(arrays) == 1:
        return tensors.like(host, arrays[0], dtype)
    shapes = [tensors.sizes_of(host, each) for each in arrays]
    is_contiguous = all(tensors.is_contiguous(host, each) for each in arrays)
    if None in shapes:
        return tensors.fresh_tensor(host, dtype, None, is_contiguous)
    axes = [
        set(sizes) - {ONE} or {ONE} for sizes in zip_longest(*[reversed(each or ()) for each in shapes], fillvalue=ONE)
    ]
    sizes = [each.pop() if len(each) == 1 else host.opaque().term for each in reversed(axes)]
    return tensors.fresh_tensor(host, dtype, sizes, is_contiguous)
