"""`non-finite`: masked lanes make `inf - inf` or `inf * 0`, and the NaN reaches lanes that count."""

import math
from collections.abc import Iterator

from tile_analysis.check.checks import SlowCheck
from tile_analysis.kernel.event_graph import EventGraph, graph_of
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.model.sources import Base, Read
from tile_analysis.model.values import Const, Tensor, Value, sources_of
from tile_analysis.rules.numerics.large_exponentials import masked_by_product, maxima_from_zero, overflowing_formulas
from tile_analysis.rules.numerics.padded_lanes import Junk, Padding, is_minus_infinity, number_of, spoilt_reductions
from tile_analysis.rules.numerics.padding_value import ragged_sizes
from tile_analysis.rules.numerics.zero_divisors import divisions_by_empty_totals, divisions_by_magnitudes
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import lane_leaf
from tile_analysis.symbolic.operations import Op
from tile_analysis.symbolic.terms import ZERO, Term, of_atom
from tile_analysis.text.wording import shortened
from tile_analysis.verify.counterexample.sketches import Sketch
from tile_analysis.verify.edges import edges_in
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.prove.polynomials import coefficient
from tile_analysis.verify.solver import Solver
from tile_analysis.verify.trace_terms import closed
from tile_analysis.verify.verdicts import Judgement

NON_FINITE = "non-finite"
PAGE = Page(
    summary="Masked lanes make `inf - inf` or `inf * 0`, and the NaN reaches lanes that count",
    severity="warning; hint if it takes an input that nothing suggests",
    explanation=(
        "In an online softmax, a window can mask all of a row's first tile. Its maximum is then `-inf`, and "
        "subtracting that gives NaN. And in lanes padded with 0, `tl.exp(g - g_last)` is `exp(-g_last)`, which may be "
        "infinite; a product with other padded lanes does not clear it, and a sum or a dot spreads the NaN. Padded "
        "lanes may also make `0 / 0` or `0 * log(0)`. A quotient or a logarithm of `exp(x)`, for a loaded `x` that "
        "nothing bounds, gets a hint. So does an exponential that a product with a mask is to clear, a running "
        "maximum that starts at 0, a loaded bias that may mask a row, a division by a row's largest "
        "magnitude or norm with no floor, and one by a total over a sequence that may be empty."
    ),
    wrong="""
        at = tl.arange(0, BLOCK)
        g = tl.load(x_ptr + at, mask=at < n, other=0.0).to(tl.float32)
        v = tl.load(x_ptr + n + at, mask=at < n, other=0.0).to(tl.float32)
        tl.store(out_ptr + tl.program_id(0), tl.sum(v * tl.exp(g - tl.load(x_ptr))))
    """,
    right="""
        at = tl.arange(0, BLOCK)
        g = tl.load(x_ptr + at, mask=at < n, other=-float("inf")).to(tl.float32)
        v = tl.load(x_ptr + n + at, mask=at < n, other=0.0).to(tl.float32)
        tl.store(out_ptr + tl.program_id(0), tl.sum(v * tl.exp(g - tl.load(x_ptr))))
    """,
)
_INVALID_FORMS = {"+": "inf - inf", "-": "inf - inf", "*": "inf * 0", "/": "0 / 0"}
_ROW, _COLUMN = lane_leaf(1), lane_leaf(0)


def _overflowing_padding(inquiry: Inquiry, solver: Solver) -> Iterator[Finding]:
    for spoilt in spoilt_reductions(inquiry.trace):
        padding = spoilt.padding
        if padding.held is not Junk.NAN or padding.since is None:
            continue
        if (given := ragged_sizes(inquiry, spoilt, solver)) is not None:
            yield Finding(
                NON_FINITE,
                Severity.WARNING if _is_relative_to_own_tensor(inquiry.trace, padding) else Severity.HINT,
                padding.since.span,
                f"{given}padded lanes hold 0, so their exponential is infinite if a value below -88 is subtracted",
                help='load with `other=-float("inf")`, or clear those lanes with tl.where after the exponential',
                notes=(Note("`inf * 0` is NaN, which spreads at {place}", spoilt.reduction.span),),
                calls=padding.since.calls,
                cause=padding.read.region,
            )


def _invalid_padding(inquiry: Inquiry, solver: Solver) -> Iterator[Finding]:
    for spoilt in spoilt_reductions(inquiry.trace):
        since = spoilt.padding.since
        if spoilt.padding.held is not Junk.INVALID or since is None:
            continue
        if (given := ragged_sizes(inquiry, spoilt, solver)) is not None:
            yield Finding(
                NON_FINITE,
                Severity.WARNING,
                since.span,
                f"{given}this is `{_INVALID_FORMS[since.op]}` in the padded lanes, which is NaN",
                help="clear those lanes with tl.where after this, or pad them with another value",
                notes=(
                    Note("they are padded at {place}", spoilt.padding.read.span),
                    Note("the NaN spreads at {place}", spoilt.reduction.span),
                ),
                calls=since.calls,
                cause=spoilt.padding.read.span,
            )


