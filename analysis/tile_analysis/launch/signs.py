"""The inputs that the code shows to be negative at times. Proofs take any other integer argument not to be."""

import ast

from tile_analysis.index.definitions import Definition
from tile_analysis.launch.containers import items_of
from tile_analysis.launch.host import Host
from tile_analysis.model.values import Const, Value


def negative_defaults(host: Host, function: Definition) -> dict[str, Value]:
    """The defaults that are a negative integer, or hold one."""
    defaults = {name: host.resolver.default_of(function, name) for name in function.signature.defaults}
    return {name: value for name, value in defaults.items() if any(map(_is_negative, items_of(value) or [value]))}


def _is_negative(value: Value) -> bool:
    return isinstance(value, Const) and isinstance(value.value, int) and value.value < 0


def negative_attributes(host: Host, method: Definition) -> set[str]:
    """The attributes that a method's class sets to a negative number, or to an argument with a negative default."""
    names: set[str] = set()
    if not method.class_name:
        return names
    for sibling in method.index.definitions.values():
        if sibling.class_name != method.class_name:
            continue
        negative = negative_defaults(host, sibling)
        for target, value in _assignments(sibling.nodes):
            is_passed_on = isinstance(value, ast.Name) and value.id in negative
            if isinstance(target, ast.Attribute) and (is_passed_on or _is_negated(value)):
                names.add(target.attr)
    for node in ast.walk(ast.Module(method.chunk.statements, [])):
        if isinstance(node, ast.ClassDef) and node.name == method.class_name:
            fields = _assignments(list(node.body))
            names.update(target.id for target, value in fields if isinstance(target, ast.Name) and _is_negated(value))
    return names


def _assignments(nodes: list[ast.AST]) -> list[tuple[ast.expr, ast.expr]]:
    found: list[tuple[ast.expr, ast.expr]] = []
    for node in nodes:
        if isinstance(node, ast.Assign):
            found += [(target, node.value) for target in node.targets]
        elif isinstance(node, ast.AnnAssign) and node.value is not None:
            found.append((node.target, node.value))
    return found


def _is_negated(value: ast.expr) -> bool:
    return isinstance(value, ast.UnaryOp) and isinstance(value.op, ast.USub)
