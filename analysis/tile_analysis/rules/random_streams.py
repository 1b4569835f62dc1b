"""Random numbers that are the same in every program, since neither the seed nor the offsets tell programs apart."""

from collections.abc import Iterator

from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.sources import Taint
from tile_analysis.model.values import Tensor, sources_of
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import Atom
from tile_analysis.verify.trace_terms import all_sources

_GENERATORS = ("rand", "randn", "randint", "rand4x", "randn4x", "randint4x")


def repeated_streams(trace: Trace) -> Iterator[Event]:
    """Each draw of a tile that all programs make alike, in a kernel whose programs store to places of their own."""
    draws = [event for event in trace.events if event.kind is EventKind.OP and event.op in _GENERATORS]
    stores = (access for access in trace.accesses if access.value is not None and access.offset)
    if not draws or not any(store.offset and store.offset.mentions(Kind.PROGRAM) for store in stores):
        return
    for draw in draws:
        seed, offsets = draw.argument("seed"), draw.argument("offset")
        if not isinstance(offsets, Tensor) or not offsets.shape or offsets.term is None:
            continue
        sources = all_sources(trace, sources_of(seed) | offsets.sources)
        has_id = any(isinstance(source, Atom) and source.mentions(Kind.PROGRAM) for source in sources)
        if not has_id and Taint.UNKNOWN not in sources and not offsets.term.mentions(Kind.CARRIED):
            yield draw
