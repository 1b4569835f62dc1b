"""The 32-bit products that wrap first, where no visible size takes one to 2^31."""

from collections.abc import Iterator
from dataclasses import replace

from tile_analysis.kernel.event_graph import graph_of
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model import dtypes
from tile_analysis.model.accesses import Access
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.model.needs import Need, Topic, tensor_for
from tile_analysis.model.values import Tensor, Value
from tile_analysis.rules.offset_overflow import OFFSET_OVERFLOW
from tile_analysis.rules.offset_overflow.magnitudes import Magnitudes
from tile_analysis.rules.offset_overflow.narrow_parts import NarrowPart, fits
from tile_analysis.symbolic.atoms import PROGRAM_IDS, lane_leaf
from tile_analysis.symbolic.operations import QUOTIENTS, Kind, Op
from tile_analysis.symbolic.terms import TRUE, ZERO, Atom, Monomial, Term, of_atom
from tile_analysis.text.spans import Span, covers
from tile_analysis.text.wording import shortened
from tile_analysis.verify.aliasing import layout_of, reached
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.prove.polynomials import monomial_term
from tile_analysis.verify.trace_terms import closed

_MOST_TIMES_SMALLER = 64  # A product that is this much below the kernel's largest offset is not named.
_MOST_PRODUCTS = 4
_MOST_TABLES = 2
_SMALLEST_TILE = 16
ADVICE = "convert before multiplying, as in `tl.program_id(0).to(tl.int64)`"


def first_to_wrap(inquiry: Inquiry, parts: list[NarrowPart]) -> Iterator[Finding]:
    """The products that span a tensor, or nearly: one finding for those of ids, and one for each table of indices.

    The other products wrap only long after these.
    """
    trace, magnitudes = inquiry.trace, Magnitudes(inquiry.trace)
    largest = max(magnitudes.of(access.offset) for access in reached(trace) if access.offset)
    products: dict[Monomial, NarrowPart] = {}
    for part in parts:
        for monomial, factor in _scaled_parts(part.term):
            is_large = magnitudes.of_part(monomial, factor) * _MOST_TIMES_SMALLER >= largest
            if is_large and monomial not in products and not fits(inquiry, part):
                products[monomial] = part
    products = {monomial: part for monomial, part in products.items() if not _is_widened_on_demand(trace, monomial)}
    for table, own in _by_table(magnitudes, products).items():
        yield replace(_finding(trace, magnitudes, own, parts), cause=("products by", table))


def _by_table(magnitudes: Magnitudes, products: dict[Monomial, NarrowPart]) -> dict[str, dict[Monomial, NarrowPart]]:
    """The products by the index tensor whose entries they scale, or by "" for ids. Each takes a cast of its own.

    A table that only steps through tensors which an earlier one does, as a sequence's chunks do, joins that one.
    """
    groups: dict[str, dict[Monomial, NarrowPart]] = {}
    for monomial in sorted(products, key=lambda monomial: -magnitudes.of_part(monomial, 1)):
        groups.setdefault(_table_of(monomial), {})[monomial] = products[monomial]
    kept: list[str] = []
    for table in list(filter(None, groups)):
        hosts = [earlier for earlier in kept if _regions_of(groups[table]) <= _regions_of(groups[earlier])]
        if hosts or len(kept) == _MOST_TABLES:
            groups[(hosts or kept)[0]] |= groups.pop(table)
        else:
            kept.append(table)
    return groups


def _table_of(monomial: Monomial) -> str:
    """The name of the index tensor whose entry is a factor, as it is or as in `token // top_k`."""
    factors = [*monomial, *(own for atom in monomial if atom.op & QUOTIENTS for own in atom.args[0].atoms)]
    return next((factor.name.shown for factor in factors if factor.op is Op.DATA), "")


def _regions_of(products: dict[Monomial, NarrowPart]) -> set[str | None]:
    return {part.access.region for part in products.values()}


def _finding(
    trace: Trace, magnitudes: Magnitudes, products: dict[Monomial, NarrowPart], parts: list[NarrowPart]
) -> Finding:
    # A table of indices is smaller than what it points into.
    tables = {atom.name.shown for access in trace.accesses if access.offset for atom in access.offset.walk(Op.DATA)}
    ranked = sorted(
        products, key=lambda monomial: (products[monomial].access.region in tables, -magnitudes.of_part(monomial, 1))
    )
    signs = (
        (monomial, _sign_of_large_sizes(trace, magnitudes, monomial, products[monomial], parts)) for monomial in ranked
    )
    first, sign = next(((monomial, sign) for monomial, sign in signs if sign), (ranked[0], None))
    part = products[first]
    places = list(
        dict.fromkeys(_where_multiplied(trace, monomial, products[monomial]) for monomial in (first, *ranked))
    )
    source = shortened(places[0].fragment.text_of(places[0]), 50)
    message = (
        f"`{source}` is computed in 32 bits, so the address in {part.access.region} goes wrong "
        "once it reaches 2^31 (2,147,483,648 elements)"
    )
    notes = [Note("the 32-bit arithmetic is at {place}", places[0]), *filter(None, [sign]), *_indices_of(trace, first)]
    notes += [Note("the product at {place} wraps about as soon", span) for span in places[1:_MOST_PRODUCTS]]
    region = part.access.region or ""
    return Finding(
        OFFSET_OVERFLOW,
        Severity.WARNING if sign else Severity.HINT,
        part.access.span,
        message,
        help=ADVICE,
        notes=tuple(notes),
        calls=part.access.calls,
        needs=(Need(Topic.LIMIT, "{}.numel() < 2**31", (tensor_for(region),), region, part.access.span),),
    )


