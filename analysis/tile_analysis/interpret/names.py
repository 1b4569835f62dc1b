"""Reading and binding names."""

import ast
import builtins
import contextlib
from collections.abc import Callable
from dataclasses import replace

from tile_analysis.index.objects import HostObject, JitFunction, PlainFunction, Variants, Wrapped
from tile_analysis.interpret.consistency import present
from tile_analysis.interpret.machine import Assigned, Machine
from tile_analysis.model import algebra, limits
from tile_analysis.model.dialects import Feature
from tile_analysis.model.facts import Facts
from tile_analysis.model.findings import Code, Cure, Note, Rejected, Remedy, Severity
from tile_analysis.model.merging import narrow, settle
from tile_analysis.model.terms import Kind, Term
from tile_analysis.model.values import UNKNOWN, Choice, Const, External, Symbolic, Tensor, TupleValue, Unbound, Value
from tile_analysis.ops import advice, api, dispatch
from tile_analysis.syntax.trees import DAMAGED
from tile_analysis.text.wording import did_you_mean

BUILTINS = ("len", "list", "range", "float", "int", "isinstance", "getattr", "hasattr", "print", "min", "max")


def read(machine: Machine, node: ast.Name) -> Value:
    value = machine.frame.names.get(node.id)
    if isinstance(value, Choice):
        value = _read_choice(machine, node, value)
    if value is not None and not isinstance(value, Unbound):
        return value
    if node.id == DAMAGED:
        return UNKNOWN
    found = global_value(machine, node.id)
    if found is not None:
        return _usable_global(machine, node.id, found)
    if node.id == "hasattr":
        machine.require(Feature.HASATTR)
    if node.id in BUILTINS:
        return External(f"builtins.{node.id}")
    if DAMAGED in machine.frame.names:
        return UNKNOWN  # A half-typed signature or loop header may be about to bind it.
    if not machine.guards:
        machine.frame.names[node.id] = UNKNOWN  # One fault, one diagnostic.
    raise _undefined(machine, node, value)


def alternatives(machine: Machine, node: ast.expr) -> Choice | None:
    """The values between which a name still has a choice here."""
    value = narrow(machine.frame.names.get(node.id, UNKNOWN), machine.facts) if isinstance(node, ast.Name) else None
    return value if isinstance(value, Choice) else None


def evaluate_operand(machine: Machine, node: ast.expr) -> Value:
    """An optional pointer that is added to or accessed is not None, or the kernel would not compile."""
    value = machine.evaluate(node)
    if value is not UNKNOWN or (choice := alternatives(machine, node)) is None:
        return value
    return present(machine, choice) or UNKNOWN


def _read_choice(machine: Machine, node: ast.Name, choice: Choice) -> Value:
    """Where a name is bound in only some arms, read it as if one of those was taken."""
    value = narrow(choice, machine.facts)
    if isinstance(value, Choice) and not machine.guards and global_value(machine, node.id) is None:
        for arm, condition in (
            (value.when_true, value.condition),
            (value.when_false, algebra.negation(value.condition)),
        ):
            if isinstance(arm, Unbound) and _is_switch(condition):
                message = f"`{node.id}` is not defined when {condition}"
                notes = (arm.reason,) if arm.reason else ()
                machine.report(
                    Rejected(Code.UNKNOWN_NAME, message, notes=notes, severity=Severity.WARNING), machine.at(node)
                )

    def bound(each: Value, facts: Facts) -> Value | None:
        return None if isinstance(each, Unbound) else each

    settled = settle(value, machine.facts, bound)
    if settled is None:
        return value if isinstance(value, Unbound) else Unbound()
    if (
        value is not settled
        and not machine.guards
        and isinstance(value, Choice)
        and Unbound in map(type, (value.when_true, value.when_false))
    ):
        machine.frame.names[node.id] = settled
    return settled


def _is_switch(condition: Term) -> bool:
    """A plain on-or-off argument. Of anything more, such as `MODE == 2`, we cannot tell which values are meant."""
    atom = condition.atom
    while atom is not None and atom.op in ("not", "eq", "is_none"):
        atom = atom.args[0].atom
    return atom is not None and atom.op in (Kind.CONSTEXPR, Kind.PARAMETER, Kind.INPUT)


