"""Assignment, which turns a constexpr into a tensor unless it is annotated."""

import ast
from dataclasses import replace

from tile_analysis.index.objects import JitFunction
from tile_analysis.interpret import names
from tile_analysis.interpret.machine import Machine
from tile_analysis.model.dialects import Feature
from tile_analysis.model.findings import Code, Rejected
from tile_analysis.model.merging import narrow
from tile_analysis.model.terms import Kind
from tile_analysis.model.values import (
    UNKNOWN,
    Choice,
    Const,
    External,
    Symbolic,
    Tensor,
    TupleValue,
    TypeValue,
    Unbound,
    Value,
)
from tile_analysis.ops import dispatch
from tile_analysis.ops.arguments import is_untyped, to_tensor
from tile_analysis.syntax.trees import root_name, target_names
from tile_analysis.text.wording import counted


def materialized(value: Value, is_number: bool = False) -> Value:
    """What a plain assignment stores. `is_number` says that the code computes with it."""
    match value:
        case Const(value=None):
            return Const(None, bare=True)
        case TypeValue():
            return replace(value)  # A new object, so that a loop can tell that it was assigned.
        case Const(value=str()) | JitFunction():
            message = f"{value.describe()} can be assigned only to a constexpr"
            raise Rejected(Code.NOT_CONSTEXPR, message, help="write `name: tl.constexpr = ...`")
        case External() if dispatch.find_op(dispatch.op_name(value.path) or ""):
            message = f"the function {value.describe()} can be assigned only to a constexpr"
            raise Rejected(Code.NOT_CONSTEXPR, message, help="write `name: tl.constexpr = ...`")
        case Symbolic(type=None) if (
            not is_number and value.term.atom is not None and value.term.atom.op in _MAY_BE_ANYTHING
        ):
            return UNKNOWN  # It may be a dtype or None, which pass through.
        case Const() | Symbolic():
            return to_tensor(value, "this constant")
        case Tensor() if value.maybe_static and not is_untyped(value):
            return replace(value, maybe_static=False)
        case TupleValue():
            items = (
                each if isinstance(each, Const) and each.value is None else materialized(each) for each in value.items
            )
            return replace(value, items=tuple(items))
        case Choice():
            return replace(value, when_true=materialized(value.when_true), when_false=materialized(value.when_false))
    return value


_MAY_BE_ANYTHING = (Kind.CONSTEXPR, Kind.OPAQUE, Kind.INPUT, "select")


def assign(machine: Machine, target: ast.expr, value: Value, convert: bool = True) -> None:
    if isinstance(target, ast.Name):
        if target.id in machine.frame.declared_constexprs:
            machine.frame.declared_constexprs.discard(target.id)
        elif convert:
            if isinstance(value, TupleValue) and not machine.has(Feature.TUPLES) and value.items:
                value = value.items[0]  # Triton 3.2 silently drops the rest.
            is_vague = isinstance(value, Symbolic) and value.type is None
            value = materialized(value, is_vague and target.id in machine.frame.definition.operands)
        names.bind(machine, target, value)
    elif isinstance(target, ast.Tuple | ast.List):
        if isinstance(target, ast.List):
            machine.require(Feature.LIST_TARGET, "write `a, b = ...`")
        for element, item in zip(target.elts, _unpacked(machine, target, value), strict=False):
            if isinstance(element, ast.Tuple | ast.List):
                machine.require(Feature.NESTED_TARGETS, "unpack in two steps")
            assign(machine, element, item, convert)
    else:
        _assign_into(machine, target)


def _unpacked(machine: Machine, target: ast.Tuple | ast.List, value: Value) -> tuple[Value, ...]:
    wanted = len(target.elts)
    if any(isinstance(each, ast.Starred) for each in target.elts):
        raise Rejected(
            Code.UNSUPPORTED_SYNTAX, "`*` in an assignment is not supported", help="slice the tuple: `t[1:]`"
        )
    if isinstance(value, Choice):
        arms = zip(
            _unpacked(machine, target, value.when_true), _unpacked(machine, target, value.when_false), strict=False
        )
        return tuple(Choice(value.condition, *pair) for pair in arms)
    if isinstance(value, Tensor | Const) and machine.has(Feature.FEWER_VALUES):
        return (value,)
    if isinstance(value, Tensor | Const) and not is_untyped(value):
        advice = "split a last axis of size 2 with tl.split" if isinstance(value, Tensor) else ""
        raise Rejected(
            Code.SHAPE_MISMATCH, f"{value.describe()} cannot be unpacked into {counted(wanted, 'name')}", help=advice
        )
    if not isinstance(value, TupleValue):
        return (UNKNOWN,) * wanted
    got = len(value.items)
    if got != wanted and not machine.has(Feature.SURPLUS_VALUES if got > wanted else Feature.FEWER_VALUES):
        raise Rejected(
            Code.SHAPE_MISMATCH, f"{counted(got, 'value')} cannot be unpacked into {counted(wanted, 'name')}"
        )
    return value.items


def _assign_into(machine: Machine, target: ast.expr) -> None:
    if isinstance(target, ast.Attribute):
        if machine.evaluate(target.value) is UNKNOWN and machine.dialect.minor < 6:
            return
        raise Rejected(Code.UNSUPPORTED_SYNTAX, "assigning to an attribute is not supported in a kernel")
    if root_name(target) in machine.frame.marked:
        return
    owner = machine.evaluate(target.value) if isinstance(target, ast.Subscript) else UNKNOWN
    if isinstance(owner, Tensor) and not is_untyped(owner):
        advice = "write to memory with tl.store, or build a new tile with tl.where"
        raise Rejected(Code.UNSUPPORTED_SYNTAX, "a tile's elements cannot be assigned", help=advice)
    machine.require(Feature.ITEM_ASSIGNMENT, "build a new tuple: `t = t[:i] + (x,) + t[i + 1 :]`")
    names.forget(machine, [root_name(target) or ""])


def execute_assign(machine: Machine, node: ast.Assign) -> None:
    """`a = b = c` is reported by the scan that comes before."""
    value = machine.evaluate_choice(node.value)
    for target in node.targets:
        assign(machine, target, value)


def execute_annotated(machine: Machine, node: ast.AnnAssign) -> None:
    is_constexpr = machine.evaluate(node.annotation) == External("triton.language.constexpr")
    if node.value is None:
        if isinstance(node.annotation, ast.Constant) and "constexpr" not in str(node.annotation.value):
            # `name: "words"` means nothing to Triton, so it is there for a rewriter, which will bind the name.
            machine.frame.marked.update(target_names(node.target))
            names.forget(machine, list(target_names(node.target)))
        elif is_constexpr and machine.has(Feature.DECLARED_CONSTEXPRS):
            machine.frame.declared_constexprs.update(target_names(node.target))
        elif not machine.has(Feature.DECLARED_CONSTEXPRS):
            names.forget(machine, list(target_names(node.target)))
        return
    value = machine.evaluate_choice(node.value)
    if not is_constexpr or not isinstance(node.target, ast.Name):
        assign(machine, node.target, value)
        return
    earlier = narrow(machine.frame.names.get(node.target.id, Unbound()), machine.facts)
    if earlier is not UNKNOWN and not isinstance(earlier, Unbound | Choice):
        message = f"`{node.target.id}` is already defined, and a constexpr cannot be assigned again"
        machine.report(Rejected(Code.NOT_CONSTEXPR, message, help="use a new name"), machine.at(node.target))
    names.bind(machine, node.target, replace(value, bare=False) if isinstance(value, Const) else value)