def _scaled_parts(term: Term) -> Iterator[tuple[Monomial, int]]:
    """The parts in which an id, a counter or a loaded index is scaled by a size or by a tile's worth."""
    for monomial, factor in term.parts:
        if len(monomial) == 1 and monomial[0].op is Op.SELECT:
            for arm in monomial[0].args[1:]:
                yield from _scaled_parts(arm * factor)
        grows = any(atom.mentions(Kind.PROGRAM | Kind.PASS | Op.DATA) for atom in monomial)
        # `passes * num_programs` is the counter of a persistent loop, which stands for a program id.
        is_scaled = sum(atom.op is not Kind.GRID for atom in monomial) > 1
        if grows and (is_scaled or factor >= _SMALLEST_TILE):
            yield monomial, factor


def _integers_made_by(trace: Trace, op: str, dtype: dtypes.DType) -> Iterator[tuple[Event, Term]]:
    """The events of one op whose result may have this type, each with the result's term."""
    for event in trace.events:
        result = event.result
        if event.op == op and isinstance(result, Tensor) and result.term and dtype in result.dtypes:
            yield event, closed(trace, result.term)


def _multiplication(trace: Trace, monomial: Monomial) -> Event | None:
    products = _integers_made_by(trace, "*", dtypes.INT32)
    return next((event for event, term in products if monomial in dict(term.parts)), None)


def _where_multiplied(trace: Trace, monomial: Monomial, part: NarrowPart) -> Span:
    multiplication = _multiplication(trace, monomial)
    return multiplication.span if multiplication else part.mark.span


def _indices_of(trace: Trace, monomial: Monomial) -> Iterator[Note]:
    """Notes on where the product's index is computed, if that is on another line. The cast belongs there."""
    product, graph = _multiplication(trace, monomial), graph_of(trace)
    if product is None:
        return
    for index in product.operands:
        if not (isinstance(index, Tensor) and index.term and closed(trace, index.term).varies):
            continue
        makers = graph.makers(index)
        while len(makers) == 1 and makers[0].op == "[]":
            makers = graph.makers(makers[0].operands[0])
        for maker in makers[:2]:
            if not covers(product.span, maker.span) and maker.span.line != product.span.line:
                yield Note("the index to convert comes from {place}", maker.span)


def _is_widened_on_demand(trace: Trace, monomial: Monomial) -> bool:
    """Whether a flag decides the product's width, as `if USE_INT64:` does. The wrapper then sets it for large sizes."""
    product, graph = _multiplication(trace, monomial), graph_of(trace)
    if product is None or not isinstance(product.result, Tensor) or dtypes.INT64 not in product.result.dtypes:
        return False
    steps = [product]
    for step in steps:
        for operand in step.operands:
            makers = graph.makers(operand)
            if any(_may_widen(cast, graph.alternatives(operand)) for cast in makers if cast.op == "cast"):
                return True
            steps += [maker for maker in makers if maker.kind is EventKind.OPERATOR and maker not in steps]
    return False


def _may_widen(cast: Event, alternatives: list[Value]) -> bool:
    """Whether a constexpr picks its type, or picks between its result and its very operand."""
    types = cast.result.dtypes if isinstance(cast.result, Tensor) else frozenset()
    is_optional = cast.guard != TRUE and any(value is cast.operands[0] for value in alternatives)
    return types == {dtypes.INT32, dtypes.INT64} or (is_optional and dtypes.INT64 in types)


