"""What the lanes beyond an edge hold as a padded tile goes through a kernel, and where that spoils a result.

A load with `other=0` puts a number in the lanes that its mask turns off. Arithmetic changes that number, `tl.where`
resets it, and a reduction along that axis takes it in. Whatever is not followed loses the lanes, and so any finding.
"""

import math
import operator
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from tile_analysis.kernel.event_graph import EventGraph, graph_of
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model import dtypes
from tile_analysis.model.accesses import Access
from tile_analysis.model.sources import Read
from tile_analysis.model.values import NONE, Const, SliceValue, Symbolic, Tensor, Value, items_or_self, python_type
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import lane_leaf
from tile_analysis.symbolic.operations import Op
from tile_analysis.symbolic.terms import TRUE, Term
from tile_analysis.text.memos import once_per_object
from tile_analysis.verify.edges import Edge, edges_in
from tile_analysis.verify.trace_terms import closed

_ABSORBING = 1e4  # A padding this large, such as `-1e9`, stands for an infinity.
_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
EXPONENTIALS = ("exp", "exp2", "fast_expf")
_AT_ZERO = {"log": -math.inf, "log2": -math.inf, "rsqrt": math.inf, "sqrt": 0.0, "sigmoid": 0.5, "cos": 1.0}
_REDUCTIONS = ("sum", "max", "min", "argmax", "argmin")


class Junk(Enum):
    """What padded lanes hold, where that is no particular number."""

    NEGATED = auto()  # The negative of a value that is the same along the axis, as after `0 - mean`.
    SOMETIMES = auto()  # 0 on some paths, and not on others.
    NONZERO = auto()  # Anything that depends on the data.
    HUGE = auto()  # The exponential of `NEGATED`, which may be infinite.
    NAN = auto()  # `HUGE` times 0.
    INVALID = auto()  # NaN whatever the data, as after `0 / 0`, `inf * 0` or `inf - inf`.


class Padding(NamedTuple):
    """The lanes of one value that lie beyond one edge."""

    axis: int  # From the last.
    held: float | Junk
    read: Access  # The load that has padded them.
    since: Event | None = None  # The step that has made them junk.
    subtracted: Value | None = None  # For `NEGATED` and what comes of it.
    is_first_pass: bool = False  # They hold that only if the first tile of a loop is the ragged one.
    rows: Tensor | None = None  # They hold that only in the rows that this condition of a `tl.where` selects.
    guard: Term = TRUE  # They hold that only in code that is compiled under this condition.


class Spoilt(NamedTuple):
    """A reduction that takes in padded lanes."""

    reduction: Event
    edge: Edge
    padding: Padding


_Paddings = dict[Edge, Padding]


@once_per_object
def spoilt_reductions(trace: Trace) -> list[Spoilt]:
    if not any(event.op in (*_REDUCTIONS, "dot", "softmax") for event in trace.events):
        return []
    lanes = _PaddedLanes(trace)
    for event in trace.events:
        lanes.follow(event)
    return lanes.spoilt


def number_of(value: Value) -> float | None:
    if not isinstance(value, Const) or not isinstance(value.value, int | float):
        return None
    return value.value if isinstance(value.value, float) else float(max(min(value.value, 2**64), -(2**64)))


def is_minus_infinity(graph: EventGraph, value: Value) -> bool:
    producer = graph.producer(value)
    if producer is None:
        return number_of(value) == -math.inf
    if producer.op == "full":
        return number_of(producer.argument("value")) == -math.inf
    return producer.op == "-" and number_of(producer.operands[1]) == math.inf


def _is_uniform(value: Value, axis: int) -> bool:
    """Whether it is the same in all the lanes along an axis."""
    if isinstance(value, Tensor):
        return value.shape is not None and (len(value.shape) <= axis or value.shape[-1 - axis].value == 1)
    return isinstance(value, Const | Symbolic)


