"""`for` and `while`.

`tl.static_range` is unrolled, as Triton does. Of any other loop, and of a static one whose number of passes (its
*trips*) is unknown or too large, one pass is interpreted that stands for all. `loop_variables` says how.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.db.objects import Variants
from tile_analysis.kernel import calls, names
from tile_analysis.kernel.branches import last_assignment
from tile_analysis.kernel.conditions import is_partly_runtime, record_test
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.loop_variables import Carried, Ending
from tile_analysis.kernel.state import KernelState
from tile_analysis.kernel.type_agreement import (
    is_outside_ir,
    present,
    refined,
    require_same_type,
    settled,
    with_present,
)
from tile_analysis.model import dtypes
from tile_analysis.model.accesses import Loop, Pipelining, Role
from tile_analysis.model.branch_merging import differs_in_rank, narrow
from tile_analysis.model.dtype_promotion import promote_all
from tile_analysis.model.dtypes import INTEGERS, DTypes
from tile_analysis.model.findings import Code, Note, Rejected
from tile_analysis.model.shapes import Size
from tile_analysis.model.sources import NO_SOURCES, UNKNOWN_SOURCES, Sources, Taint
from tile_analysis.model.values import (
    UNKNOWN,
    Choice,
    Const,
    External,
    Symbolic,
    Tensor,
    Unbound,
    Value,
    as_size,
    of_size,
    sources_of_all,
)
from tile_analysis.model.versions import Feature
from tile_analysis.ops import api, dispatch
from tile_analysis.ops.access_log import record_use
from tile_analysis.ops.arguments import Call, is_none, is_unknown, to_tensor
from tile_analysis.ops.lane_marks import note_narrow_arithmetic
from tile_analysis.symbolic import algebra, atoms
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import FALSE, TRUE, ZERO, Atom, Term, of_atom
from tile_analysis.syntax.trees import bound_names, target_names
from tile_analysis.text.spans import Span

_RANGE, _TL_RANGE, _STATIC_RANGE = "builtins.range", f"{api.LANGUAGE}.range", f"{api.LANGUAGE}.static_range"
_RANGE_OPS = {_RANGE: "range", _TL_RANGE: "range", _STATIC_RANGE: "static_range"}
# From the number of a pass, gives the condition under which that pass happens, and what that depends on.
Test = Callable[[Term], tuple[Term, Sources]]


class _Range(NamedTuple):
    """The iterator of a `for`, with its arguments bound."""

    call: Call
    event: Event

    @property
    def is_static(self) -> bool:
        return self.call.name == "static_range"


class _Pass(NamedTuple):
    """The names around the one pass that stands for all."""

    before: dict[str, Value]  # The carried ones, before the loop.
    at_end: dict[str, Value]  # All of them, at the end of the body.
    after: dict[str, Value]  # The carried ones, after the loop.


def execute_for(state: KernelState, node: ast.For) -> None:
    """Interpret a `for`. If its iterator is unknown or faulty, the body is still checked once."""
    try:
        iterator = _iterator(state, node)
        if iterator is not None and iterator.is_static:
            _static_for(state, node, iterator)
            return  # Triton ignores the `else` of this one.
        if iterator is not None:
            _runtime_for(state, node, iterator)
    except Rejected as fault:
        state.report(fault, state.at(node.iter))
        if fault.code is Code.NOT_CONSTEXPR:  # The body would trip over the same values again.
            used = [part.id for part in ast.walk(node.iter) if isinstance(part, ast.Name)]
            names.forget(state, [name for name in used if isinstance(state.frame.names.get(name), Tensor)])
        iterator = None
    if iterator is None:
        names.forget(state, list(target_names(node.target)))
        _unrolled_unknown_times(state, node, _never_known(state), trips=None)
    _reject_else(state, node)


def _reject_else(state: KernelState, node: ast.For | ast.While) -> None:
    if node.orelse:
        fault = Rejected(Code.UNSUPPORTED_SYNTAX, "a loop cannot have an `else`", help="put this after the loop")
        state.report(fault, state.at(node.orelse[0]))
        names.forget(state, bound_names(node.orelse))


def _iterator(state: KernelState, node: ast.For) -> _Range | None:
    """The range that a `for` goes through, or None if that is unknown."""
    function = state.evaluate(node.iter.func) if isinstance(node.iter, ast.Call) else None
    if function is UNKNOWN or isinstance(function, Variants):
        return None
    if not isinstance(function, External) or function.path not in _RANGE_OPS:
        message = "`for` takes only `range`, `tl.range` or `tl.static_range`"
        advice = "to go through a tuple, index it in `tl.static_range(len(t))`"
        raise Rejected(Code.UNSUPPORTED_SYNTAX, message, help=advice)
    if not isinstance(node.target, ast.Name):
        raise Rejected(Code.UNSUPPORTED_SYNTAX, "the counter of a `for` must be one name")
    assert isinstance(node.iter, ast.Call)
    arguments = calls.evaluate_arguments(state, node.iter)
    if arguments is None:
        return None
    positional, keywords = arguments
    if function.path == _RANGE:
        positional, keywords = positional[:3], {}  # Triton ignores the rest.
    state.span = state.at(node.iter)
    call = dispatch.bind(state, _RANGE_OPS[function.path], positional, keywords)
    return _Range(call, calls.record_op(state, node.iter, call)) if call else None


def _header(state: KernelState, node: ast.For | ast.While) -> Span:
    return state.at(node.iter if isinstance(node, ast.For) else node.test)


def _bounds(call: Call) -> tuple[Value, Value, Value]:
    """The start, the stop and the step of a range."""
    start, stop = (Const(0), call["arg1"]) if is_none(call["arg2"]) else (call["arg1"], call["arg2"])
    return start, stop, Const(1) if is_none(call["step"]) else call["step"]


def _is_downward(step: Term) -> Term:
    """The condition under which a loop counts down.

    Triton does so only by a constexpr step, and a step with no minus in it is taken to be positive.
    """
    signs = {factor < 0 for _, factor in step.parts}
    if step.mentions(Kind.PROGRAM | Kind.PASS | Kind.CARRIED) or (signs <= {False} and not step.mentions(Op.SELECT)):
        return FALSE
    return TRUE if signs == {True} and not step.mentions(Op.SELECT) else algebra.less(step, ZERO)


def _trips(start: Term, stop: Term, step: Term) -> Term:
    """How many passes a range has."""
    down, up = algebra.cdiv(start - stop, -step), algebra.cdiv(stop - start, step)
    return algebra.maximum(ZERO, algebra.select(_is_downward(step), down, up))


def _counting(start: Term, stop: Term, step: Term, sources: Sources) -> Test:
    """The test of a range: its counter has not reached the stop."""

    def test(passes: Term) -> tuple[Term, Sources]:
        counter = start + step * passes
        return algebra.select(_is_downward(step), algebra.less(stop, counter), algebra.less(counter, stop)), sources

    return test


def _static_for(state: KernelState, node: ast.For, iterator: _Range) -> None:
    """Unroll `tl.static_range`, as far as its bounds are known and the limits allow."""
    assert isinstance(node.target, ast.Name)
    counter, call = node.target.id, iterator.call
    start, stop, step = (call.size(bound, "each bound of tl.static_range") for bound in _bounds(call))
    if step.value == 0:
        raise call.reject(Code.BAD_ARGUMENT, "needs a step that is not zero")
    iterator.event.result = UNKNOWN  # The counter is a constexpr.
    trips = _trips(start.term, stop.term, step.term)
    if trips.value is None or trips.value > limits.UNROLLED_PASSES or start.value is None or step.value is None:
        _unrolled_abstractly(state, node, counter, (start, stop, step), trips)
        return
    steps_before = state.steps
    for done in range(trips.value):
        # Past a share of the budget, the remaining passes are checked as one.
        if done and (state.steps - steps_before) * trips.value // done + steps_before > limits.KERNEL_STEPS // 2:
            rest = Size.of(start.value + done * step.value)
            _unrolled_abstractly(state, node, counter, (rest, stop, step), trips - done)
            return
        state.frame.names[counter] = Const(start.value + done * step.value)
        state.execute(node.body)


def _unrolled_abstractly(
    state: KernelState, node: ast.For, counter: str, bounds: tuple[Size, Size, Size], trips: Term
) -> None:
    """Interpret one pass of a static loop, with a counter that may be that of any."""
    start, stop, step = (bound.term for bound in bounds)

    def test(passes: Term) -> tuple[Term, Sources]:
        position = start + step * passes
        state.frame.names[counter] = of_size(Size(position, state.opaque().term))
        return _counting(start, stop, step, NO_SOURCES)(passes)

    _unrolled_unknown_times(state, node, test, trips)
    state.frame.names[counter] = state.opaque(int)


def _unrolled_unknown_times(state: KernelState, node: ast.For, test: Test, trips: Term | None) -> None:
    """Interpret one pass of a loop that may be unrolled. Types may change between passes, so only steady ones stay."""
    frame, assigned = state.frame, state.frame.syntax.assignments(node.body)
    kept = [name for name in assigned if isinstance(settled(state, frame.names.get(name)), Tensor)]
    names.forget(state, [name for name in assigned if name not in kept])
    was_unrolling, state.is_unrolling = state.is_unrolling, True
    one_pass = _one_pass(state, node, kept, test, trips)
    state.is_unrolling = was_unrolling
    for name in assigned:
        final, closed = settled(state, one_pass.at_end.get(name)), one_pass.after.get(name)
        if isinstance(closed, Tensor) and isinstance(final, Tensor) and closed.shape == final.shape:
            widened = replace(closed, dtypes=closed.dtypes | final.dtypes)
            frame.names[name] = state.record_merge(node.iter, (closed,), widened)
        elif name not in kept and isinstance(final, Tensor):
            state.sources = final.sources
            of_last_pass = state.tensor(final.dtypes, final.shape)
            frame.names[name] = state.record_merge(node.iter, (one_pass.at_end[name],), of_last_pass)
        else:
            frame.names[name] = UNKNOWN


def _never_known(state: KernelState) -> Test:
    """A test of which nothing is known."""
    return lambda passes: (algebra.truth(atoms.data(state.fresh_name(), passes)), UNKNOWN_SOURCES)


class _Variable:
    """A name that a loop carries. It may be an optional pointer: None or unassigned under some constexprs."""

    def __init__(self, state: KernelState, node: ast.For | ast.While, name: str, held: Value) -> None:
        self._state, self.name, self._held = state, name, held
        self.before = settled(state, self._held) or UNKNOWN
        self._pointer = present(state, self._held) if self.before is UNKNOWN else None
        self.carried = Carried(state, self._pointer or self.before)
        self._event = state.record(EventKind.CARRY, name, (self._held,), node)
        self._event.result = self.carried.inside
        self.inside = self._as_declared(self.carried.inside)
        self.parts = [self.carried]

    def _as_declared(self, value: Value) -> Value:
        """The value, as optional as the name was before the loop."""
        return with_present(self._held, value) if self._pointer else value

    def close(self, at_end: Value, ending: Ending) -> tuple[dict[Atom, Term], Value]:
        """As `Carried.close`, from what the name holds at the end of the body."""
        state, event = self._state, self._event
        event.operands = (self._held, at_end)
        final = (self._pointer and present(state, at_end)) or settled(state, at_end) or UNKNOWN
        forms, after = self.carried.close(final, ending)
        if self._pointer and not isinstance(final, Tensor):
            return forms, self.before
        return forms, self._as_declared(state.record_merge(event.node, event.operands, after))


class _VariableOfTwoRanks:
    """A name that a loop carries, and that a constexpr makes a scalar or a tile. Each of the two is carried apart."""

    def __init__(self, state: KernelState, node: ast.For | ast.While, name: str, held: Choice) -> None:
        self._state, self.name, self._condition = state, name, held.condition
        self._arms = [_Variable(state, node, name, arm) for arm in (held.when_true, held.when_false)]
        self.before = settled(state, held) or UNKNOWN
        self.inside: Value = Choice(held.condition, *[arm.inside for arm in self._arms])
        self.parts = [arm.carried for arm in self._arms]

    def close(self, at_end: Value, ending: Ending) -> tuple[dict[Atom, Term], Value]:
        """As `_Variable.close`."""
        ways = self._condition, algebra.negation(self._condition)
        ends = [narrow(at_end, self._state.facts.assume(way)) for way in ways]
        (forms, one), (more_forms, other) = (arm.close(end, ending) for arm, end in zip(self._arms, ends, strict=True))
        return forms | more_forms, Choice(self._condition, one, other)


def _variable(state: KernelState, node: ast.For | ast.While, name: str) -> _Variable | _VariableOfTwoRanks:
    held = state.frame.names[name]
    choice = narrow(held, state.facts)
    if isinstance(choice, Choice) and differs_in_rank(choice):
        return _VariableOfTwoRanks(state, node, name, choice)
    return _Variable(state, node, name, held)


def _one_pass(
    state: KernelState,
    node: ast.For | ast.While,
    carried_names: Sequence[str],
    test: Test,
    trips: Term | None,
    pipelining: Pipelining | None = None,
) -> _Pass:
    """Interpret the body once, then put closed forms in place of the placeholders in all that it has recorded."""
    frame, outer_names, outer_loops, log = state.frame, state.frame.names, state.loops, state.log
    first_access, first_barrier = len(log.accesses), len(log.barriers)
    variables = [_variable(state, node, name) for name in carried_names]
    parts = [part for variable in variables for part in variable.parts]
    frame.names = outer_names | {variable.name: variable.inside for variable in variables}

    passes, span = atoms.leaf(Kind.PASS, state.fresh_name("pass")), _header(state, node)
    state.loops = (*outer_loops, Loop(passes, TRUE, span, is_testing=True))
    running, sources = test(of_atom(passes))
    path, tokens = state.path, frozenset(part.token for part in parts)
    is_while = isinstance(node, ast.While)
    loop = Loop(passes, running, span, is_while=is_while, pipelining=pipelining, path=path, carried=tokens)
    state.loops = (*outer_loops, loop)
    record_use(state, Role.LOOPED_ON, Tensor(dtypes.BOOL, (), running, sources))
    state.execute(node.body)
    at_end, frame.names, state.loops = frame.names, outer_names, outer_loops
    if state.path != path:  # Some pass may have returned.
        state.path = algebra.conjunction(path, state.unknown_data())

    varying = frozenset([passes]).union(*[part.atoms for part in parts])
    ending = Ending(passes, trips, varying, sources)
    forms: dict[Atom, Term] = {}
    after = {}
    for variable in variables:
        own_forms, after[variable.name] = variable.close(at_end[variable.name], ending)
        forms |= own_forms
    _substitute_closed_forms(state, forms, first_access, first_barrier)
    return _Pass({variable.name: variable.before for variable in variables}, at_end, after)


def _substitute_closed_forms(
    state: KernelState, forms: dict[Atom, Term], first_access: int, first_barrier: int
) -> None:
    """Rewrite what a body has recorded, from these positions on, and find its carried pointers' regions."""
    accesses, barriers = state.log.accesses, state.log.barriers
    if forms:
        state.closed_forms |= forms
        barriers[first_barrier:] = [barrier.substituted(forms) for barrier in barriers[first_barrier:]]
        accesses[first_access:] = [access.substituted(forms) for access in accesses[first_access:]]
    accesses[first_access:] = [state.regions.placed(access, state.facts) for access in accesses[first_access:]]


