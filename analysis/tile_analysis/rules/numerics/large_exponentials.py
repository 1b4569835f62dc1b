"""Exponentials of an input that nothing bounds, in a formula whose true value is small."""

from collections.abc import Iterator

from tile_analysis.kernel.event_graph import EventGraph, graph_of
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model import dtypes
from tile_analysis.model.values import Const, Tensor, Value
from tile_analysis.rules.numerics.padded_lanes import EXPONENTIALS
from tile_analysis.symbolic.operations import Op

_LOGARITHMS = ("log", "log2", "log1p")
_KEEPING_INFINITY = ("+", "-", "*", "sum", "[]", "cast")


def overflowing_formulas(trace: Trace) -> Iterator[tuple[Event, str]]:
    """Each quotient or logarithm that an infinite exponential spoils, with words for what it then is."""
    if not any(_name(event) in EXPONENTIALS for event in trace.events):
        return
    graph = graph_of(trace)
    for event in trace.events:
        if _name(event) not in ("/", *_LOGARITHMS) or not event.operands or _is_selected(graph, event):
            continue
        exponents = _exponents(graph, event.operands[0])
        if event.op != "/" and exponents:
            yield event, "infinite"
        elif exponents and not exponents.isdisjoint(_exponents(graph, event.operands[1])):
            yield event, "`inf / inf`, which is NaN"


def masked_by_product(trace: Trace) -> Iterator[Event]:
    """Each `tl.exp(g[:, None] - g[None, :]) * mask`. The half that the mask is to clear has the large exponents."""
    for event in trace.events:
        if event.op != "*" or event.kind is not EventKind.OPERATOR:
            continue
        for power, mask in (event.operands, event.operands[::-1]):
            if _is_mask(graph_of(trace), mask) and _is_power_of_differences(graph_of(trace), power):
                yield event


def _is_mask(graph: EventGraph, value: Value) -> bool:
    maker = graph.producer(value)
    tile = maker.operands[0] if maker and maker.op == "cast" else value
    return isinstance(tile, Tensor) and tile.dtypes == dtypes.BOOL and len(tile.shape or ()) == 2


def _is_power_of_differences(graph: EventGraph, value: Value) -> bool:
    """Whether it is, or has as a factor, the exponential of the differences between all the lanes of a vector."""
    maker = graph.producer(value)
    if maker and maker.op == "*":
        return any(_is_power_of_differences(graph, factor) for factor in maker.operands)
    difference = graph.producer(maker.operands[0]) if maker and _name(maker) in EXPONENTIALS else None
    if difference is None or difference.op != "-":
        return False
    rows, columns = map(graph.producer, difference.operands)
    return bool(rows and columns and rows.op == columns.op == "[]" and rows.operands[0] is columns.operands[0])


def maxima_from_zero(trace: Trace) -> Iterator[tuple[Event, Event]]:
    """Each running maximum that an exponent is taken against and that starts at 0, with the `tl.zeros` it starts as."""
    for event in trace.events:
        if event.op != "maximum" or not event.loops or event.result is None:
            continue
        graph = graph_of(trace)
        carries = [
            carry for carry in map(graph.producer, event.operands[:2]) if carry and carry.kind is EventKind.CARRY
        ]
        starts = [start for carry in carries if (start := graph.producer(carry.operands[0])) and start.op == "zeros"]
        if starts and _is_taken_off_an_exponent(graph, event.result):
            yield event, starts[0]


def _is_taken_off_an_exponent(graph: EventGraph, maximum: Value) -> bool:
    forms = [maximum, *(user.result for user in graph.users(maximum) if user.op == "[]" and user.result)]
    differences = [user for form in forms for user in graph.users(form) if user.op == "-" and user.operands[1] is form]
    users = (user for difference in differences if difference.result for user in graph.users(difference.result))
    return any(_name(user) in EXPONENTIALS for user in users)


def _name(event: Event) -> str:
    return event.op.removeprefix("libdevice.")


def _exponents(graph: EventGraph, value: Value) -> set[Event]:
    """The loads whose exponentials the value is a sum or a product of."""
    found, seen, pending = set[Event](), set[Event](), [value]
    while pending:
        for maker in graph.makers(pending.pop()):
            if maker in seen:
                continue
            seen.add(maker)
            if _name(maker) in EXPONENTIALS and (load := _scaled_load(graph, maker.operands[0])):
                found.add(load)
            elif maker.op in _KEEPING_INFINITY:
                pending += maker.operands[:2]
    return found


def _scaled_load(graph: EventGraph, value: Value) -> Event | None:
    """The load that the value is, but for casts and positive factors."""
    maker = graph.producer(value)
    while maker and maker.op in ("cast", "*"):
        tensors = [operand for operand in maker.operands[:2] if isinstance(operand, Tensor)]
        numbers = [operand.value for operand in maker.operands[:2] if isinstance(operand, Const)]
        if len(tensors) != 1 or any(isinstance(number, int | float) and number < 0 for number in numbers):
            return None
        maker = graph.producer(tensors[0])
    return maker if maker and maker.op == "load" else None


def _is_selected(graph: EventGraph, event: Event) -> bool:
    """Whether a branch or a `tl.where` may keep it for small inputs."""
    if event.result is None or event.path.mentions(Op.DATA):
        return True
    users = graph.users(event.result)
    users += [later for user in users if user.result for later in graph.users(user.result)]
    return any(user.op == "where" for user in users)
