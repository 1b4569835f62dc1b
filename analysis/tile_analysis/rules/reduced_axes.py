"""A reduction that leaves one value for each row of a tile, and is broadcast as if it had one for each column."""

from collections.abc import Iterator

from tile_analysis.host.values import Kernel
from tile_analysis.kernel.event_graph import EventGraph, graph_of
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.findings import Code, Finding, Note, Severity
from tile_analysis.model.shapes import Shape
from tile_analysis.model.values import Const, Tensor, Value

_REDUCTIONS = ("sum", "max", "min")
_ARITHMETIC = ("+", "-", "*", "/")
_LANEWISE = (*_ARITHMETIC, "cast", "sqrt", "rsqrt", "log", "log2")


def rows_taken_for_columns(kernel: Kernel, trace: Trace) -> Iterator[Finding]:
    """`x - tl.max(x, axis=1)`, which lacks `[:, None]`. Sizes that are equal or not known let it through."""
    if not any(event.op in _REDUCTIONS for event in trace.events):
        return
    for event in trace.events:
        if event.kind is not EventKind.OPERATOR or event.op not in _ARITHMETIC or event.result is None:
            continue
        for tile, vector in (event.operands, event.operands[::-1]):
            shape = _shape_of(tile)
            if len(shape) != 2 or len(_shape_of(vector)) != 1 or 1 in (shape[0].value, shape[1].value):
                continue
            if reduction := _reduction_of_rows(graph_of(trace), vector, shape):
                is_square = shape[0].spelling == shape[1].spelling
                yield Finding(
                    Code.SHAPE_MISMATCH,
                    Severity.HINT if is_square else Severity.WARNING,
                    event.span,
                    "one operand has a value for each row of the other, but is broadcast along its columns",
                    help="index it with `[:, None]`, or reduce with `keep_dims=True`",
                    notes=(Note("the rows are reduced at {place}", reduction.span),),
                    calls=event.calls,
                )


def _shape_of(value: Value) -> Shape:
    return value.shape or () if isinstance(value, Tensor) else ()


def _reduction_of_rows(graph: EventGraph, vector: Value, shape: Shape) -> Event | None:
    """The reduction along axis 1 of a tile of this shape that the vector comes from, lane by lane."""
    maker = graph.producer(vector)
    while maker and maker.op in _LANEWISE:
        vectors = [operand for operand in maker.operands if _shape_of(operand)]
        maker = graph.producer(vectors[0]) if len(vectors) == 1 else None
    if maker is None or maker.op not in _REDUCTIONS or maker.argument("axis") not in (Const(1), Const(-1)):
        return None
    spellings = [size.spelling for size in _shape_of(maker.operands[0])]
    return maker if spellings == [size.spelling for size in shape] else None
