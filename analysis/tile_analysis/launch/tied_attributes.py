"""The attributes that a class may bind to one tensor, as `self.next = self.current` does.

A method that is evaluated on its own has an unknown `self`, whose attributes otherwise count as separate inputs.
"""

import ast
from dataclasses import replace

from tile_analysis.index.definitions import Definition
from tile_analysis.launch import members
from tile_analysis.launch.host import Host
from tile_analysis.launch.values import MaybeTensor
from tile_analysis.model.values import Symbolic

_VIEWS = ("view", "view_as", "reshape", "flatten", "detach", "contiguous", "to", "t", "transpose", "narrow")


def tie_attributes(host: Host, method: Definition, instance: Symbolic) -> None:
    for group in _groups(method):
        shared = frozenset([f"{'='.join(sorted(group))}#{method.class_name}"])
        for name in sorted(group):
            value = members.attribute(host, instance, name)
            if isinstance(value, MaybeTensor):
                storage = value.tensor.storage._replace(may_be=value.tensor.storage.may_be | shared)
                host.attributes[instance.term, name] = replace(value, tensor=replace(value.tensor, storage=storage))


def _groups(method: Definition) -> list[set[str]]:
    """For each assignment in the class, the attributes that it leaves on one tensor. A swap of two leaves none."""
    groups = []
    for sibling in method.index.definitions.values():
        if sibling.class_name != method.class_name:
            continue
        bound_to: dict[str, set[str]] = {}  # For each local, the attributes that are assigned it.
        for node in sibling.nodes:
            if not isinstance(node, ast.Assign):
                continue
            names = {target.attr for target in node.targets if isinstance(target, ast.Attribute)}
            source = _viewed(node.value)
            if isinstance(source, ast.Attribute):
                names.add(source.attr)
            elif isinstance(source, ast.Name):
                bound_to.setdefault(source.id, set()).update(names)
            groups.append(names)
        groups += bound_to.values()
    return [group for group in groups if len(group) > 1]


def _viewed(node: ast.expr) -> ast.expr:
    """The `a` of `a[1:].view(-1)`."""
    match node:
        case ast.Subscript(value=whole) | ast.Attribute(attr="data" | "T", value=whole):
            return _viewed(whole)
        case ast.Call(func=ast.Attribute(attr=name, value=whole)) if name in _VIEWS:
            return _viewed(whole)
    return node
