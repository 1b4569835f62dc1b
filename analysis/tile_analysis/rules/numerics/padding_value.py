"""`padding-value`: the value that a load gives its masked-off lanes changes a result."""

from collections.abc import Iterator

from tile_analysis.check.checks import SlowCheck
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Effect
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.ops.arguments import title_of
from tile_analysis.rules.numerics.padded_lanes import Junk, Spoilt, spoilt_reductions
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import lane_leaf
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import ZERO, Term, of_atom
from tile_analysis.verify.counterexample.sketches import Sketch
from tile_analysis.verify.edges import Edge, edges_in, lanes_of
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.solver import Solver
from tile_analysis.verify.trace_terms import closed
from tile_analysis.verify.verdicts import Judgement

PADDING_VALUE = "padding-value"
PAGE = Page(
    summary="The value that a load gives its masked-off lanes changes a result",
    severity="warning",
    explanation=(
        "`other=0` is neutral in a sum only as long as it stays 0. After `x - mean` or `tl.exp(x)` it is not, and the "
        "result then depends on the tile's size. Nor is it neutral in a maximum of floats, a range or a softmax. "
        "It is not reported if the wrapper's sizes leave no lane masked off."
    ),
    wrong="""
        at = tl.arange(0, BLOCK)
        x = tl.load(x_ptr + at, mask=at < n, other=0.0).to(tl.float32)
        centred = x - tl.sum(x) / n
        tl.store(out_ptr + tl.program_id(0), tl.sum(centred * centred) / n)
    """,
    right="""
        at = tl.arange(0, BLOCK)
        x = tl.load(x_ptr + at, mask=at < n, other=0.0).to(tl.float32)
        centred = tl.where(at < n, x - tl.sum(x) / n, 0.0)
        tl.store(out_ptr + tl.program_id(0), tl.sum(centred * centred) / n)
    """,
)
_NEUTRAL = dict.fromkeys(("max", "argmax", "softmax"), '-float("inf")') | dict.fromkeys(
    ("min", "argmin"), 'float("inf")'
)


def ragged_sizes(inquiry: Inquiry, spoilt: Spoilt, solver: Solver) -> str | None:
    """The start of a message, with sizes at which a tile has lanes on both sides of the edge, if there are any."""
    edge, read = spoilt.edge, spoilt.padding.read
    sketch = Sketch(inquiry, spoilt.reduction, read.shape)
    first, last = (algebra.substitute(edge.position, {lane_leaf(0): at}) for at in (ZERO, edge.tile - 1))
    claims = [algebra.less(first, edge.size), algebra.at_most(edge.size, last), read.full_path]
    claims.append(spoilt.padding.guard)
    claims += _is_stored(inquiry.trace, spoilt)
    if spoilt.padding.is_first_pass:
        claims += [algebra.equal(of_atom(loop.passes)) for loop in read.loops[-1:]]
    if edge.tile.atom and edge.tile.atom.op is Kind.SIZE:
        return None  # The tile is another tensor's size, which callers may well keep equal.
    return sketch.given(edge.size) if sketch.find(claims, solver, sizes=[edge.size]) else None


def _stored_edges(trace: Trace, edge: Edge) -> list[Edge]:
    """The edges that the program's results have along the same extent as this one.

    The size of an edge is the extent, plus whatever a loop that runs backwards takes off the index.
    """
    stored = []
    for access in trace.accesses:
        if access.effect is Effect.WRITE and not access.loops:
            for _, own in edges_in(closed(trace, access.mask), access.shape):
                if own.size == edge.size or (own.size.atoms and set(own.size.parts) <= set(edge.size.parts)):
                    stored.append(own)
    return stored


def _is_stored(trace: Trace, spoilt: Spoilt) -> Iterator[Term]:
    """That the spoilt result is kept: its tile starts inside the tensor, and so does a row that `tl.where` selects."""
    rows = spoilt.padding.rows
    for edge in _stored_edges(trace, spoilt.edge):
        yield algebra.less(algebra.substitute(edge.position, {lane_leaf(0): ZERO}), edge.size)
        if rows is None or rows.term is None:
            continue
        for lane, tile in lanes_of(rows.shape):
            if tile == edge.tile and lane in closed(trace, rows.term).leaves:
                yield rows.term
                yield edge.on(lane)


def _findings(inquiry: Inquiry, solver: Solver) -> Iterator[Finding]:
    for spoilt in spoilt_reductions(inquiry.trace):
        reduction, padding = spoilt.reduction, spoilt.padding
        if padding.held in (Junk.NAN, Junk.INVALID) or (given := ragged_sizes(inquiry, spoilt, solver)) is None:
            continue
        notes = [Note("they are padded at {place}", padding.read.span)]
        notes += [Note("they stop being neutral at {place}", padding.since.span)] if padding.since else []
        holding = "something other than 0" if isinstance(padding.held, Junk) else f"{padding.held:g}"
        neutral = _NEUTRAL.get(reduction.op, "0")
        yield Finding(
            PADDING_VALUE,
            Severity.WARNING,
            reduction.span,
            f"{given}{title_of(reduction.op)} takes in masked-off lanes, which hold {holding}",
            help=f"set them to `{neutral}` with tl.where before this",
            notes=tuple(notes),
            calls=reduction.calls,
            cause=(padding.since or padding.read).span,
        )


def _judge(inquiry: Inquiry, solver: Solver, why_no_proof: Note | None) -> Judgement:
    return Judgement(list(_findings(inquiry, solver)))


RULE = Rule(code=PADDING_VALUE, page=PAGE, slow=SlowCheck(search=_judge))
