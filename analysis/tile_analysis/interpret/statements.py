"""Statements other than assignments, branches and loops, and the table of them all."""

import ast
from collections.abc import Callable
from typing import Any

from tile_analysis.interpret import assignments, branches, calls, loops, names
from tile_analysis.interpret.expressions import operate
from tile_analysis.interpret.machine import Machine, Returned
from tile_analysis.model import algebra
from tile_analysis.model.dialects import Feature
from tile_analysis.model.findings import Code, Rejected
from tile_analysis.model.folding import SIGNS
from tile_analysis.model.terms import FALSE, TRUE
from tile_analysis.model.values import NONE, UNKNOWN, External, Symbolic
from tile_analysis.ops.arguments import to_tensor
from tile_analysis.syntax.trees import target_names

_UNSUPPORTED: dict[type[ast.stmt], tuple[str, str]] = {
    ast.Break: ("`break`", "fold the condition into the loop's bound, or use `while` with a flag"),
    ast.Continue: ("`continue`", "put the rest of the body under the opposite condition"),
    ast.Try: ("`try`", ""),
    ast.TryStar: ("`try`", ""),
    ast.Raise: ("`raise`", "use tl.static_assert, or tl.device_assert for a run-time condition"),
    ast.Delete: ("`del`", "leave it out: the compiler frees a value after its last use"),
    ast.Import: ("`import`", "import it at the top of the file"),
    ast.ImportFrom: ("`import`", "import it at the top of the file"),
    ast.Global: ("`global`", "a kernel cannot assign to a global"),
    ast.Nonlocal: ("`nonlocal`", ""),
    ast.FunctionDef: ("a nested `def`", "move it to the top level, with @triton.jit"),
    ast.AsyncFunctionDef: ("a nested `def`", "move it to the top level, with @triton.jit"),
    ast.ClassDef: ("`class`", "move it to the top level"),
    ast.Match: ("`match`", "use `if` and `elif`"),
}


def unsupported(machine: Machine, node: ast.stmt) -> None:
    what, advice = _UNSUPPORTED.get(type(node), (f"`{type(node).__name__}`", ""))
    if isinstance(node, ast.Raise) and machine.guards:  # It stops the compiler, as a failed `static_assert` does.
        machine.asserted.append((TRUE, algebra.negation(machine.guard)))
    raise Rejected(
        Code.UNSUPPORTED_SYNTAX,
        f"{what} is not supported in a kernel",
        help=advice,
        deliberate=isinstance(node, ast.Raise),
    )


def _expression(machine: Machine, node: ast.Expr) -> None:
    if isinstance(node.value, ast.Call):
        calls.evaluate_call(machine, node.value, discarded=True)
    else:
        machine.evaluate(node.value)


def _augmented(machine: Machine, node: ast.AugAssign) -> None:
    if isinstance(node.target, ast.Name):
        left, right = names.evaluate_operand(machine, node.target), machine.evaluate(node.value)
        assignments.assign(machine, node.target, operate(machine, node, SIGNS[type(node.op)], left, right))
    else:
        assignments.assign(machine, node.target, UNKNOWN)


def _return(machine: Machine, node: ast.Return) -> None:
    frame, span = machine.frame, machine.at(node)
    value = machine.evaluate(node.value) if node.value else NONE
    if frame.loop_depth:
        advice = "put the rest of the body under the opposite condition, or end a `while` loop by its test"
        raise Rejected(Code.UNSUPPORTED_SYNTAX, "`return` is not supported inside a run-time loop", help=advice)
    frame.returns.append(Returned(value, machine.guards[frame.guards_at_entry :], machine.path, span))
    machine.path = FALSE


def _assert(machine: Machine, node: ast.Assert) -> None:
    test = machine.evaluate_unpresumed(node.test)
    machine.state(to_tensor(test, "the condition of `assert`"))
    if isinstance(test, Symbolic):  # Triton does not enforce it, but the author has said what is meant.
        machine.asserted.append((machine.guard, algebra.truth(test.term)))
    if node.msg:
        machine.evaluate(node.msg)


def _with(machine: Machine, node: ast.With) -> None:
    machine.require(Feature.WITH)
    for item in node.items:
        manager = machine.evaluate(item.context_expr.func) if isinstance(item.context_expr, ast.Call) else None
        if manager is None or (isinstance(manager, External) and not manager.path.startswith("triton.")):
            raise Rejected(Code.UNSUPPORTED_SYNTAX, "`with` takes only a call to a context manager written for Triton")
        names.forget(machine, list(target_names(item.optional_vars)))
    machine.execute(node.body)


EXECUTORS: dict[type[ast.stmt], Callable[[Machine, Any], None]] = {
    ast.Expr: _expression,
    ast.Assign: assignments.execute_assign,
    ast.AnnAssign: assignments.execute_annotated,
    ast.AugAssign: _augmented,
    ast.If: branches.execute_if,
    ast.For: loops.execute_for,
    ast.While: loops.execute_while,
    ast.Return: _return,
    ast.Assert: _assert,
    ast.With: _with,
    ast.Pass: lambda machine, node: None,
}