def _large_inputs(trace: Trace) -> Iterator[Finding]:
    for event, outcome in overflowing_formulas(trace):
        yield Finding(
            NON_FINITE,
            Severity.HINT,
            event.span,
            f"for a large input the exponential overflows, and `{shortened(event.span.text)}` is {outcome}",
            help="subtract the maximum first, or take another formula for large inputs",
            calls=event.calls,
            cause="a large input",
        )
    for product in masked_by_product(trace):
        yield Finding(
            NON_FINITE,
            Severity.HINT,
            product.span,
            "the exponential may overflow in the lanes that this mask clears, and `inf * 0` is NaN",
            help="select with tl.where",
            calls=product.calls,
            cause="a product with a mask",
        )
    for maximum, start in maxima_from_zero(trace):
        yield Finding(
            NON_FINITE,
            Severity.HINT,
            maximum.span,
            "this maximum starts at 0, so the exponentials of a row whose values are all below -104 sum to 0",
            help='start it at `-float("inf")`',
            notes=(Note("it starts at {place}", start.span),),
            calls=maximum.calls,
        )


def _zero_divisors(trace: Trace) -> Iterator[Finding]:
    for division, magnitude in divisions_by_magnitudes(trace):
        yield Finding(
            NON_FINITE,
            Severity.HINT,
            division.span,
            f"for a row of zeros, as padding has, `{shortened(division.span.text)}` divides by 0",
            help="put a floor under the divisor, as in `tl.maximum(largest, 1e-10)`",
            notes=(Note("the row's magnitude is taken at {place}", magnitude.span),),
            calls=division.calls,
            cause="a row of zeros",
        )
    for division, addition in divisions_by_empty_totals(trace):
        yield Finding(
            NON_FINITE,
            Severity.HINT,
            division.span,
            f"for a loaded length of 0 the total stays 0, and `{shortened(division.span.text)}` divides by it",
            help="divide by `tl.where(total == 0, 1.0, total)`",
            notes=(Note("the total is added up at {place}", addition.span),),
            calls=division.calls,
            cause="an empty sequence",
        )


def _is_relative_to_own_tensor(trace: Trace, padding: Padding) -> bool:
    """Whether another cell of the padded tensor is subtracted, which authors do since its values may be that large."""
    reads = {source for source in sources_of(padding.subtracted or Const(None)) if isinstance(source, Read)}
    others = [access for access in trace.accesses if access.source in reads]
    return bool(others) and all(_is_beside(access, padding.read) for access in others)


def _is_beside(access: Access, read: Access) -> bool:
    """Whether it is another access to the same tensor. An address that is not followed still has its base."""
    if access.region is None:
        return read.region is not None and Base(read.region) in access.addressing
    return access.region == read.region and access is not read


def _masked_rows(inquiry: Inquiry, solver: Solver) -> Iterator[Finding]:
    """A running maximum that starts at `-inf`, and is still that after the first tile of a row that is stored."""
    trace = inquiry.trace
    for event in trace.events:
        if (
            event.op != "max"
            or not event.loops
            or event.result is None
            or number_of(event.argument("axis")) not in (1, -1)
        ):
            continue
        graph, scores = graph_of(trace), event.operands[0]
        subtraction = _subtraction_of_running_maximum(graph, event)
        if subtraction is None or not isinstance(scores, Tensor) or len(scores.shape or ()) != 2:
            continue
        if bias := _loaded_bias(graph, scores):
            yield Finding(
                NON_FINITE,
                Severity.HINT,
                subtraction.span,
                "a loaded bias of `-inf` may mask a row's first tile whole, so this is `-inf - -inf`, which is NaN",
                help='subtract `tl.where(maximum == -float("inf"), 0.0, maximum)`',
                notes=(Note("the bias is loaded at {place}", bias.span),),
                calls=subtraction.calls,
            )
        for where in _maskings(graph, scores):
            given = _with_whole_row_masked(inquiry, where, scores, solver)
            if given or _is_masked_by_data(graph, where):
                row = f"{given} has" if given else "the loaded mask may leave a row with"
                yield Finding(
                    NON_FINITE,
                    Severity.WARNING if given else Severity.HINT,
                    subtraction.span,
                    f"{row} its first tile masked whole, so this is `-inf - -inf`, which is NaN",
                    help='subtract `tl.where(maximum == -float("inf"), 0.0, maximum)`',
                    notes=(Note("it is masked at {place}", where.span),),
                    calls=subtraction.calls,
                )
                break


