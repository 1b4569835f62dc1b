"""Call expressions: finding what is called, and handing it its arguments."""

import ast
from typing import NamedTuple

from tile_analysis.db.objects import ConstexprFunction, JitFunction, NamedTupleType, PlainFunction, Variants
from tile_analysis.kernel import attributes, builtins, function_choices, names
from tile_analysis.kernel.assertions import static_assert
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.optional_masks import evaluate_mask
from tile_analysis.kernel.state import KernelState
from tile_analysis.model import dtypes
from tile_analysis.model.findings import Code, Cure, Rejected, Remedy, Severity
from tile_analysis.model.sources import Base
from tile_analysis.model.values import (
    UNKNOWN,
    BlockPointer,
    Const,
    External,
    Method,
    Symbolic,
    Tensor,
    TupleValue,
    TypeValue,
    Value,
    Window,
    sources_of_all,
)
from tile_analysis.model.versions import Feature
from tile_analysis.ops import dispatch
from tile_analysis.ops.access_log import record_unseen
from tile_analysis.ops.arguments import Call, is_untyped
from tile_analysis.text.wording import shortened

_MASK_POSITIONS: dict[str | None, int] = {"load": 1, "store": 2}


class Arguments(NamedTuple):
    """The values of a call's arguments, with any `*` spread out."""

    positional: list[Value]
    keywords: dict[str, Value]

    @property
    def values(self) -> tuple[Value, ...]:
        return (*self.positional, *self.keywords.values())


def evaluate_arguments(state: KernelState, node: ast.Call, access: str | None = None) -> Arguments | None:
    """Evaluate a call's arguments in order. None if a `*` leaves their number unknown.

    `access` is the name of the op, if it is one whose first argument is a pointer.
    """
    positional: list[Value] = []
    is_complete = True
    for argument in node.args:
        if isinstance(argument, ast.Starred):
            state.require(Feature.STARRED_ARGUMENTS, "pass the elements one by one")
            spread = state.evaluate(argument.value)
            if isinstance(spread, TupleValue):
                positional += spread.items
            else:
                is_complete = False
        elif access and not positional:
            positional.append(names.evaluate_operand(state, argument))
        elif len(positional) == _MASK_POSITIONS.get(access):
            positional.append(evaluate_mask(state, argument))
        else:
            positional.append(state.evaluate(argument))
    for keyword in node.keywords:
        if keyword.arg is None:
            raise Rejected(Code.UNSUPPORTED_SYNTAX, "`**` in a call is not supported", help="name each argument")
    keywords = {}
    for keyword in node.keywords:
        is_mask = access is not None and keyword.arg == "mask"
        keywords[keyword.arg or ""] = evaluate_mask(state, keyword.value) if is_mask else state.evaluate(keyword.value)
    return Arguments(positional, keywords) if is_complete else None


def evaluate_call(state: KernelState, node: ast.Call, discarded: bool = False) -> Value:
    """The result of a call. `discarded` says that the call is a statement of its own."""
    function = state.evaluate(node.func)
    name = op_called(function)
    if name == "static_assert":
        return static_assert(state, node)
    op = dispatch.find_op(name) if name else None
    is_access = op is not None and op.takes_pointer and isinstance(function, External)
    arguments = evaluate_arguments(state, node, name if is_access else None)
    state.span = state.at(node)
    if arguments is None:
        record_unseen(state)
        return UNKNOWN
    if name is not None:
        result = _call_op(state, node, function, name, arguments)
        if discarded and op and not op.effectful and result is not UNKNOWN:
            _report_discarded(state, node, name, function)
        return result
    if isinstance(function, Variants):
        return _call_variants(state, node, function, arguments, discarded)
    return _call_function(state, node, function, arguments, discarded)


def op_called(function: Value) -> str | None:
    """The name in the table of ops of what is called, if that is a function of `tl` or a method."""
    if isinstance(function, External):
        return "device_print" if function.path == "builtins.print" else dispatch.op_name(function.path)
    if isinstance(function, Method) and not isinstance(function.receiver, TypeValue):
        only_a_method = f"tensor.{function.name}"
        return only_a_method if only_a_method in dispatch.OPS else function.name
    return None


def _call_op(state: KernelState, node: ast.Call, function: Value, name: str, arguments: Arguments) -> Value:
    """Bind the arguments, a method's receiver first, and apply the op's rule."""
    positional = [function.receiver, *arguments.positional] if isinstance(function, Method) else arguments.positional
    op = dispatch.find_op(name)
    call = dispatch.bind(state, name, positional, arguments.keywords) if op else None
    if op is None or call is None:  # We have no rule for it, or this version has no signature.
        operands = (*positional, *arguments.keywords.values())
        if any(map(_may_be_pointer, operands)):
            record_unseen(state)
        state.record(EventKind.OP, name, operands, node).result = UNKNOWN
        return UNKNOWN
    event = record_op(state, node, call)
    event.result = dispatch.apply(op, call)
    return event.result


