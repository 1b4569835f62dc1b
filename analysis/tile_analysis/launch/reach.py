"""Which functions of a file lead to a launch, and who may call them. It reads names, and evaluates nothing."""

import ast

from tile_analysis.index.definitions import Definition
from tile_analysis.index.modules import Module


def reaching_launches(functions: list[Definition], kernel_names: set[str]) -> tuple[list[Definition], set[str]]:
    """The functions from which a launch may be reached, callees first, and the names by which they are called."""
    found: list[Definition] = []
    names, rest = set(kernel_names), functions
    while level := [function for function in rest if function.may_launch or not names.isdisjoint(function.mentions)]:
        found += reversed(level)
        taken = set(level)
        rest = [function for function in rest if function not in taken]
        names |= {function.name for function in level}
        names |= {function.class_name for function in level if function.class_name}
    return found, names


def only_callers(module: Module, function: Definition, reaching: list[Definition]) -> list[Definition] | None:
    """The functions that name this one. None if it is public, so that code we do not see may call it too."""
    if function.class_name and function.name == "backward":
        return []  # Autograd alone calls it, after `forward`.
    name = _private_name(function)
    if name is None or name in _exported(module):
        return None
    if any(name in index.script_mentions for index in module.indexes):
        return None  # As in `attention = _Attention.apply`.
    return [caller for caller in reaching if caller is not function and name in caller.mentions]


def _private_name(function: Definition) -> str | None:
    """The name that a caller would have to use, if it is not meant for other modules."""
    is_local = function.outer is not None
    if _is_private(function.name) or (is_local and not function.class_name):
        return function.name
    if function.class_name and (is_local or _is_private(function.class_name)):
        return function.class_name
    return None


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _exported(module: Module) -> set[str]:
    nodes = (node for binding in module.bindings.get("__all__", ()) for node in ast.walk(binding.statement))
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