def _loaded_bias(graph: EventGraph, scores: Value) -> Event | None:
    """The load of a tile that is added to the scores. Callers mask with such a tile, as torch's attention lets them."""
    pending, seen = [(scores, False)], set[Event]()
    while pending:
        value, is_added = pending.pop()
        for maker in graph.makers(value):
            if maker in seen or not isinstance(maker.result, Tensor) or len(maker.result.shape or ()) != 2:
                continue
            seen.add(maker)
            if maker.op == "load" and is_added and all(size.value != 1 for size in maker.result.shape or ()):
                return maker
            if maker.op == "where":
                pending += [(arm, is_added) for arm in maker.operands[1:3]]
            elif maker.op in ("+", "*", "cast"):
                pending += [(operand, is_added or maker.op == "+") for operand in maker.operands[:2]]
    return None


def _is_masked_by_data(graph: EventGraph, where: Event) -> bool:
    """Whether it keeps the columns that a loaded tile picks, as an attention mask or a table of valid keys does."""
    pending = [where.operands[0]]
    while pending:
        maker = graph.producer(pending.pop())
        if maker is None or not isinstance(maker.result, Tensor) or not maker.result.shape:
            continue
        if maker.op == "load":
            return True
        if maker.op in ("&", "==", "!=", ">", ">=", "[]", "cast"):
            pending += maker.operands[:2]
    return False


def _subtraction_of_running_maximum(graph: EventGraph, reduction: Event) -> Event | None:
    assert reduction.result is not None
    for user in graph.users(reduction.result):
        carried = [graph.producer(operand) for operand in user.operands[:2]]
        starts = [carry.operands[0] for carry in carried if carry and carry.kind is EventKind.CARRY]
        if user.op != "maximum" or user.result is None or not any(is_minus_infinity(graph, start) for start in starts):
            continue
        forms = [user.result, *(other.result for other in graph.users(user.result) if other.op == "[]")]
        uses = [other for form in filter(None, forms) for other in graph.users(form)]
        if any(use.op in ("==", "!=", ">") and number_of(use.operands[1]) == -math.inf for use in uses):
            continue  # The kernel looks out for such rows.
        for form in filter(None, forms):
            for other in graph.users(form):
                if other.op == "-" and other.operands[1] is form:
                    return other
    return None


def _maskings(graph: EventGraph, scores: Value) -> Iterator[Event]:
    """Each `tl.where(keep, ..., -inf)` that the scores come from through sums and products."""
    pending, seen = [scores], set[Event]()
    while pending:
        for maker in graph.makers(pending.pop()):
            if maker in seen:
                continue
            seen.add(maker)
            if maker.op == "where" and number_of(maker.operands[2]) == -math.inf:
                yield maker
                pending.append(maker.operands[1])
            elif maker.op in ("+", "*", "cast"):
                pending += maker.operands[:2]


def _with_whole_row_masked(inquiry: Inquiry, where: Event, scores: Tensor, solver: Solver) -> str | None:
    """Words for a row, if a lower bound on the columns that moves with the row, as a window's does, can do that."""
    trace, keep = inquiry.trace, where.operands[0]
    if not isinstance(keep, Tensor) or keep.term is None or scores.shape is None or not where.loops:
        return None
    members = algebra.operands(closed(trace, keep.term))
    first_pass = algebra.equal(of_atom(where.loops[-1].passes))
    live = [member for member in members if _COLUMN not in member.leaves] + _row_bounds(trace, scores.shape[0].term)
    for member in members:
        gap = member.atom.args[0] if member.atom and member.atom.op is Op.LE else ZERO
        if coefficient(gap, _ROW).value != 1 or coefficient(gap, _COLUMN).value != -1:
            continue
        at_last_column = algebra.substitute(member, {_COLUMN: scores.shape[1].term - 1})
        sketch = Sketch(inquiry, where, scores.shape)
        width = -algebra.substitute(gap, {leaf: ZERO for leaf in gap.leaves if leaf.varies})
        is_window = [] if width.varies else [algebra.less(ZERO, width)]
        if sketch.find([first_pass, algebra.negation(at_last_column), *live, *is_window], solver):
            row, program = sketch.value(algebra.lane(1)), sketch.value(algebra.program_id(0))
            return f"{sketch.given(gap)}row {row} of program {program}"
    return None


def _row_bounds(trace: Trace, rows: Term) -> list[Term]:
    """The conditions under which a row of a tile with so many is stored."""
    stores = (access for access in trace.accesses if access.value is not None)
    edges = (pair for access in stores for pair in edges_in(access.mask, access.shape))
    return [edge.on(_ROW) for lane, edge in edges if lane is _ROW and edge.tile == rows]


def _judge(inquiry: Inquiry, solver: Solver, why_no_proof: Note | None) -> Judgement:
    of_padding = (*_overflowing_padding(inquiry, solver), *_invalid_padding(inquiry, solver))
    of_inputs = (*_large_inputs(inquiry.trace), *_zero_divisors(inquiry.trace))
    return Judgement([*of_padding, *_masked_rows(inquiry, solver), *of_inputs])


RULE = Rule(code=NON_FINITE, page=PAGE, slow=SlowCheck(search=_judge))
