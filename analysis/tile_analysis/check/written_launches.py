"""A launch as it is written: its call, and the expression that it gives each parameter."""

import ast
from dataclasses import dataclass
from itertools import takewhile

from tile_analysis.db.definitions import Definition
from tile_analysis.launch.records import Launch
from tile_analysis.syntax.chunks import Chunk
from tile_analysis.text.memos import once_per_object
from tile_analysis.text.spans import Span

_TIGHT = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant)
_QUERIES_AND_VIEWS = frozenset(
    {"len", "int", "min", "max", "cdiv", "next_power_of_2", "size", "stride", "numel", "dim", "element_size"}
    | {"view", "reshape", "flatten", "squeeze", "unsqueeze", "expand", "t", "transpose", "permute", "contiguous"}
)


@dataclass(frozen=True)
class WrittenLaunch:
    """`kernel[grid](...)` in the source."""

    chunk: Chunk
    call: ast.Call
    grid: ast.expr
    arguments: dict[str, ast.expr]  # By parameter. Those that a `*` or a `**` gives are missing.
    wrapper: Definition | None  # The function that it stands in.

    def span_of(self, parameter: str) -> Span:
        """Where the argument is written, or else the `kernel[grid]`."""
        return self.chunk.span(self.arguments.get(parameter, self.call.func))

    def text_of(self, parameter: str) -> str | None:
        """The argument, in brackets if a `.` after it would need them."""
        node = self.arguments.get(parameter)
        if node is None:
            return None
        return ast.unparse(node) if isinstance(node, _TIGHT) else f"({ast.unparse(node)})"

    def repeatable_text_of(self, parameter: str) -> str | None:
        """The same, unless evaluating it once more could cost or change something, as with `next(batches)`."""
        node = self.arguments.get(parameter)
        return None if node is None or any(map(_may_have_effect, ast.walk(node))) else self.text_of(parameter)


def _may_have_effect(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return ast.unparse(node.func).rpartition(".")[2] not in _QUERIES_AND_VIEWS
    return isinstance(node, ast.NamedExpr | ast.Await | ast.Yield)


@once_per_object
def _subscripted_calls(chunk: Chunk) -> dict[tuple[int, int, int | None, int | None], ast.Call]:
    nodes = (node for statement in chunk.statements for node in ast.walk(statement))
    calls = (node for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript))
    return {(call.lineno, call.col_offset, call.end_lineno, call.end_col_offset): call for call in calls}


def written_launch(launch: Launch | None) -> WrittenLaunch | None:
    """None unless the site has the usual form, with the grid in brackets."""
    site = launch.site if launch else None
    if launch is None or site is None or not isinstance(site.fragment, Chunk):
        return None
    call = _subscripted_calls(site.fragment).get((*site.start, *site.end))
    if call is None or not isinstance(call.func, ast.Subscript):
        return None
    positional = list(takewhile(lambda argument: not isinstance(argument, ast.Starred), call.args))
    keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    arguments = launch.kernel.signature.match(positional, keywords).named
    wrapper = next((function for function in reversed(launch.path) if function.contains(site)), None)
    return WrittenLaunch(site.fragment, call, call.func.slice, arguments, wrapper)
