"""`suspicious-expression`: an expression that is valid, and can hardly be what was meant."""

import ast
from collections.abc import Collection, Iterator

from tile_analysis.check.kernels import KernelReport
from tile_analysis.db.definitions import Definition
from tile_analysis.db.modules import Module
from tile_analysis.host.globals import GlobalValues
from tile_analysis.host.values import Kernel
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model import dtypes
from tile_analysis.model.findings import Finding, Severity
from tile_analysis.model.values import Tensor
from tile_analysis.rules.random_streams import repeated_streams
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.text.wording import shortened

SUSPICIOUS_EXPRESSION = "suspicious-expression"
PAGE = Page(
    summary="An expression that is valid, and can hardly be what was meant",
    severity="warning; hint for an operand or random numbers that are repeated",
    explanation=(
        "`&` and `|` bind more tightly than a comparison, so `a & b < n` is `(a & b) < n`. In a function that launches "
        "a kernel, `x.is_contiguous` with no call is always true. `a & a` usually means `a & b`. `tl.rand` gives all "
        "programs the same numbers if neither its seed nor its offsets depend on a program id."
    ),
    wrong="""
        at = tl.arange(0, BLOCK)
        x = tl.load(x_ptr + at, mask=(at > 0) & at < n, other=0)
    """,
    right="""
        at = tl.arange(0, BLOCK)
        x = tl.load(x_ptr + at, mask=(at > 0) & (at < n), other=0)
    """,
)
_QUESTIONS = ("is_contiguous", "is_floating_point", "is_complex", "is_pinned")  # Methods that read like properties.


def _in_kernel(kernel: KernelReport, decorated: Kernel | None) -> Iterator[Finding]:
    definition = kernel.definition
    for node in definition.nodes:
        if isinstance(node, ast.Compare):
            yield from _unbracketed(kernel, node)
        elif repeated := _repeated_operand(node):
            message = f"both operands are `{shortened(ast.unparse(repeated))}`"
            yield Finding(SUSPICIOUS_EXPRESSION, Severity.HINT, definition.chunk.span(node), message)


def _unbracketed(kernel: KernelReport, comparison: ast.Compare) -> Iterator[Finding]:
    """A comparison with a side that joins a mask to a number, and has no brackets of its own."""
    chunk, sides = kernel.definition.chunk, [comparison.left, *comparison.comparators]
    whole = chunk.span(comparison)
    for side in sides:
        if not (isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr)):
            continue
        span = chunk.span(side)
        is_bare = span.start == whole.start or span.end == whole.end or side not in (sides[0], sides[-1])
        if is_bare and _is_mask(kernel, side.left) != _is_mask(kernel, side.right):
            sign = "&" if isinstance(side.op, ast.BitAnd) else "|"
            message = f"`{sign}` binds more tightly than the comparison, so this compares `{shortened(span.text)}`"
            yield Finding(
                SUSPICIOUS_EXPRESSION,
                Severity.WARNING,
                whole,
                message,
                help="put the comparison in brackets",
                cause=whole.text,
            )


def _is_mask(kernel: KernelReport, node: ast.expr) -> bool:
    values = (scenario.trace.values.get(node) for scenario in kernel.scenarios[:1])
    return isinstance(node, ast.Compare) or any(
        isinstance(value, Tensor) and value.dtypes == dtypes.BOOL for value in values
    )


def _repeated_operand(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.BinOp(left=left, op=ast.BitAnd() | ast.BitOr(), right=right) | ast.BoolOp(values=[left, right]):
            if type(left) is type(right) and not isinstance(left, ast.Constant) and ast.dump(left) == ast.dump(right):
                return left
    return None


def _in_trace(kernel: Kernel, trace: Trace) -> Iterator[Finding]:
    for draw in repeated_streams(trace):
        yield Finding(
            SUSPICIOUS_EXPRESSION,
            Severity.HINT,
            draw.span,
            "every program draws the same random numbers",
            help="add the program's own start to the offsets, or give it a seed of its own",
            calls=draw.calls,
        )


def _in_wrappers(world: GlobalValues, module: Module, kernels: Collection[Definition]) -> Iterator[Finding]:
    for index in module.indexes:
        if not index.may_launch or not any(question in index.chunk.text for question in _QUESTIONS):
            continue
        for node in index.nodes:
            for tested in _tested_for_truth(node):
                if (
                    isinstance(tested, ast.Attribute)
                    and tested.attr in _QUESTIONS
                    and _is_used_as_tensor(index.nodes, tested.value)
                ):
                    message = f"`{tested.attr}` is a method, so this is always true"
                    advice = f"call it: `{shortened(ast.unparse(tested))}()`"
                    yield Finding(
                        SUSPICIOUS_EXPRESSION, Severity.WARNING, index.chunk.span(tested), message, help=advice
                    )


def _tested_for_truth(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.If(test=test) | ast.IfExp(test=test) | ast.Assert(test=test) | ast.UnaryOp(op=ast.Not(), operand=test):
            return [test]
        case ast.BoolOp(values=values):
            return values
    return []


def _is_used_as_tensor(nodes: list[ast.AST], owner: ast.expr) -> bool:
    """Whether the same name is asked for its shape or strides. On a dtype or a config, these may be properties."""
    asked = (
        node.value
        for node in nodes
        if isinstance(node, ast.Attribute) and node.attr in ("shape", "stride", "size", "contiguous", "clone")
    )
    return isinstance(owner, ast.Name) and any(isinstance(other, ast.Name) and other.id == owner.id for other in asked)


RULE = Rule(code=SUSPICIOUS_EXPRESSION, page=PAGE, in_trace=_in_trace, in_definition=_in_kernel, in_file=_in_wrappers)