def _runtime_loop(
    state: KernelState,
    node: ast.For | ast.While,
    test: Test,
    trips: Term | None,
    counter: str = "",
    pipelining: Pipelining | None = None,
) -> None:
    """Interpret a loop that is compiled as one. What it carries must keep its type, and nothing else outlives it."""
    frame, bound = state.frame, state.frame.syntax.assignments(node.body)
    assigned = [name for name in bound if name != counter]
    carried = [name for name in assigned if settled(state, frame.names.get(name)) is not None]
    frame.loop_depth += 1
    before, at_end, after = _one_pass(state, node, carried, test, trips, pipelining)
    frame.loop_depth -= 1
    only_inside = Unbound(Note("it is assigned only inside the loop at {place}", _header(state, node)))
    for name in assigned:
        if name not in before:
            if name in at_end and not isinstance(at_end[name], Unbound):
                frame.names[name] = only_inside
        elif _keeps_its_type(state, node, name, before[name], at_end[name]):
            typed = refined(after[name], settled(state, at_end[name]) or UNKNOWN)
            frame.names[name] = state.record_merge(node, (after[name],), typed)
        else:
            frame.names[name] = UNKNOWN
    if counter in bound and not state.has(Feature.RETYPED_COUNTERS):
        _keeps_its_type(state, node, counter, frame.names[counter], at_end[counter])


