"""Calls from one jit function to another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tile_analysis.index.definitions import Definition
from tile_analysis.interpret.consistency import refined, require_same_type
from tile_analysis.interpret.machine import Frame, Machine, Returned
from tile_analysis.interpret.names import from_host
from tile_analysis.interpret.prescan import prescan
from tile_analysis.model import algebra, limits
from tile_analysis.model.dialects import Feature
from tile_analysis.model.findings import Code, Note, Rejected
from tile_analysis.model.merging import merge
from tile_analysis.model.values import NONE, UNKNOWN, Const, Symbolic, Tensor, TupleValue, Value, sources_of
from tile_analysis.ops.arguments import is_none, to_tensor
from tile_analysis.ops.dispatch import argument_fault
from tile_analysis.syntax.trees import all_parameters


def run_body(machine: Machine) -> None:
    """Check the function of the current frame."""
    definition = machine.frame.definition
    if definition not in machine.entered:
        machine.entered[definition] = None
        prescan(machine)
    given = machine.frame.names
    machine.values |= {each: given[each.arg] for each in all_parameters(definition.node.args) if each.arg in given}
    machine.execute(definition.node.body)


def call(machine: Machine, definition: Definition, positional: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if definition.is_damaged:
        machine.unseen.append(machine.span)
        return UNKNOWN
    arguments = _bind(machine, definition, positional, keywords)
    earlier = [frame for frame in machine.frames if frame.definition is definition]
    if earlier:
        machine.require(Feature.RECURSION, "use a tl.static_range loop")
        # Only a decided constexpr ends a recursion; past an undecided one, we cannot follow it.
        if len(machine.guards) > earlier[0].guards_at_entry or machine.path != earlier[-1].path_at_entry:
            machine.unseen.append(machine.span)
            return UNKNOWN
    if len(machine.frames) > limits.CALL_DEPTH:
        raise limits.LimitExceeded(f"calls are nested more than {limits.CALL_DEPTH} deep")
    frame = Frame(definition, arguments, len(machine.guards), machine.path)
    span, calls, sources = machine.span, machine.calls, machine.sources
    machine.frames.append(frame)
    machine.frame, machine.calls = frame, (*calls, span)
    try:
        run_body(machine)
        return _result(machine, frame)
    finally:
        machine.frames.pop()
        machine.frame, machine.path = machine.frames[-1], frame.path_at_entry
        machine.span, machine.calls, machine.sources = span, calls, sources


def _bind(
    machine: Machine, definition: Definition, positional: Sequence[Value], keywords: Mapping[str, Value]
) -> dict[str, Value]:
    signature = definition.signature
    matched = signature.match(positional, keywords)
    if fault := argument_fault(f"`{definition.name}`", signature, matched, Code.BAD_ARGUMENT):
        fault.notes = (Note("it is defined at {place}", definition.span),)
        raise fault
    arguments = {
        name: from_host(machine, machine.world.default(definition, name))
        for name in signature.defaults
        if name not in matched.named
    }
    arguments |= {
        name: replace(value, bare=False) if isinstance(value, Const) else value for name, value in matched.named.items()
    }
    if signature.star:
        arguments[signature.star] = TupleValue(tuple(matched.rest))
    return arguments


def _decayed(value: Value) -> Value:
    """A returned number as a tensor."""
    if isinstance(value, TupleValue):
        return replace(value, items=tuple(map(_decayed, value.items)))
    if isinstance(value, Symbolic) and value.type is None:
        return UNKNOWN
    if isinstance(value, Symbolic) or (isinstance(value, Const) and isinstance(value.value, int | float)):
        return to_tensor(value, "the returned value")
    return replace(value, maybe_static=False) if isinstance(value, Tensor) else value


def _result(machine: Machine, frame: Frame) -> Value:
    if not frame.returns:
        return NONE
    returns = frame.returns
    is_uniform = all(each.value == returns[0].value for each in returns)
    are_exclusive = all(each.guards for each in returns[:-1])
    if not machine.has(Feature.CONSTEXPR_RETURNS) or not (is_uniform or are_exclusive):
        returns = [each._replace(value=_decayed(each.value)) for each in returns]
    for at, later in enumerate(returns):
        earlier = next((each for each in returns[:at] if each.guards == later.guards[: len(each.guards)]), None)
        if earlier is not None and not _agree(machine, earlier, later):
            return UNKNOWN
    result = returns[-1].value
    for each in reversed(returns[:-1]):
        taken = algebra.conjunction(each.path, *[guard.condition for guard in each.guards])
        if each.guards or not isinstance(result, Tensor):
            result = each.value if taken == frame.path_at_entry else merge(taken, each.value, result)
        else:
            result = merge(taken, refined(each.value, result), refined(result, each.value))
        if isinstance(result, Tensor) and each.path != frame.path_at_entry:
            result = replace(result, sources=result.sources | sources_of(UNKNOWN))
    if len(returns) > 1 and are_exclusive and not is_uniform and not returns[-1].guards and _has_constexpr(result):
        return UNKNOWN  # A constexpr or a tensor, by how many of the returns are compiled.
    return result


def _has_constexpr(value: Value) -> bool:
    return (
        any(map(_has_constexpr, value.items)) if isinstance(value, TupleValue) else isinstance(value, Const | Symbolic)
    )


def _agree(machine: Machine, earlier: Returned, later: Returned) -> bool:
    def fault() -> Rejected:
        message = f"this returns {later.value.describe()}, and an earlier `return` gives {earlier.value.describe()}"
        advice = "code after `if CONSTEXPR: return` is compiled too; move it into an `else`"
        return Rejected(Code.BRANCH_TYPE, message, notes=(Note("the other is at {place}", earlier.span),), help=advice)

    guards, machine.span = machine.guards, later.span
    machine.guards += later.guards
    try:
        if is_none(earlier.value) != is_none(later.value) and Tensor in (type(earlier.value), type(later.value)):
            raise fault()
        require_same_type(machine, earlier.value, later.value, fault)
    except Rejected as rejected:
        machine.report(rejected)
        return False
    finally:
        machine.guards = guards
    return True
