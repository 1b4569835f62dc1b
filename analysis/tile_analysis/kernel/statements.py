"""Statements other than assignments, branches and loops, and the table of them all."""

import ast
from collections.abc import Callable
from typing import Any

from tile_analysis.kernel import assertions, assignments, branches, calls, loops, names
from tile_analysis.kernel.arithmetic import operate
from tile_analysis.kernel.state import KernelState, Returned
from tile_analysis.model.branch_merging import differs_in_rank
from tile_analysis.model.constant_folding import SIGNS
from tile_analysis.model.findings import Code, Rejected
from tile_analysis.model.values import NONE, UNKNOWN, Choice, External, Tensor
from tile_analysis.model.versions import Feature
from tile_analysis.symbolic.terms import FALSE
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


def unsupported(state: KernelState, node: ast.stmt) -> None:
    """Reject a statement that `EXECUTORS` lacks."""
    what, advice = _UNSUPPORTED.get(type(node), (f"`{type(node).__name__}`", ""))
    if isinstance(node, ast.Raise) and state.guards:  # It stops the compiler, as a failed `static_assert` does.
        assertions.rule_out_guard(state)
    raise Rejected(
        Code.UNSUPPORTED_SYNTAX,
        f"{what} is not supported in a kernel",
        help=advice,
        deliberate=isinstance(node, ast.Raise),
    )


def _expression(state: KernelState, node: ast.Expr) -> None:
    if isinstance(node.value, ast.Call):
        calls.evaluate_call(state, node.value, discarded=True)
    else:
        state.evaluate(node.value)


def _augmented(state: KernelState, node: ast.AugAssign) -> None:
    if not isinstance(node.target, ast.Name):
        assignments.assign(state, node.target, UNKNOWN)
        return
    sign, choice = SIGNS[type(node.op)], names.alternatives(state, node.target)
    left, right = names.evaluate_operand(state, node.target), state.evaluate(node.value)
    is_scalar = not isinstance(right, Tensor) or right.shape == ()
    if choice and differs_in_rank(choice) and is_scalar:  # As in `p += step`, where a flag makes `p` one or many.
        arms = [operate(state, node, sign, arm, right) for arm in (choice.when_true, choice.when_false)]
        assignments.assign(state, node.target, Choice(choice.condition, *arms))
    else:
        assignments.assign(state, node.target, operate(state, node, sign, left, right))


def _return(state: KernelState, node: ast.Return) -> None:
    """Note the value for the call's result. What follows is unreachable, but Triton may still compile it."""
    frame, span = state.frame, state.at(node)
    value = state.evaluate(node.value) if node.value else NONE
    if frame.loop_depth:
        advice = "put the rest of the body under the opposite condition, or end a `while` loop by its test"
        raise Rejected(Code.UNSUPPORTED_SYNTAX, "`return` is not supported inside a run-time loop", help=advice)
    frame.returns.append(Returned(value, state.guards[frame.guards_at_entry :], state.path, span))
    state.path = FALSE


def _with(state: KernelState, node: ast.With) -> None:
    """Interpret the body. What the context manager does is not modelled."""
    state.require(Feature.WITH)
    for item in node.items:
        manager = state.evaluate(item.context_expr.func) if isinstance(item.context_expr, ast.Call) else None
        if manager is None or (isinstance(manager, External) and not manager.path.startswith("triton.")):
            raise Rejected(Code.UNSUPPORTED_SYNTAX, "`with` takes only a call to a context manager written for Triton")
        names.forget(state, list(target_names(item.optional_vars)))
    state.execute(node.body)


EXECUTORS: dict[type[ast.stmt], Callable[[KernelState, Any], None]] = {
    ast.Expr: _expression,
    ast.Assign: assignments.execute_assign,
    ast.AnnAssign: assignments.execute_annotated,
    ast.AugAssign: _augmented,
    ast.If: branches.execute_if,
    ast.For: loops.execute_for,
    ast.While: loops.execute_while,
    ast.Return: _return,
    ast.Assert: assertions.execute_assert,
    ast.With: _with,
    ast.Pass: lambda state, node: None,
}
