"""What a test turns out to be: decided, a constexpr that we cannot decide, or a run-time value."""

import ast
from typing import NamedTuple

from tile_analysis.interpret.machine import Machine
from tile_analysis.model import algebra
from tile_analysis.model.accesses import Role
from tile_analysis.model.findings import Code, Rejected
from tile_analysis.model.terms import Term
from tile_analysis.model.values import Const, Symbolic, Tensor, TupleValue, TypeValue, Value, static_truth
from tile_analysis.ops.arguments import is_untyped
from tile_analysis.ops.context import Guard
from tile_analysis.text.wording import shortened


class Static(NamedTuple):
    """A condition that is fixed for one compilation. `verdict` is None if we cannot tell how."""

    condition: Term
    verdict: bool | None


def as_static(machine: Machine, value: Value) -> Static | None:
    """None for a run-time value. Whatever may be either counts as static, whose rules are the laxer."""
    if isinstance(value, Tensor):
        if not is_untyped(value) or value.term is None:
            return None
        condition = algebra.truth(value.term)
    else:
        condition = static_truth(value) or algebra.truth(machine.opaque().term)
    return Static(condition, machine.facts.decide(condition))


def require_testable(value: Value) -> None:
    is_odd_constant = isinstance(value, Const) and isinstance(value.value, float | str)
    if (
        is_odd_constant
        or isinstance(value, TupleValue | TypeValue)
        or (isinstance(value, Symbolic) and value.type is float)
    ):
        message = f"a constexpr condition must be a bool, an integer or None, got {value.describe()}"
        raise Rejected(Code.DTYPE_MISMATCH, message, help="compare it with something")


def runtime_condition(machine: Machine, value: Tensor) -> Term:
    condition = algebra.truth(value.term or machine.unknown_data())
    machine.record_use(Role.BRANCHED_ON, Tensor(value.dtypes, (), condition, value.sources))
    return condition


def guard_for(machine: Machine, test: ast.expr, condition: Term, holds: bool) -> Guard:
    text = shortened(machine.frame.definition.chunk.source(test))
    wording = f"`{text}` is {'true' if holds else 'false'}"
    return Guard(condition if holds else algebra.negation(condition), wording, machine.at(test))