def _keeps_its_type(state: KernelState, node: ast.For | ast.While, name: str, before: Value, final: Value) -> bool:
    """Whether the body leaves a name with the type that it had. If not, that is reported."""
    after = UNKNOWN if isinstance(final, Choice) and is_outside_ir(before) else settled(state, final) or UNKNOWN
    state.span = last_assignment(state, node.body, name, node)
    try:
        _require_carriable(state, name, before, after, Note("the loop is at {place}", _header(state, node)))
    except Rejected as fault:
        state.report(fault)
        return False
    return True


def _require_carriable(state: KernelState, name: str, before: Value, after: Value, note: Note) -> None:
    """Reject a name whose value after a pass cannot take the place of that before the loop."""

    def fault() -> Rejected:
        message = f"`{name}` is {before.describe()} before the loop, and {after.describe()} at the end of its body"
        advice = "give it the final type before the loop, as with tl.zeros, or convert it back inside"
        if isinstance(before, Const | Symbolic):
            advice = f"make it a run-time value first: `{name} = {name}`; a launch makes a constexpr of an integer 1"
        return Rejected(Code.LOOP_CARRIED_TYPE, message, notes=(note,), help=advice)

    if is_outside_ir(before) and after is not before and after is not UNKNOWN:
        message = f"`{name}` holds {before.describe()} before the loop, so the loop cannot assign to it"
        raise Rejected(Code.LOOP_CARRIED_TYPE, message, notes=(note,), help="start it as a tensor of its final type")
    require_same_type(state, before, after, fault)


