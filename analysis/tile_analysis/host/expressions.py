"""Expressions in host code."""

import ast
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from tile_analysis import limits
from tile_analysis.db.fractional_names import compared
from tile_analysis.db.mentions import names_in
from tile_analysis.db.negative_attributes import is_negated
from tile_analysis.host import aliases, attributes, containers, machine_tests, tensors
from tile_analysis.host.assignments import assign
from tile_analysis.host.block_size_search import first_picked, picked
from tile_analysis.host.comprehensions import comprehension
from tile_analysis.host.containers import keyword_entries
from tile_analysis.host.counted_shapes import spread_shape
from tile_analysis.host.names import read
from tile_analysis.host.operators import binary, truth
from tile_analysis.host.powers_of_two import power_of_two_above, power_of_two_test
from tile_analysis.host.shapes import joined_shape, sequence_items, unlisted
from tile_analysis.host.state import Branch, Host
from tile_analysis.host.subscripts import subscript
from tile_analysis.host.unevaluated import skip_over
from tile_analysis.host.values import ELLIPSIS, Arguments, Closure, Untraced
from tile_analysis.model import hardware_queries
from tile_analysis.model.branch_merging import choose
from tile_analysis.model.constant_folding import SIGNS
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
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.names import Name
from tile_analysis.symbolic.terms import Term
from tile_analysis.syntax.trees import parameter_defaults

_ROUNDINGS = (External("math.ceil"), External("math.floor"))


def branch_on(host: Host, test: ast.expr, condition: Term) -> Branch:
    """The branch for an undecided test. It is blind if a called function tests its locals in an unknown way."""
    if len(host.frames) == 1 or not hardware_queries.hides_more(condition):
        return Branch(condition)
    return Branch(condition, blind=not names_in(test).isdisjoint(host.scope.names))


def _spread(host: Host, nodes: Sequence[ast.expr]) -> Arguments:
    """Evaluate arguments or items, up to the first `*` that we cannot see through."""
    values: list[Value] = []
    for at, node in enumerate(nodes):
        if not isinstance(node, ast.Starred):
            values.append(host.evaluate(node))
            continue
        starred = host.evaluate(node.value)
        items = sequence_items(host, starred)
        if items is None or len(values) + len(items) > limits.SEQUENCE_LENGTH:
            rest = _spread(host, nodes[at + 1 :])
            is_shape = not values and not rest.more_positional
            shape = joined_shape(host, starred, rest.positional) if is_shape else None
            if shape is None and not rest.more_positional:
                shape = spread_shape(host, values, unlisted(starred), rest.positional)
            return Arguments(values, more_positional=True, as_shape=shape)
        values += items
    return Arguments(values)


def _sequence(host: Host, node: ast.Tuple | ast.List | ast.Set) -> Value:
    spread = _spread(host, node.elts)
    values, complete = spread.positional, not spread.more_positional
    if spread.as_shape and isinstance(node, ast.Tuple):
        return spread.as_shape
    if isinstance(node, ast.Tuple):
        return TupleValue(tuple(host.named(value, "") for value in values)) if complete else UNKNOWN
    if isinstance(node, ast.Set):
        return host.new_list(containers.distinct(values) if complete else None)
    return host.new_list(values if complete else None)


def _dict(host: Host, node: ast.Dict) -> Value:
    made = host.new_dict({})
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            containers.update(host, made, host.evaluate(value))
        else:
            containers.store(host, made, host.evaluate(key), host.named(host.evaluate(value), ""))
    return made


