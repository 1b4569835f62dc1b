"""Arithmetic: `int`, `round`, `divmod`, and the modules `math` and `operator`."""

import math
from collections.abc import Callable
from typing import Any

from tile_analysis import limits
from tile_analysis.host import unseen_code
from tile_analysis.host.block_size_search import common_divisor
from tile_analysis.host.libraries.registry import LibraryCall, library_function, pure_function
from tile_analysis.host.operators import binary, truth
from tile_analysis.host.state import Host
from tile_analysis.model.values import UNKNOWN, Const, Symbolic, TupleValue, Value, of_term

MATH_CONSTANTS = {f"math.{name}": Const(getattr(math, name)) for name in ("pi", "e", "inf", "tau")}
MATH_CONSTANTS["torch.inf"] = Const(math.inf)
# Each function, and the type of its result where that is fixed. All are quick on numbers of a bounded size.
_NUMERIC: dict[str, tuple[Callable[..., Any], type | None]] = {
    "builtins.int": (int, int),
    "builtins.float": (float, float),
    "builtins.bool": (bool, bool),
    "builtins.abs": (abs, None),
    "builtins.round": (round, None),
    "math.ceil": (math.ceil, int),
    "math.floor": (math.floor, int),
    "math.isqrt": (math.isqrt, int),
    "math.gcd": (math.gcd, int),
    "math.sqrt": (math.sqrt, float),
    "math.log": (math.log, float),
    "math.log2": (math.log2, float),
    "math.exp": (math.exp, float),
}


@library_function(*_NUMERIC)
def _numeric(call: LibraryCall) -> Value | None:
    """Compute the result for constants. For other arguments, mostly only its type is known."""
    host, values = call.host, call.arguments.positional
    if len(values) not in (1, 2) or call.arguments.keywords:
        return None
    function, result_type = _NUMERIC[call.path]
    first = values[0]
    if function is round and _has_endless_digits(values):
        return UNKNOWN
    constants = [value.value for value in values if isinstance(value, Const)]
    if len(constants) == len(values):
        try:
            return Const(function(*constants))
        except (TypeError, ValueError, OverflowError, ZeroDivisionError):
            return UNKNOWN
    if function is bool:
        return of_term(truth(host, first), bool)
    if function is int and isinstance(first, Symbolic) and first.type in (int, bool):
        return of_term(first.term)
    unseen_code.note_restricted(host, values)
    return common_divisor(host, values) if function is math.gcd else host.opaque(result_type)


def _has_endless_digits(arguments: list[Value]) -> bool:
    """Whether `round` would compute a huge power of ten for these."""
    match arguments:
        case [_, Const(value=int() as digits)]:
            return abs(digits) > limits.CONSTANT_BITS
    return False


def _operate(host: Host, sign: str, values: list[Value]) -> Value:
    return binary(host, sign, *values) if len(values) == 2 else UNKNOWN


@pure_function("operator.add")
def _add(host: Host, values: list[Value]) -> Value:
    return _operate(host, "+", values)


@pure_function("operator.mul")
def _multiply(host: Host, values: list[Value]) -> Value:
    return _operate(host, "*", values)


@pure_function("builtins.pow")
def _power(host: Host, values: list[Value]) -> Value:
    return _operate(host, "**", values)


@pure_function("builtins.divmod")
def _divmod(host: Host, values: list[Value]) -> Value:
    return TupleValue(tuple(binary(host, sign, *values) for sign in ("//", "%"))) if len(values) == 2 else UNKNOWN