def _runtime_for(state: KernelState, node: ast.For, iterator: _Range) -> None:
    """Interpret a loop over `range` or `tl.range`, whose counter is a scalar."""
    assert isinstance(node.target, ast.Name)
    target, bounds = node.target, [to_tensor(bound, "each bound of a loop") for bound in _bounds(iterator.call)]
    types = _counter_dtypes(bounds)
    start, stop, step = (bound.term or state.unknown_data() for bound in bounds)
    sources = sources_of_all(bounds)
    counting = _counting(start, stop, step, sources)
    earlier = state.frame.names.get(target.id, UNKNOWN)

    def test(passes: Term) -> tuple[Term, Sources]:
        """Also binds the counter, which the stop has no part in."""
        state.frame.names[target.id] = earlier  # So that the assignment's event says what it replaces.
        state.span, state.sources = state.at(node.iter), bounds[0].sources | bounds[2].sources | {Taint.POSITION}
        note_narrow_arithmetic(state, types, start + step * passes, bounds[:1])
        iterator.event.result = state.tensor(types, (), start + step * passes)
        names.bind(state, target, iterator.event.result)
        return counting(passes)

    after_the_loop = state.frame.names[target.id] = Tensor(types, (), state.unknown_data(), sources)
    _runtime_loop(state, node, test, _trips(start, stop, step), target.id, _pipelining(state, iterator.call))
    state.record_merge(target, (iterator.event.result or UNKNOWN,), after_the_loop)


