"""Ways of rounding a size up that go through bits or floats, whose steps one by one would lose the size's term."""

import ast

from tile_analysis.launch.host import Host
from tile_analysis.model import algebra
from tile_analysis.model.values import UNKNOWN, External, Value, as_size, of_term


def power_of_two_above(host: Host, node: ast.BinOp) -> Value | None:
    """`1 << (n - 1).bit_length()` and `2 ** math.ceil(math.log2(n))`. None if the expression is neither."""
    match node:
        case ast.BinOp(ast.Constant(1), ast.LShift(), exponent) | ast.BinOp(ast.Constant(2), ast.Pow(), exponent):
            pass
        case _:
            return None
    match exponent:
        case ast.Call(func=ast.Name(id="int"), args=[inner]):
            exponent = inner
    match exponent:
        case ast.Call(func=ast.Attribute(value=number, attr="bit_length"), args=[]):
            return _next_power_of_2(host, number, added=1)
        case ast.Call(func=rounding, args=[ast.Call(func=logarithm, args=[number])]):
            if _is_named(host, rounding, "math.ceil") and _is_named(host, logarithm, "math.log2"):
                return _next_power_of_2(host, number, added=0)
    return None


def _is_named(host: Host, node: ast.expr, path: str) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and host.evaluate(node) == External(path)


def _next_power_of_2(host: Host, number: ast.expr, added: int) -> Value:
    size = as_size(host.evaluate(number))
    if size is None or (size.value is not None and size.value + added < 1):
        return UNKNOWN
    return of_term(algebra.next_power_of_2(size.term + added))