def _call(host: Host, node: ast.Call) -> Value:
    if verdict := power_of_two_test(host, node):
        return verdict
    host.callee = node.func
    function = host.evaluate(node.func)
    if block := picked(host, function, node):
        return block
    if function in _ROUNDINGS and len(node.args) == 1 and (rounded := _rounded_quotient(host, function, node.args[0])):
        return rounded
    first_operand = len(host.aliasing.operands)
    arguments = _spread(host, node.args)
    for keyword in node.keywords:
        value = host.evaluate(keyword.value)
        if keyword.arg is not None:
            arguments.keywords[keyword.arg] = value
            continue
        merged = host.new_dict({})
        containers.update(host, merged, value)
        entries, is_open = keyword_entries(host, merged)
        arguments.keywords |= entries
        arguments.more_keywords |= is_open
    if not arguments.is_complete and host.contents.known:
        # The callee may write to arguments that `arguments` lacks, such as those after a `*`.
        aliases.may_write(host, host.aliasing.operands[first_operand:])
    host.span = host.at(node)
    result = host.call(function, arguments)
    return _signed(host, result) if _has_negative_fallback(node) else result


def _has_negative_fallback(node: ast.Call) -> bool:
    """Whether it is a call like `options.get("shift", -1)`."""
    match node:
        case ast.Call(func=ast.Attribute(attr="get" | "pop" | "setdefault"), args=[_, fallback]):
            return is_negated(fallback)
        case ast.Call(func=ast.Name(id="getattr"), args=[_, _, fallback]):
            return is_negated(fallback)
    return False


def _signed(host: Host, value: Value) -> Value:
    """Mark an unknown result as one that may be negative."""
    if value is UNKNOWN or isinstance(value, Untraced):
        value = host.opaque()
        host.signed |= value.term.leaves
    return value


def _rounded_quotient(host: Host, rounding: Value, node: ast.expr) -> Value | None:
    """`math.ceil(n / size)` or `math.floor(...)` as a term, which the float between would lose.

    None for any other expression, and for one that is not safe to evaluate twice.
    """
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Div):
        return None
    if any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node)):
        return None
    left, right = (as_size(host.evaluate(part)) for part in (node.left, node.right))
    if left is None or right is None or right.value == 0:
        return None
    return of_term((algebra.cdiv if rounding == _ROUNDINGS[0] else algebra.floordiv)(left.term, right.term))


def _attribute(host: Host, node: ast.Attribute) -> Value:
    find = attributes.attribute if node is host.callee else attributes.uncalled_attribute
    owner = host.evaluate(node.value)
    if owner == NONE and not hasattr(None, node.attr):
        host.on_attribute_of_none()
    return find(host, owner, node.attr)


def _subscript(host: Host, node: ast.Subscript) -> Value:
    if block := first_picked(host, node):
        return block
    owner, index = host.evaluate(node.value), host.evaluate(node.slice)
    host.span = host.at(node)
    return subscript(host, owner, index)


def _slice(host: Host, node: ast.Slice) -> Value:
    return SliceValue(*[host.evaluate(part) if part else NONE for part in (node.lower, node.upper, node.step)])


def _binary(host: Host, node: ast.BinOp) -> Value:
    if rounded := power_of_two_above(host, node):
        return rounded
    return binary(host, SIGNS[type(node.op)], host.evaluate(node.left), host.evaluate(node.right))


def _unary(host: Host, node: ast.UnaryOp) -> Value:
    sign, operand = SIGNS[type(node.op)], host.evaluate(node.operand)
    if sign == "not":
        return of_term(algebra.negation(truth(host, operand)), bool)
    if sign != "+" and (tensor := tensors.surely_tensor(host, operand)):
        return tensors.like(host, tensor, tensor.dtype)
    if sign == "+":
        return operand
    return binary(host, "-", Const(0 if sign == "-" else -1), operand)  # `~n` is `-1 - n`.


def _compare(host: Host, node: ast.Compare) -> Value:
    if verdict := power_of_two_test(host, node):
        return verdict
    sides = (node.left, *node.comparators)
    values, definition = [host.evaluate(side) for side in sides], host.frames[-1].definition or host.root
    results = [
        binary(host, SIGNS[type(op)], *compared(definition, pair_of_sides, pair))
        for op, pair_of_sides, pair in zip(node.ops, pairwise(sides), pairwise(values), strict=True)
    ]
    if len(results) == 1:
        return results[0]
    return of_term(algebra.conjunction(*[truth(host, result) for result in results]), bool)