def record_op(state: KernelState, node: ast.Call, call: Call) -> Event:
    """Begin the event for a call of an op."""
    event = state.record(EventKind.OP, call.name, call.operands, node)
    event.parameters = call.parameters
    return event


def _call_variants(
    state: KernelState, node: ast.Call, variants: Variants, arguments: Arguments, discarded: bool
) -> Value:
    """Call a global that is one of several functions."""

    def call_one(function: Value) -> Value:
        if (name := op_called(function)) is not None:
            return _call_op(state, node, function, name, arguments)
        return _call_function(state, node, function, arguments, discarded=False)

    if variants.is_open and _may_touch_memory(node, arguments, discarded):
        record_unseen(state)
    return function_choices.call(state, node, variants, call_one)


def _call_function(state: KernelState, node: ast.Call, function: Value, arguments: Arguments, discarded: bool) -> Value:
    """Call anything that is no op."""
    if _is_unknown_function(function):
        if _may_touch_memory(node, arguments, discarded):
            record_unseen(state)
        if discarded:
            state.log.possible_barriers.append(len(state.log.accesses))
    state.sources = sources_of_all(arguments.positional)
    if isinstance(function, JitFunction):
        event = state.record(EventKind.HELPER, function.definition.name, arguments.values, node)
        event.result = state.call_jit(function, arguments.positional, arguments.keywords)
    else:
        path = function.path if isinstance(function, External) else ""
        event = state.record(EventKind.CALL, path, arguments.values, node)
        event.result = _call_other(state, function, arguments.positional, arguments.keywords)
    return event.result


def _is_unknown_function(function: Value) -> bool:
    """Whether we cannot see into it."""
    if isinstance(function, External):
        return not function.path.startswith(("builtins.", "math."))
    return function is UNKNOWN or isinstance(function, Symbolic | Tensor | PlainFunction)


def _may_touch_memory(node: ast.Call, arguments: Arguments, discarded: bool) -> bool:
    """Whether a call of an unknown function has a way to reach memory."""
    # A method of an unknown value is taken to be the op of that name.
    method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
    if op := dispatch.find_op(f"descriptor.{method}") or dispatch.find_op("cast" if method == "to" else method):
        return op.effectful
    # A call that is made for its effect has one, even if we have lost track of its arguments.
    return (discarded and bool(arguments.values)) or any(map(_may_be_pointer, arguments.values))


def _may_be_pointer(value: Value) -> bool:
    if isinstance(value, TupleValue):
        return any(map(_may_be_pointer, value.items))
    if isinstance(value, Tensor) and not value.dtypes <= dtypes.POINTERS:
        return not value.dtypes <= dtypes.SCALARS and any(isinstance(source, Base) for source in value.sources)
    return isinstance(value, Tensor | Window)


def _report_discarded(state: KernelState, node: ast.Call, name: str, function: Value) -> None:
    """Report a statement that only computes a value. Later versions refuse that of `tl.advance`."""
    source = state.frame.definition.chunk.source
    subject = next(iter(node.args), None)
    if isinstance(function, Method) and isinstance(node.func, ast.Attribute):
        subject = node.func.value
    advice = "assign it to a name"
    if isinstance(subject, ast.Name):
        advice = f"keep it: `{source(subject)} = {shortened(source(node), 50)}`"
    message = f"the result of `{source(node.func)}` is discarded, and the call changes nothing by itself"
    code, severity = Code.DISCARDED_RESULT, Severity.WARNING
    is_method = isinstance(function, Method) and isinstance(function.receiver, BlockPointer)
    if name == "advance" and not is_method and state.has(Feature.MUST_USE_ADVANCE):
        code, severity = Code.BLOCK_PTR_MISUSE, Severity.ERROR
    fault = Rejected(code, message, help=advice, severity=severity, remedy=Remedy(Cure.KEEP_RESULT))
    state.report(fault, state.at(node))


def _call_other(state: KernelState, function: Value, positional: list[Value], keywords: dict[str, Value]) -> Value:
    """Call what is neither an op nor a jit function."""
    match function:
        case External():
            return builtins.call_external(state, function, positional, keywords)
        case Method(receiver=TypeValue() as owner):
            return attributes.dtype_test(state, owner, function.name)
        case ConstexprFunction():
            return builtins.call_at_compile_time(state, function.function, positional, keywords)
        case NamedTupleType():
            values = dict(zip(function.fields, positional, strict=False)) | keywords
            return TupleValue(tuple(values.get(field, UNKNOWN) for field in function.fields), function.fields)
        case TypeValue():
            advice = "write `x.to(dtype)` or `tl.cast(x, dtype)`"
            raise Rejected(Code.DTYPE_MISMATCH, f"{function.describe()} cannot be called", help=advice)
        case Tensor() | Const() | TupleValue() if not is_untyped(function):
            raise Rejected(Code.DTYPE_MISMATCH, f"{function.describe()} cannot be called")
    return UNKNOWN
