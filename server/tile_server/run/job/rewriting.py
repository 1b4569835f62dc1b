"""A jit function as plain Python that behaves as the compiled one does.

Triton's interpreter has a rewriter too. But it needs TRITON_INTERPRET, which rules out compiling in the same process,
and under it `and`, `not`, `min` and loop counters are Python's, and closures and aliases of ops are lost.
"""

import ast
import copy
import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any

import triton.language as tl
from triton.runtime import interpreter

from tile_server.run.job.jit_functions import def_line

_HELPERS, _BRANCH_TAKEN = "__semantics__", "__branch_taken__"


def plain_value(value: Any) -> Any:
    return value.value if isinstance(value, tl.constexpr) else value


class Semantics:
    """What the rewritten code calls."""

    @staticmethod
    def assigned(value: Any) -> Any:
        return interpreter.interpreter_semantic.to_tensor(value, False)

    @staticmethod
    def constant(value: Any) -> Any:
        return getattr(value, "value", value)

    @staticmethod
    def negated(value: Any) -> Any:
        return value == 0 if isinstance(value, tl.tensor) else not value

    @staticmethod
    def connected(is_and: bool, *operands: Callable[[], Any]) -> Any:
        tensors, value = [], None
        for operand in operands:
            if isinstance(value := operand(), tl.tensor):
                tensors.append(value)
            elif bool(value) != is_and:
                return value
        if len(tensors) < 2:
            return tensors[0] if tensors else value
        return functools.reduce(operator.and_ if is_and else operator.or_, (tensor != 0 for tensor in tensors))

    @staticmethod
    def counted(*bounds: Any, **options: Any) -> Iterator[Any]:
        """A compiled loop counts in a tensor, which has methods, wraps around, and divides towards zero."""
        bounds += tuple(options[name] for name in ("arg1", "arg2") if name in options)
        bounds += (0, options["step"])[len(bounds) == 2 :] if options.get("step") is not None else ()
        numbers = [operator.index(bound) for bound in bounds]
        is_wide = any(isinstance(bound, tl.tensor) and bound.dtype.primitive_bitwidth == 64 for bound in bounds)
        dtype = tl.int64 if is_wide or max(map(abs, numbers)) >= 2**31 else tl.int32
        return (interpreter.interpreter_semantic.scalar_constant(number, dtype) for number in range(*numbers))


def _extreme(on_numbers: Callable[..., Any], op: str) -> Callable[..., Any]:
    def extreme(*values: Any, **options: Any) -> Any:
        if any(isinstance(operand, tl.tensor) for operand in values):
            return functools.reduce(lambda one, other: getattr(tl, op)(one, other, **options), values)
        return on_numbers(*map(plain_value, values))

    return extreme


def _helper(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(_HELPERS, ast.Load()), name, ast.Load())


def _helper_call(name: str, like: ast.AST, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(_helper(name), list(arguments), []), like)


class _Rewriter(ast.NodeTransformer):
    """Routes the constructs that Triton compiles in a way of its own, such as assignment, through `Semantics`."""

    def __init__(self, has_own_range: bool) -> None:
        self._has_own_range = has_own_range

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        value = self.visit(node.value)
        if isinstance(value, ast.Tuple) and isinstance(node.targets[0], ast.Tuple):
            value.elts = [
                element if isinstance(element, ast.Starred) else self._assigned(element) for element in value.elts
            ]
        node.value = self._assigned(value)
        return node

    @staticmethod
    def _assigned(value: ast.expr) -> ast.expr:
        return _helper_call("assigned", value, value)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        is_unwrapping = node.attr == "value" and isinstance(node.ctx, ast.Load)
        return _helper_call("constant", node, node.value) if is_unwrapping else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _helper_call("negated", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        nothing = ast.arguments(posonlyargs=[], args=[], kwonlyargs=[], kw_defaults=[], defaults=[])
        operands = [ast.Lambda(nothing, self.visit(operand)) for operand in node.values]
        return _helper_call("connected", node, ast.Constant(isinstance(node.op, ast.And)), *operands)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1:
            return self.generic_visit(node)
        links = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        pairs: list[ast.expr] = [ast.copy_location(ast.Compare(one, [op], [other]), node) for one, op, other in links]
        return self.visit_BoolOp(ast.copy_location(ast.BoolOp(ast.And(), pairs), node))

    def visit_If(self, node: ast.If) -> ast.AST:
        self.generic_visit(node)
        for body in filter(None, (node.body, node.orelse)):
            noting = ast.Call(ast.Name(_BRANCH_TAKEN, ast.Load()), [ast.Constant(body[0].lineno)], [])
            body.insert(0, ast.copy_location(ast.Expr(noting), body[0]))
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", "") == "range" and not self._has_own_range:
            node.iter.func = _helper("counted")
        return node


@functools.cache
def tree_of(source: str, line: int) -> ast.FunctionDef:
    """A jit function's text, parsed, with the lines that it has in its file."""
    definition = ast.increment_lineno(ast.parse(source), line - 1).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return definition


@functools.cache
def _rewritten(source: str, path: str, line: int, has_own_range: bool) -> CodeType:
    definition = copy.deepcopy(tree_of(source, line))
    definition.returns = None
    for parameter in (child for child in ast.walk(definition.args) if isinstance(child, ast.arg)):
        parameter.annotation = None
    tree = ast.Module([_Rewriter(has_own_range).visit(definition)], [])
    return compile(ast.fix_missing_locations(tree), path, "exec")


def as_python(function: Any, stand_ins: Mapping[int, Any], on_branch: Callable[[int], object]) -> Callable[..., Any]:
    """`stand_ins` has the interpreter's version of each op, by the `id` of the original.

    `on_branch` is told the first line of each branch that is taken.
    """
    names = {"min": _extreme(min, "minimum"), "max": _extreme(max, "maximum"), "print": tl.device_print}
    for name, value in function.get_capture_scope().items():
        names[name] = stand_ins.get(id(plain_value(value)), plain_value(value))
    code = _rewritten(function.src, function.fn.__code__.co_filename, def_line(function), "range" in names)
    defined: dict[str, Callable[..., Any]] = {}
    exec(code, {**names, _HELPERS: Semantics, _BRANCH_TAKEN: on_branch}, defined)
    return next(iter(defined.values()))