class _PaddedLanes:
    """Goes through the events of a trace in order, so a loop's body counts once."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._graph = trace, graph_of(trace)
        self._reads = {access.source: access for access in trace.accesses}
        self._paddings: dict[int, _Paddings] = {}  # By the id of each value.
        self.spoilt: list[Spoilt] = []

    def _of(self, value: Value) -> _Paddings:
        return self._paddings.get(id(value), {})

    def follow(self, event: Event) -> None:
        result = event.result
        if event.kind in (EventKind.ASSIGNMENT, EventKind.HELPER, EventKind.CARRY) or not isinstance(result, Tensor):
            return
        if event.op == "load":
            found = self._loaded(event, result)
        elif id(result) in self._paddings or not any(map(self._of, self._operands(event, result))):
            return
        else:
            found = dict(self._computed(event, result))
        if found:
            self._paddings[id(result)] = found

    def _operands(self, event: Event, result: Tensor) -> tuple[Value, ...]:
        return tuple(self._graph.alternatives(result)) if event.kind is EventKind.MERGE else event.operands

    def _loaded(self, event: Event, result: Tensor) -> _Paddings:
        reads = [source for source in result.sources if isinstance(source, Read)]
        access = self._reads.get(reads[0]) if len(reads) == 1 else None
        if access is None or result.dtypes <= dtypes.INTEGERS:
            return {}
        held = (
            0.0
            if access.axes and event.argument("padding_option") != Const("nan")
            else number_of(event.argument("other"))
        )
        if held is None and event.argument("other") == NONE and self._is_only_multiplied(result):
            held = 0.0  # Backends give 0. No `other` would mend what a dot's columns then spoil.
        if held is None:
            return {}
        edges = edges_in(closed(self._trace, access.mask), access.shape)
        return {edge: Padding(lane.axis, held, access) for lane, edge in edges}

    def _is_only_multiplied(self, tile: Value) -> bool:
        return all(
            user.op == "dot"
            or (user.op in ("trans", ".T", "cast") and user.result and self._is_only_multiplied(user.result))
            for user in self._graph.users(tile)
        )

    def _computed(self, event: Event, result: Tensor) -> Iterator[tuple[Edge, Padding]]:
        op, first = event.op.removeprefix("libdevice."), next(iter(event.operands), NONE)
        if event.kind is EventKind.MERGE:
            yield from self._merged(result)
        elif op in _OPERATORS and len(event.operands) == 2:
            yield from self._combined(event, *event.operands)
        elif op == "where":
            yield from self._selected(event)
        elif op == "maximum":
            yield from self._running_maximum(event)
        elif op == "softmax":
            yield from self._normalized(event, result)
        elif op in _AT_ZERO:
            zeros = ((edge, own) for edge, own in self._of(first).items() if own.held == 0)
            yield from ((edge, own._replace(held=_AT_ZERO[op])) for edge, own in zeros)
        elif op in _REDUCTIONS:
            yield from self._reduced(event, first)
        elif op == "dot":
            yield from self._multiplied(event)
        elif op == "[]" and isinstance(first, Tensor):
            kept = [
                at for at, item in enumerate(reversed(items_or_self(event.operands[1]))) if isinstance(item, SliceValue)
            ]
            if first.shape is not None and len(kept) == len(first.shape):
                yield from ((edge, own._replace(axis=kept[own.axis])) for edge, own in self._of(first).items())
        elif op in ("trans", ".T") and result.shape and len(result.shape) == 2:
            yield from ((edge, own._replace(axis=1 - own.axis)) for edge, own in self._of(first).items())
        elif op == "cast" and not result.dtypes <= dtypes.INTEGERS:
            yield from self._of(first).items()
        elif op in EXPONENTIALS:
            yield from ((edge, _exponential(own, event)) for edge, own in self._of(first).items())

    def _running_maximum(self, event: Event) -> Iterator[tuple[Edge, Padding]]:
        """A maximum for each lane that starts at `-inf`, and stays there in the lanes that the first tile pads so.

        Lanes that a tile pads with 0 hold at least that.
        """
        for running, tile in (event.operands[:2], event.operands[1::-1]):
            carry = self._graph.producer(running)
            if carry and carry.kind is EventKind.CARRY and is_minus_infinity(self._graph, carry.operands[0]):
                paddings = {edge: own for edge, own in self._of(tile).items() if own.held == -math.inf}
                yield from ((edge, own._replace(is_first_pass=True)) for edge, own in paddings.items())
                yield from ((edge, own) for edge, own in self._of(tile).items() if own.held == 0)

    def _normalized(self, event: Event, result: Tensor) -> Iterator[tuple[Edge, Padding]]:
        """`tl.softmax` of a vector, which sums the exponentials of all its lanes."""
        for edge, padding in self._of(event.operands[0]).items() if len(result.shape or ()) == 1 else ():
            if _exponential(padding, event).held == 0:
                yield edge, padding._replace(held=0.0)
            elif padding.held == 0:
                self.spoilt.append(Spoilt(event, edge, padding))

    def _merged(self, result: Tensor) -> Iterator[tuple[Edge, Padding]]:
        """After a loop, what its passes have added up. After a branch, what every arm leaves."""
        arms = [arm for arm in self._graph.alternatives(result) if not self._is_zeros(arm)]
        if running := [arm for arm in arms if (maker := self._graph.producer(arm)) and self._starts_beyond(maker)]:
            is_padded_with_zero = all(own.held == 0 for own in self._of(running[0]).values())
            arms = [arm for arm in arms if not (is_padded_with_zero and is_minus_infinity(self._graph, arm))]
        causal = [maker for arm in arms if (maker := self._graph.producer(arm)) and self._is_causal_mask(maker)]
        if len(arms) == 2 and len(causal) == 1 and any(arm is causal[0].operands[1] for arm in arms):
            is_off = algebra.negation(causal[0].guard)
            for edge, padding in self._of(causal[0].operands[1]).items():
                yield edge, padding._replace(guard=algebra.conjunction(padding.guard, is_off))
            return
        for edge, padding in self._of(arms[0]).items() if arms else ():
            held = {own.held if (own := self._of(arm).get(edge)) else None for arm in arms}
            if len(held) == 1:
                yield edge, padding
            elif held <= {0.0, Junk.NEGATED, Junk.NONZERO, Junk.SOMETIMES}:
                yield edge, padding._replace(held=Junk.SOMETIMES, since=None)

    def _is_causal_mask(self, maker: Event) -> bool:
        """Whether it selects by row and column together, under a flag. Without that flag nothing masks the padding."""
        if maker.op != "where" or not maker.guards or maker.guard.varies:
            return False
        condition = maker.operands[0]
        if not isinstance(condition, Tensor) or condition.term is None:
            return False
        tests = algebra.operands(closed(self._trace, condition.term))
        return all(
            test.atom and test.atom.op is Op.LE and {lane_leaf(0), lane_leaf(1)} <= test.leaves for test in tests
        )

    def _is_zeros(self, value: Value) -> bool:
        """Whether it is `tl.zeros`, or an accumulator that starts so."""
        producer = self._graph.producer(value)
        if producer and producer.kind is EventKind.CARRY:
            producer = self._graph.producer(producer.operands[0])
        return producer is not None and producer.op == "zeros"

    def _combined(self, event: Event, left: Value, right: Value) -> Iterator[tuple[Edge, Padding]]:
        for edge, padding in (self._of(right) | self._of(left)).items():
            sides = [self._held(side, edge, padding.axis) for side in (left, right)]
            is_open = [
                side is None and not _is_uniform(value, padding.axis)
                for side, value in zip(sides, (left, right), strict=True)
            ]
            held = _arithmetic(event.op, sides[0], sides[1], any(is_open))
            if held is None:
                continue
            origin = next(
                (own for own in (self._of(left).get(edge), self._of(right).get(edge)) if own and own.since), padding
            )
            if held is Junk.INVALID and Junk.INVALID not in sides:
                sides_padded = filter(None, (self._of(left).get(edge), self._of(right).get(edge)))
                origin = origin._replace(since=event, is_first_pass=any(own.is_first_pass for own in sides_padded))
            if held is Junk.NEGATED and origin.since is None:
                origin = origin._replace(subtracted=right)
            yield (
                edge,
                origin._replace(
                    held=held, since=origin.since or (event if held != 0 and held != padding.held else None)
                ),
            )

    def _held(self, value: Value, edge: Edge, axis: int) -> float | Junk | None:
        if (padding := self._of(value).get(edge)) and padding.axis == axis:
            return padding.held
        return 0.0 if self._is_zeros(value) else number_of(value)

    def _selected(self, event: Event) -> Iterator[tuple[Edge, Padding]]:
        condition, when_true, when_false = event.operands[:3]
        if not isinstance(condition, Tensor) or condition.term is None:
            return
        test = closed(self._trace, condition.term)
        for edge, padding in (self._of(when_false) | self._of(when_true)).items():
            lane = lane_leaf(padding.axis)
            if edge.on(lane) in algebra.operands(test):
                held = self._held(when_false, edge, padding.axis)
            elif lane not in test.leaves and condition.shape is not None:
                held = self._held(when_true, edge, padding.axis)
                padding = padding._replace(rows=condition)
            else:
                arms = {self._held(arm, edge, padding.axis) for arm in (when_true, when_false)}
                held = 0.0 if arms == {0.0} and self._of(when_true) and self._of(when_false) else None
            if held is not None:
                yield edge, padding._replace(held=held)

    def _reduced(self, event: Event, operand: Value) -> Iterator[tuple[Edge, Padding]]:
        given, rank = event.argument("axis"), len(operand.shape or ()) if isinstance(operand, Tensor) else 0
        if not isinstance(given, Const) or not rank or not isinstance(event.result, Tensor):
            return
        axis = rank - 1 - given.value % rank if isinstance(given.value, int) else None
        is_kept = len(event.result.shape or ()) == rank
        for edge, padding in self._of(operand).items():
            if axis in (None, padding.axis):
                if self._spoils(event, operand, padding):
                    self.spoilt.append(Spoilt(event, edge, padding))
            elif axis is not None and padding.held == 0:
                yield edge, padding._replace(axis=padding.axis - (padding.axis > axis and not is_kept))

    def _spoils(self, event: Event, operand: Value, padding: Padding) -> bool:
        if event.op == "sum":
            return padding.held not in (0, Junk.SOMETIMES)
        if padding.held != 0 or not (event.op.startswith("arg") or self._is_result(event)):
            return False
        return any(python_type(load.argument("other")) is float for load in self._loads_behind(operand))

    def _is_result(self, extreme: Event) -> bool:
        """Whether its very value counts. A maximum that is only subtracted again, as in a softmax, may be too large."""
        assert extreme.result is not None
        users = self._graph.users(extreme.result)
        if any(user.op == "-" and self._is_range(user) for user in users):
            return True
        running = [user for user in users if self._starts_beyond(user) and user.result]
        users += [later for user in running if user.result for later in self._graph.users(user.result)]
        return all(user in running or user.op in ("store", "cast", "atomic_max", "atomic_min") for user in users)

    def _is_range(self, difference: Event) -> bool:
        """Whether it is `tl.max(x) - tl.min(x)`."""
        high, low = map(self._graph.producer, difference.operands)
        return bool(high and low and (high.op, low.op) == ("max", "min") and high.operands[0] is low.operands[0])

    def _starts_beyond(self, event: Event) -> bool:
        """Whether it is a running maximum that starts at `-inf`, and so expects negative values."""
        carries = map(self._graph.producer, event.operands[:2] if event.op == "maximum" else ())
        starts = (carry.operands[0] for carry in carries if carry and carry.kind is EventKind.CARRY)
        return any(is_minus_infinity(self._graph, start) for start in starts)

    def _loads_behind(self, value: Value) -> list[Event]:
        """The loads that it is, but for casts and running maxima."""
        makers = self._graph.makers(value)
        for maker in makers:
            if maker.op == "cast" or self._starts_beyond(maker):
                earlier = (own for operand in maker.operands[:2] for own in self._graph.makers(operand))
                makers += [own for own in earlier if own not in makers]
        return [maker for maker in makers if maker.op == "load"]

    def _multiplied(self, event: Event) -> Iterator[tuple[Edge, Padding]]:
        left, right = map(self._of, event.operands[:2])
        for edge in filter(right.__contains__, left):
            if (left[edge].axis, right[edge].axis) == (0, 1):
                product = _arithmetic("*", left[edge].held, right[edge].held, is_open=False)
                culprit = left[edge] if left[edge].held != 0 else right[edge]
                if product not in (0, None, Junk.SOMETIMES):
                    self.spoilt.append(Spoilt(event, edge, culprit._replace(held=product or 0.0)))
        accumulator = event.argument("acc")
        if accumulator == NONE or self._is_zeros(accumulator):
            yield from ((edge, own) for edge, own in left.items() if own.axis == 1 and own.held == 0)
            yield from ((edge, own) for edge, own in right.items() if own.axis == 0 and own.held == 0)


def _exponential(padding: Padding, event: Event) -> Padding:
    held = padding.held
    if isinstance(held, Junk):
        return padding._replace(
            held={Junk.NEGATED: Junk.HUGE, Junk.NAN: held, Junk.INVALID: held}.get(held, Junk.NONZERO)
        )
    return (
        padding._replace(held=0.0)
        if held <= -_ABSORBING
        else padding._replace(held=Junk.NONZERO, since=padding.since or event)
    )


def _is_invalid(sign: str, left: float | Junk | None, right: float | Junk | None) -> bool:
    if not (isinstance(left, float) and isinstance(right, float)):
        return False
    if sign == "/" and right == 0:
        return left == 0
    return math.isnan(_OPERATORS[sign](left, right))


def _arithmetic(sign: str, left: float | Junk | None, right: float | Junk | None, is_open: bool) -> float | Junk | None:
    """None stands for an operand that is not followed. With `is_open` that is a tile, which may be a mask."""
    sides = (left, right)
    if Junk.INVALID in sides or _is_invalid(sign, left, right):
        return Junk.INVALID
    if Junk.NAN in sides or (sign == "*" and Junk.HUGE in sides and 0 in sides):
        return Junk.NAN
    if (sign == "*" and 0 in sides) or (sign == "/" and left == 0 and right != 0):
        return 0.0
    if isinstance(left, float) and isinstance(right, float):
        return None if sign == "/" and right == 0 else _OPERATORS[sign](left, right)
    if isinstance(left, float) and abs(left) >= _ABSORBING:
        return None if is_open and sign in "*/" else left
    if is_open or any(isinstance(side, float) and abs(side) >= _ABSORBING for side in sides):
        return None
    if Junk.SOMETIMES in sides:
        return Junk.SOMETIMES
    if sign == "-" and left == 0 and right is None:
        return Junk.NEGATED
    is_scaled = sign in "*/" and not isinstance(right, Junk) and (right is None or right > 0)
    return left if is_scaled and left in (Junk.NEGATED, Junk.HUGE) else Junk.NONZERO
