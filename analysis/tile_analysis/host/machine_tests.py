"""The undecided tests that ask about the machine or a setting, and not about the arguments.

Wrappers pick tile sizes by them, as in `if has_large_shared_memory():`. Each arm is written for some machine.
"""

import ast
from collections.abc import Iterable, Iterator

from tile_analysis.host.state import Host
from tile_analysis.host.values import Scope
from tile_analysis.model import hardware_queries
from tile_analysis.model.specializations import MachineTest
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import Term
from tile_analysis.text.wording import shortened


def note_test(host: Host, test: ast.expr, condition: Term) -> None:
    """Record an undecided test, if no argument bears on it. `condition` is that it is true."""
    while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test, condition = test.operand, algebra.negation(condition)
    if not condition.leaves or not all(leaf.op & (Kind.OPAQUE | Kind.TEXT) for leaf in condition.leaves):
        return
    if hardware_queries.decides(condition) or not any(_is_local(host.scope, name) for name in _values_read(test)):
        host.machine_tests.setdefault(condition, test)


def deciding(host: Host, terms: Iterable[Term]) -> tuple[MachineTest, ...]:
    """The recorded tests by which a selection in these terms is made."""
    if not host.machine_tests:
        return ()
    selecting = {leaf for term in terms for selection in term.walk(Op.SELECT) for leaf in selection.args[0].leaves}
    return tuple(
        MachineTest(condition, shortened(ast.unparse(test)))
        for condition, test in host.machine_tests.items()
        if not selecting.isdisjoint(condition.leaves)
    )


def _values_read(node: ast.AST) -> Iterator[str]:
    """The names in an expression, apart from those of which it takes only the device."""
    if isinstance(node, ast.Name):
        yield node.id
    elif not (isinstance(node, ast.Attribute) and node.attr == "device"):
        for child in ast.iter_child_nodes(node):
            yield from _values_read(child)


def _is_local(scope: Scope, name: str) -> bool:
    """Whether the name may be a function's own, or an enclosing function's."""
    if name in scope.names or scope.enclosing is not None:
        return True
    return scope.parent is not None and _is_local(scope.parent, name)