def _sign_of_large_sizes(
    trace: Trace, magnitudes: Magnitudes, monomial: Monomial, part: NarrowPart, parts: list[NarrowPart]
) -> Note | None:
    """What shows that the code expects this product to pass 2^31: a tensor that large, or a like product in 64 bits."""
    layout = layout_of(trace, part.access.region)
    if layout and layout.length.value is not None:
        is_surely_narrow = not part.term.mentions(Op.DATA) or _are_tables_narrow(trace, part.term)
        is_reached = layout.length.value > 2**31 and part.term.mentions(Op.DATA) and is_surely_narrow
        return Note(f"`{layout.parameter}` has {layout.length.value:,} elements") if is_reached else None
    if part.term.mentions(Op.DATA) and not _are_tables_narrow(trace, monomial_term(monomial)):
        return None
    if magnitudes.of(part.term) < magnitudes.of(part.access.offset or ZERO):
        return None  # A larger part of the same address has 64 bits.
    if _is_large_only_by_unknowns(trace, monomial):
        return None
    narrow = {(other.access, own) for other in parts for own, _ in _scaled_parts(other.term)}
    size, scale = magnitudes.of_part(monomial, dict(_scaled_parts(part.term))[monomial]), _scale(monomial)
    beside = [own for own, _ in _scaled_parts(part.access.offset or ZERO) if own != monomial]
    tiles = {tile.term.atom for tile in part.access.shape or ()}
    if any(scale < _scale(own) for own in beside) or not (scale - tiles or _steps_by_program(monomial)):
        return None  # It only moves within a row, or within what another part of the address steps over.
    for own in beside:
        is_other_axis = (part.access, own) not in narrow and not _scale(own) <= scale
        if is_other_axis and magnitudes.of_part(own, 1) >= size:
            return None  # Only one axis of a tensor spans it, and the author has widened that one.
    if cast := _late_widening_of(trace, part.access, monomial):
        return Note("the kernel expects such sizes, as it widens the product, too late, at {place}", cast.span)
    for access in reached(trace):
        for own, factor in _scaled_parts(access.offset or ZERO):
            is_alike = access.region == part.access.region or (scale and scale == _scale(own))
            is_alike = is_alike or _step_by_same_rows(access, own, part.access, monomial)
            if (access, own) in narrow or not is_alike or magnitudes.of_part(own, factor) > size:
                continue
            if cast := _widening_of(trace, own):
                return Note("the kernel expects such sizes, as it widens a like offset at {place}", cast.span)
    return None


def _step_by_same_rows(access: Access, product: Monomial, other: Access, other_product: Monomial) -> bool:
    """Whether two products scale one index by a stride each, and both accesses take the same lanes of that row."""
    ours, theirs = _scale(product), _scale(other_product)
    if not (len(ours) == len(theirs) == 1 and set(product) - ours == set(other_product) - theirs):
        return False
    if {atom.op for atom in ours} != {atom.op for atom in theirs}:
        return False  # A stride may span much more than a size does.
    return all(lane_leaf(0) in (own.offset or ZERO).leaves for own in (access, other)) and (
        access.shape == other.shape and not any(atom.mentions(Kind.LANE) for atom in product)
    )


def _late_widening_of(trace: Trace, access: Access, monomial: Monomial) -> Event | None:
    """The cast to 64 bits of a sum that holds this whole product of the address."""
    factor = dict((access.offset or ZERO).parts).get(monomial)
    for event, term in _integers_made_by(trace, "cast", dtypes.INT64):
        is_to_int64 = isinstance(event.result, Tensor) and event.result.dtypes == dtypes.only(dtypes.INT64)
        holds_product = is_to_int64 and (monomial, factor) in term.parts and event.guard in (TRUE, access.guard)
        if holds_product and _goes_into_an_address(trace, event):
            return event
    return None


def _goes_into_an_address(trace: Trace, cast: Event) -> bool:
    """A cast of a number that is only stored, as into a table of int64, says nothing of sizes."""
    graph, accessing = graph_of(trace), {access.span for access in trace.accesses}
    pending, seen = [cast], {cast}
    for event in pending:
        for user in graph.users(event.result) if event.result else ():
            if user.span in accessing:
                if any(event.result is pointer for pointer in graph.alternatives(user.operands[0])):
                    return True
            elif user not in seen:
                seen.add(user)
                pending.append(user)
    return False


def _is_large_only_by_unknowns(trace: Trace, monomial: Monomial) -> bool:
    """Whether it steps over a grid of fixed size, as a test's is, by numbers that merely could not be followed."""
    grid = trace.specialization.grid or ()
    fixed = {program for program, extent in zip(PROGRAM_IDS, grid, strict=False) if extent.value is not None}
    return not fixed.isdisjoint(monomial) and all(atom in fixed or atom.op is Kind.OPAQUE for atom in monomial)


def _scale(monomial: Monomial) -> set[Atom]:
    """The sizes and strides in a product. The size of a tile is none."""
    return {atom for atom in monomial if not atom.varies and not atom.mentions(Op.NEXT_POWER_OF_2)}


def _steps_by_program(monomial: Monomial) -> bool:
    return any(atom.op is Kind.PROGRAM for atom in monomial)


def _are_tables_narrow(trace: Trace, term: Term) -> bool:
    """Whether each loaded integer in the term is an int32, by its tensor's dtype or by a cast."""
    narrow = {
        event.result.term
        for event in trace.events
        if isinstance(event.result, Tensor)
        and event.result.dtypes == dtypes.only(dtypes.INT32)
        and event.result.term
        and event.result.term.mentions(Op.DATA)
    }
    narrow = {closed(trace, own) for own in narrow}
    return all(of_atom(atom) in narrow for atom in term.atoms if atom.mentions(Op.DATA))


def _widening_of(trace: Trace, monomial: Monomial) -> Event | None:
    """The cast to 64 bits of a factor of this product."""
    for event, term in _integers_made_by(trace, "cast", dtypes.INT64):
        if any(own and set(own) <= set(monomial) for own, _ in term.parts):
            return event
    return None
