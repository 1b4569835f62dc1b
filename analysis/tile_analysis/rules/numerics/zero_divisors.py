"""Divisors that an ordinary input makes 0: the magnitude of a row of zeros, and a total over an empty sequence."""

from collections.abc import Iterator

from tile_analysis.kernel.event_graph import EventGraph, graph_of
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Effect
from tile_analysis.model.values import Value
from tile_analysis.rules.numerics.open_dtypes import is_square
from tile_analysis.rules.numerics.padded_lanes import number_of
from tile_analysis.symbolic.operations import Kind, Op

_KEEPING_ZERO = ("[]", "cast", "reshape", "expand_dims", "broadcast_to", "sqrt", "sqrt_rn", "/", "div_rn", "fdiv")
_DIVISIONS = ("/", "div_rn", "fdiv")
_TESTS = ("==", "!=", ">", "<", ">=", "<=")


def _divisions(trace: Trace) -> Iterator[tuple[Event, Value]]:
    """Each division whose divisor the kernel never tests, with that divisor."""
    for event in trace.events:
        if event.op in _DIVISIONS and len(event.operands) > 1 and event.result is not None:
            graph, divisor = graph_of(trace), event.operands[1]
            if not _is_tested(graph, divisor) and all(user.op != "where" for user in graph.users(event.result)):
                yield event, divisor


def _is_tested(graph: EventGraph, value: Value) -> bool:
    """Whether it is compared, or a value is that is 0 just when it is."""
    if any(user.op in _TESTS for user in graph.users(value)):
        return True
    maker = graph.producer(value)
    if maker is None or maker.op not in (*_KEEPING_ZERO, "*"):
        return False
    return any(_is_tested(graph, operand) for operand in maker.operands[: 2 if maker.op == "*" else 1])


def divisions_by_magnitudes(trace: Trace) -> Iterator[tuple[Event, Event]]:
    """Each division by the largest magnitude or the norm of a tile, with the reduction that gives it."""
    for division, divisor in _divisions(trace):
        if magnitude := _magnitude(graph_of(trace), divisor, set()):
            yield division, magnitude


def _magnitude(graph: EventGraph, value: Value, seen: set[Event]) -> Event | None:
    """The reduction that makes the value 0 for a tile of zeros, if nothing on the way puts a floor under it."""
    found = None
    for alternative in graph.alternatives(value):
        maker = graph.producer(alternative)
        if _is_zero(graph, alternative) or maker in seen:
            continue
        found = maker and _magnitude_from(graph, maker, seen | {maker})
        if found is None:
            return None
    return found


def _magnitude_from(graph: EventGraph, maker: Event, seen: set[Event]) -> Event | None:
    tiles = graph.makers(maker.operands[0]) if maker.op in ("max", "sum") else []
    if tiles and all(tile.op == "abs" if maker.op == "max" else is_square(tile) for tile in tiles):
        return maker
    if maker.op in _KEEPING_ZERO:
        return _magnitude(graph, maker.operands[0], seen)
    if maker.op not in ("*", "maximum"):
        return None
    sides = [side for side in maker.operands[:2] if not _starts_at_zero(graph, side)]
    magnitudes = [_magnitude(graph, side, seen) for side in sides]
    return next(filter(None, magnitudes), None) if maker.op == "*" or all(magnitudes) else None


def _is_zero(graph: EventGraph, value: Value) -> bool:
    maker = graph.producer(value)
    return number_of(value) == 0 or (maker is not None and maker.op == "zeros")


def _starts_at_zero(graph: EventGraph, value: Value) -> bool:
    carry = graph.producer(value)
    return carry is not None and carry.kind is EventKind.CARRY and _is_zero(graph, carry.operands[0])


def divisions_by_empty_totals(trace: Trace) -> Iterator[tuple[Event, Event]]:
    """Each division by a total that starts at 0, after a loop over a loaded length, with the step that adds to it.

    A kernel that tests the length, or that stores only rows below a length, has thought of an empty sequence.
    """
    stores = [access for access in trace.accesses if access.effect is not Effect.READ]
    if not stores or any(store.mask.mentions(Op.DATA) or store.path.mentions(Op.DATA) for store in stores):
        return
    for division, divisor in _divisions(trace):
        graph = graph_of(trace)
        while (maker := graph.producer(divisor)) and maker.op == "[]":
            divisor = maker.operands[0]
        alternatives = graph.alternatives(divisor)
        steps = [step for step in graph.makers(divisor) if step.op != "zeros"]
        if len(steps) != 1 or len(steps[0].loops) != len(division.loops) + 1 or division.path.mentions(Op.DATA):
            continue
        if any(_is_zero(graph, start) for start in alternatives) and _runs_over_loaded_length(steps[0]):
            yield division, steps[0]


def _runs_over_loaded_length(step: Event) -> bool:
    """Whether it is made for some loaded values only, by its loop or by a branch in that."""
    conditions = (step.loops[-1].running, step.path)
    return any(term.mentions(Op.DATA) and term.mentions(Kind.PASS) for term in conditions)
