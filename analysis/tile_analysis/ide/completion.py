"""Completion and signature help, on lines that are half typed."""

import ast
import re
from enum import StrEnum
from typing import NamedTuple

from tile_analysis.ide import aliases
from tile_analysis.ide.cursor import Cursor
from tile_analysis.ide.op_pages import meaning, parameters_text
from tile_analysis.ide.open_calls import OpenCall, typing
from tile_analysis.model.findings import Rejected
from tile_analysis.model.values import BlockPointer, Descriptor, External, Tensor, Value
from tile_analysis.ops import api, dispatch
from tile_analysis.ops.choices import choices


class Sort(StrEnum):
    FUNCTION = "function"
    METHOD = "method"
    VALUE = "value"
    KEYWORD = "keyword"
    STRING = "string"


class Completion(NamedTuple):
    label: str
    sort: Sort
    detail: str = ""
    markdown: str = ""


class Help(NamedTuple):
    name: str
    parameters: list[str]
    active: int | None
    markdown: str


def completions(cursor: Cursor) -> list[Completion]:
    state = typing(cursor.before)
    if cursor.kernel is None or state.in_comment:
        return []
    called = _op_of(cursor, state.call) if state.call and state.is_direct else None
    if state.in_string:
        if not (state.call and called):
            return []
        parameter = _active(called[1], state.call)
        allowed = choices(called[0], _name(called[1][parameter]), cursor.dialect) if parameter is not None else ()
        return [Completion(each, Sort.STRING) for each in allowed]
    line = cursor.before.rpartition("\n")[2]
    if member := re.search(r"(?:(?<![\w.])([^\W\d][\w.]*)|[)\]])\.\w*$", line):
        return _members(cursor, member[1] or "")
    if state.call and called and not state.call.keyword and re.search(r"(?:^|[(,])\s*\w*$", line):
        names = [_name(each) for each in called[1][state.call.position - len(state.call.keywords) :]]
        return [
            Completion(f"{each}=", Sort.KEYWORD)
            for each in names
            if each.isidentifier() and each not in state.call.keywords
        ]
    return []


def signature_help(cursor: Cursor) -> Help | None:
    call = typing(cursor.before).call
    called = _op_of(cursor, call) if call and cursor.kernel else None
    if call is None or called is None:
        return None
    return Help(call.callee.lstrip("."), called[1], _active(called[1], call), meaning(called[0]))


def _name(parameter: str) -> str:
    return parameter.partition("=")[0]


def _active(parameters: list[str], call: OpenCall) -> int | None:
    names = list(map(_name, parameters))
    if call.keyword or call.keywords:
        return names.index(call.keyword) if call.keyword in names else None
    rest = next((at for at, each in enumerate(names) if each.startswith("*")), None)
    return rest if rest is not None and rest <= call.position else call.position if call.position < len(names) else None


def _namespace(cursor: Cursor, dotted: str) -> str | None:
    assert cursor.kernel is not None
    path = aliases.path_of(cursor.report.module, cursor.kernel.definition, dotted)
    return path if path and api.is_namespace(path) else None


def _local(cursor: Cursor, name: str) -> Value | None:
    """What the name was last bound to above the cursor."""
    assert cursor.kernel is not None
    definition = cursor.kernel.definition
    bound = [each for each in definition.nodes if isinstance(each, ast.Name) and each.id == name]
    nodes: list[ast.AST] = [each for each in definition.node.args.args if each.arg == name]
    nodes += sorted((each for each in bound if each.lineno < cursor.span.line), key=lambda each: each.lineno)
    return next(filter(None, map(cursor.value_of, reversed(nodes))), None)


def _methods(cursor: Cursor, receiver: str) -> dict[str, str]:
    """From each method or attribute to its op's name. With no name, the receiver is some call's result."""
    value = _local(cursor, receiver) if receiver else None
    if isinstance(value, Descriptor):
        return {name.partition(".")[2]: name for name in dispatch.METHOD_SIGNATURES if name.startswith("descriptor.")}
    if isinstance(value, BlockPointer):
        return {"advance": "advance", "store": "store"}
    if receiver and not isinstance(value, Tensor):
        return {}
    names = {name: "cast" if name == "to" else name for name in api.names("tensor", cursor.dialect)}
    return {name: f"tensor.{op}" if dispatch.find_op(f"tensor.{op}") else op for name, op in names.items()}


def _op_in(cursor: Cursor, namespace: str, name: str) -> str | None:
    try:
        value = dispatch.member(namespace, name, cursor.dialect)
    except Rejected:
        return None
    return dispatch.op_name(value.path) if isinstance(value, External) else None


def _op_of(cursor: Cursor, call: OpenCall) -> tuple[str, list[str]] | None:
    """The op's name, and the parameters that the call has to give."""
    assert cursor.kernel is not None
    path = aliases.path_of(cursor.report.module, cursor.kernel.definition, call.callee) or ""
    namespace, _, member = path.rpartition(".")
    receiver, dot, method = call.callee.rpartition(".")
    is_function = api.is_namespace(namespace)
    name = _op_in(cursor, namespace, member) if is_function else _methods(cursor, receiver).get(method) if dot else None
    text = name and parameters_text(name, cursor.dialect)
    if name is None or text is None:
        return None
    return name, [each for each in re.split(r", (?![^(]*\))", text) if each][0 if is_function else 1 :]


def _members(cursor: Cursor, receiver: str) -> list[Completion]:
    namespace = _namespace(cursor, receiver)
    if namespace is None:
        ops, sort = _methods(cursor, receiver), Sort.METHOD
    else:
        names = api.names(namespace, cursor.dialect)
        ops, sort = {name: _op_in(cursor, namespace, name) or name for name in names}, Sort.FUNCTION
    found = []
    for name, op in ops.items():
        parameters = parameters_text(op, cursor.dialect)
        if not name.startswith("_"):
            detail = "" if parameters is None else f"({parameters})"
            found.append(Completion(name, Sort.VALUE if parameters is None else sort, detail, meaning(op)))
    return found