def _undefined(machine: Machine, node: ast.Name, state: Value | None) -> Rejected:
    name, definition = node.id, machine.frame.definition
    if isinstance(state, Unbound) and state.reason:
        advice_text = "give it a value of the same type before the block"
        return Rejected(Code.UNKNOWN_NAME, f"`{name}` is not defined here", notes=(state.reason,), help=advice_text)
    if name in definition.local_bindings:
        note = Note("it is assigned at {place}", machine.at(definition.local_bindings[name][0]))
        return Rejected(Code.UNKNOWN_NAME, f"`{name}` is read before any assignment to it is compiled", notes=(note,))
    if len(machine.findings) > limits.SUGGESTIONS:
        return Rejected(Code.UNKNOWN_NAME, f"`{name}` is not defined")
    suggestion = advice.NAME_SPELLINGS.get(name) or did_you_mean(name, machine.frame.names)
    if not suggestion and api.signature(name, machine.dialect):
        suggestion = f"did you mean `tl.{name}`?"
    suggestion = suggestion or did_you_mean(name, [*machine.world.visible_names(definition), *BUILTINS])
    is_builtin = hasattr(builtins, name)
    message = f"Python's `{name}` is not available in a kernel" if is_builtin else f"`{name}` is not defined"
    return Rejected(Code.UNKNOWN_NAME, message, help=suggestion)


def global_value(machine: Machine, name: str) -> Value | None:
    key = machine.frame.definition, name
    if key not in machine.global_values:
        machine.global_values[key] = machine.world.lookup(*key)
    return machine.global_values[key]


def plain_function_fault(name: str) -> Rejected:
    message = f"`{name}` is a plain Python function, which a kernel cannot call"
    return Rejected(Code.UNSUPPORTED_SYNTAX, message, help="decorate it with @triton.jit")


def _usable_global(machine: Machine, name: str, value: Value) -> Value:
    if isinstance(value, PlainFunction):
        raise plain_function_fault(name)
    if isinstance(value, Wrapped):
        is_plain = value.only_annotated and not machine.has(Feature.ANNOTATED_GLOBALS) and _is_plain(value.value)
    else:
        is_plain = _is_plain(value)
    if is_plain and name not in BUILTINS and not machine.world.allows_plain_globals(machine.frame.definition):
        detail = "; annotating it is not enough" if isinstance(value, Wrapped) else ""
        message = f"the global `{name}` is not a constexpr, so a kernel cannot read it{detail}"
        advice = f"write `{name} = tl.constexpr(...)`, or pass it as an argument"
        raise Rejected(Code.NOT_CONSTEXPR, message, help=advice, remedy=Remedy(Cure.WRAP_GLOBAL, name))
    return from_host(machine, value)


def _is_plain(value: Value) -> bool:
    if isinstance(value, Const):
        return value.value is not None
    if isinstance(value, TupleValue):
        return value.fields is None
    return isinstance(value, HostObject) or (isinstance(value, Symbolic) and value.type is not None)


def from_host(machine: Machine, value: Value) -> Value:
    """A host value as a kernel sees it."""
    if isinstance(value, Wrapped):
        inner = from_host(machine, value.value)
        return machine.opaque() if inner is UNKNOWN and not value.only_annotated else inner
    if isinstance(value, TupleValue):
        return replace(value, items=tuple(from_host(machine, each) for each in value.items))
    if isinstance(value, Variants):
        return among(
            value, lambda each: from_host(machine, External(each.path) if isinstance(each, External) else each)
        )
    if isinstance(value, External):
        namespace, _, name = value.path.rpartition(".")
        if api.is_namespace(namespace) and not api.is_namespace(value.path):
            try:
                return dispatch.member(namespace, name, machine.dialect)
            except Rejected:
                if not value.guarded:
                    raise
                return UNKNOWN
    return UNKNOWN if isinstance(value, HostObject | Choice | Unbound) else value


def among(variants: Variants, resolve: Callable[[Value], Value]) -> Value:
    """Resolve each variant. One that this version lacks is not the one that is picked."""
    found = []
    for member in variants.members:
        with contextlib.suppress(Rejected):
            found.append(resolve(member))
    known = tuple(dict.fromkeys(each for each in found if isinstance(each, JitFunction | External)))
    return Variants(known, variants.is_open or any(each not in known for each in found)) if known else UNKNOWN


def bind(machine: Machine, target: ast.Name, value: Value) -> None:
    frame = machine.frame
    if subset := machine.subset:
        subset.on_assignment(machine.at(target), target.id, frame.names.get(target.id), value)
    frame.names[target.id] = machine.values[target] = value
    if target.id != DAMAGED:
        types, shape = (value.dtypes, value.shape) if isinstance(value, Tensor) else (None, None)
        machine.assigned.append(Assigned(frame.definition, target.lineno, target.col_offset, target.id, types, shape))


def forget(machine: Machine, names: list[str]) -> None:
    """After a statement that could not be checked."""
    machine.frame.names.update(dict.fromkeys(names, UNKNOWN))
