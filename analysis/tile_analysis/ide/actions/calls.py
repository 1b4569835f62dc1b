"""Reading the arguments of an op's call, and giving it more."""

import ast
import re
from collections.abc import Mapping

from tile_analysis.ide.actions.action import end_of, line_end_of
from tile_analysis.ide.cursor import Cursor
from tile_analysis.interpret.calls import op_called
from tile_analysis.model.values import UNKNOWN, Method
from tile_analysis.ops import api
from tile_analysis.text.edits import Edit, edited
from tile_analysis.text.spans import Span


def call_at(cursor: Cursor, span: Span) -> ast.Call | None:
    return next(
        (each for each in cursor.nodes if isinstance(each, ast.Call) and span.fragment.span(each) == span), None
    )


def op_of(cursor: Cursor, node: ast.AST | None) -> str | None:
    return op_called(cursor.value_of(node.func) or UNKNOWN) if isinstance(node, ast.Call) else None


def operands_of(cursor: Cursor, call: ast.Call) -> list[ast.expr]:
    """Those given by position, after the receiver of a method."""
    is_method = isinstance(cursor.value_of(call.func), Method) and isinstance(call.func, ast.Attribute)
    return [call.func.value, *call.args] if is_method and isinstance(call.func, ast.Attribute) else call.args


def arguments_of(cursor: Cursor, call: ast.Call) -> dict[str, ast.expr]:
    """By the names of the op's parameters. Empty if it is no op, or if a `*` hides which are given."""
    signature = api.signature(op_of(cursor, call) or "", cursor.dialect)
    keywords = {each.arg or "": each.value for each in call.keywords}
    if signature is None or "" in keywords or any(isinstance(each, ast.Starred) for each in call.args):
        return {}
    matched = signature.match(operands_of(cursor, call), keywords)
    return matched.named | matched.unexpected


def with_arguments(cursor: Cursor, call: ast.Call, texts: Mapping[str, str]) -> list[Edit]:
    """Replace those that the call gives, and add the others at its end."""
    span, given = cursor.span.fragment.span, arguments_of(cursor, call)
    edits = [Edit(span(given[name]), text) for name, text in texts.items() if name in given]
    added = [f"{name}={text}" for name, text in texts.items() if name not in given]
    return [*edits, *([_appended(span(call), call, added)] if added else [])] if given else []


def _appended(whole: Span, call: ast.Call, arguments: list[str]) -> Edit:
    last = max((whole.fragment.span(each) for each in (*call.args, *call.keywords)), key=lambda each: each[3:])
    rest = re.sub("#.*", "", edited(whole._replace(line=last.end_line, column=last.end_column)))
    indent = whole.fragment.lines[last.line - 1].encode()[: last.column].decode()
    if not indent.strip() and re.match(r",[ \t]*\n", rest):  # One argument to a line.
        return Edit(line_end_of(last), "".join(f"\n{indent}{each}," for each in arguments))
    if rest.count(")") == 1:
        return Edit(end_of(last), f", {', '.join(arguments)}")
    # The last argument is in brackets of its own.
    closing = whole._replace(line=whole.end_line, column=whole.end_column - 1, end_column=whole.end_column - 1)
    return Edit(closing, f"{'' if ',' in rest else ','} {', '.join(arguments)}")