def _counter_dtypes(bounds: list[Tensor]) -> DTypes:
    """The types in which the bounds meet. Each must be an integer scalar."""
    types = dtypes.BOOL
    for bound in bounds:
        if bound.dtypes.isdisjoint(INTEGERS):
            advice = "divide with `//` or tl.cdiv" if bound.dtypes <= dtypes.FLOATS else ""
            message = f"the bounds of a loop must be integers, got {bound.describe()}"
            raise Rejected(Code.DTYPE_MISMATCH, message, help=advice)
        if bound.shape:
            raise Rejected(Code.SHAPE_MISMATCH, f"the bounds of a loop must be scalars, got {bound.describe()}")
        types = promote_all(types, bound.dtypes & INTEGERS)
    return types


def _pipelining(state: KernelState, call: Call) -> Pipelining:
    stages = as_size(call["num_stages"])
    return Pipelining(
        sets_stages=not is_none(call["num_stages"]),
        stages=state.facts.simplify(stages.term).value if stages else None,
        is_flattened=call.flag("flatten"),
    )


def execute_while(state: KernelState, node: ast.While) -> None:
    """Interpret a `while`. Its test is evaluated inside the loop, where the carried names are those of any pass."""

    def test(passes: Term) -> tuple[Term, Sources]:
        value = state.evaluate(node.test)
        record_test(state, "while", node.test, value)
        try:
            _require_loop_condition(state, value)
        except Rejected as fault:
            state.report(fault, state.at(node.test))
        if not isinstance(value, Tensor) or value.term is None:
            return _never_known(state)(passes)
        return algebra.truth(value.term), value.sources

    _runtime_loop(state, node, test, trips=None)
    _reject_else(state, node)


def _require_loop_condition(state: KernelState, value: Value) -> None:
    """Reject a condition of `while` that is no run-time scalar."""
    if is_unknown(value) or is_partly_runtime(value):
        return
    if not isinstance(value, Tensor):
        advice = "keep a run-time flag, and clear it to leave the loop"
        raise Rejected(
            Code.UNSUPPORTED_SYNTAX, f"`while` needs a run-time condition, got {value.describe()}", help=advice
        )
    if value.shape:
        raise Rejected(Code.SHAPE_MISMATCH, f"a condition must be a scalar, got {value.describe()}")
    if dtypes.INT1 not in value.dtypes:
        state.require(Feature.INTEGER_WHILE, "compare it with zero")