def _either(
    host: Host, test: ast.expr, value: Value, when_true: Callable[[], Value], when_false: Callable[[], Value]
) -> Value:
    """Evaluate the arm that the value of `test` selects, or both and choose between their results."""
    condition = truth(host, value)
    verdict = host.facts.decide(condition)
    if verdict is not None:
        return when_true() if verdict else when_false()
    machine_tests.note_test(host, test, condition)
    results = []
    for taken, arm in ((condition, when_true), (algebra.negation(condition), when_false)):
        with host.assuming(branch_on(host, test, taken)):
            results.append(host.named(arm(), ""))
    return choose(condition, *results)


def _conditional(host: Host, node: ast.IfExp) -> Value:
    return _either(
        host, node.test, host.evaluate(node.test), lambda: host.evaluate(node.body), lambda: host.evaluate(node.orelse)
    )


def _boolean(host: Host, node: ast.BoolOp, start: int = 0) -> Value:
    """`a and b` or `a or b`, from the operand at `start` on."""
    first = host.named(host.evaluate(node.values[start]), "")
    if start == len(node.values) - 1:
        return first
    is_and = isinstance(node.op, ast.And)
    stopped = Const(not is_and) if isinstance(first, Symbolic) and algebra.is_condition(first.term) else first
    arms = (lambda: _boolean(host, node, start + 1), lambda: stopped)
    return _either(host, node.values[start], first, *(arms if is_and else arms[::-1]))


def closure(host: Host, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Closure:
    """A function as it is defined, with its defaults evaluated now."""
    defaults = {name: host.evaluate(default) for name, default in parameter_defaults(node.args).items()}
    return Closure(node, host.scope, host.scope.index, defaults)


def _name(host: Host, node: ast.Name) -> Value:
    """The value of a name. An unknown global gets an identity, and may alias what has been stored in it."""
    value = read(host, node.id)
    if value is not UNKNOWN or not host.home:
        return value
    if host.script:
        return aliases.unknown_global(host, node.id)
    key = Name(node.id, host.scope.path)
    earlier = host.globals.unknown.get(key)
    # Two reads agree, unless a function has declared it `global` or a tensor has been stored in it since.
    if earlier is None or host.aliasing.held.get(key, frozenset()) - host.storages_in([earlier]):
        host.globals.unknown[key] = host.named(aliases.unknown_global(host, node.id), node.id)
    return host.globals.unknown[key]


def _constant(host: Host, node: ast.Constant) -> Value:
    if node.value is ...:
        return ELLIPSIS
    if isinstance(node.value, int) and node.value.bit_length() > limits.CONSTANT_BITS:
        return UNKNOWN
    return Const(node.value) if isinstance(node.value, bool | int | float | str | None) else UNKNOWN


def _walrus(host: Host, node: ast.NamedExpr) -> Value:
    assign(host, node.target, host.evaluate(node.value))
    return read(host, node.target.id)


EVALUATORS: dict[type[ast.expr], Callable[[Host, Any], Value]] = {
    ast.Name: _name,
    ast.Constant: _constant,
    ast.Tuple: _sequence,
    ast.List: _sequence,
    ast.Set: _sequence,
    ast.Dict: _dict,
    ast.Slice: _slice,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.Compare: _compare,
    ast.BoolOp: _boolean,
    ast.IfExp: _conditional,
    ast.Call: _call,
    ast.Lambda: closure,
    ast.JoinedStr: skip_over,
    ast.ListComp: comprehension,
    ast.GeneratorExp: comprehension,
    ast.DictComp: comprehension,
    ast.NamedExpr: _walrus,
}
