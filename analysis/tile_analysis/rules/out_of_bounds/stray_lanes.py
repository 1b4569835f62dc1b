"""Whether each active lane is inside the tensor that the launch passes."""

from collections.abc import Hashable
from dataclasses import replace

from tile_analysis.kernel.event_graph import graph_of
from tile_analysis.kernel.events import EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.model.specializations import Layout
from tile_analysis.model.storages import Maker
from tile_analysis.rules.out_of_bounds import OUT_OF_BOUNDS
from tile_analysis.rules.out_of_bounds.fast_paths import unsafe_fast_paths
from tile_analysis.rules.out_of_bounds.missing_mask import sizes_masked_elsewhere, unmasked_beside_masked
from tile_analysis.rules.out_of_bounds.needless_masks import lacks_no_mask
from tile_analysis.rules.out_of_bounds.padded_entries import padded_entries
from tile_analysis.rules.out_of_bounds.shifted_rows import before_first_row, beyond_last_row
from tile_analysis.rules.out_of_bounds.untested_entries import untested_entries
from tile_analysis.rules.out_of_bounds.wrong_axis import with_wrong_axis_named
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.terms import ONE, TRUE, ZERO, Term, constant
from tile_analysis.text.spans import Span, covers
from tile_analysis.verify.aliasing import layout_of, layouts_of, reached
from tile_analysis.verify.contracts.sizes import fits_under_contract
from tile_analysis.verify.counterexample.choosable_sizes import CHOOSABLE
from tile_analysis.verify.counterexample.exact_accesses import ExactAccess, ExactTrace
from tile_analysis.verify.counterexample.witnesses import HUGE, Search, Witness
from tile_analysis.verify.edges import lanes_of
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.prove.in_bounds import stays_inside
from tile_analysis.verify.proved import proved
from tile_analysis.verify.solver import Solver
from tile_analysis.verify.unproved import why_unproved
from tile_analysis.verify.variables import conditions_on, private_leaves, shared_leaves
from tile_analysis.verify.verdicts import Judgement, Outcome, Verdict

STRAY_LANE = "a lane outside its tensor"
_ROUND_SIZE = 1 << 16


def judge_bounds(inquiry: Inquiry, solver: Solver, why_no_proof: Note | None) -> Judgement:
    """Prove each access inside its tensor, or find sizes at which a lane is outside."""
    if inquiry.trace.specialization.grid is None:
        reason: Note | None = why_no_proof or Note("no launch with a known grid is in sight")
        shifted = (*before_first_row(inquiry, solver), *beyond_last_row(inquiry, solver))
        found = (*shifted, *unmasked_beside_masked(inquiry, solver))
        by_place = {(finding.span, finding.calls): finding for finding in found}
        findings = list(by_place.values())
    else:
        findings, reason = _under_launch(inquiry, solver, why_no_proof)
        placed = {(finding.span, finding.calls) for finding in findings}
        for access in reached(inquiry.trace) if findings or reason else ():
            if (access.span, access.calls) not in placed:
                findings += unsafe_fast_paths(inquiry, access, solver)
    findings = [with_wrong_axis_named(inquiry.trace, finding) for finding in findings]
    findings += untested_entries(inquiry.trace)
    findings += padded_entries(inquiry, solver)
    if findings:
        return Judgement(findings, Verdict(Outcome.FOUND, Note(f"{STRAY_LANE}, at {{place}}", findings[0].span)))
    return Judgement(verdict=Verdict(Outcome.UNKNOWN, reason) if reason else proved(inquiry))


def _under_launch(inquiry: Inquiry, solver: Solver, why_no_proof: Note | None) -> tuple[list[Finding], Note | None]:
    """At most one finding for each place, and the first reason why there can be no proof."""
    findings: dict[tuple[Span, tuple[Span, ...]], Finding] = {}
    for access in reached(inquiry.trace):
        if (access.span, access.calls) in findings:
            continue
        may_be_proved = not (why_no_proof or findings)
        # Once there can be no proof, an access that can have no witness is not worth a look.
        if not (may_be_proved or _searchable_layout(inquiry, access)) or is_inside(inquiry, access, solver=None):
            continue
        layout = _searchable_layout(inquiry, access)
        if layout and (finding := _stray_lane(inquiry, access, layout, solver)):
            findings[access.span, access.calls] = finding
        elif may_be_proved and not (is_inside(inquiry, access, solver) or _is_inside_under_contract(inquiry, access)):
            why_no_proof = _reason(inquiry, access, solver, is_searchable=layout is not None)
    return list(findings.values()), why_no_proof


def is_inside(inquiry: Inquiry, access: Access, solver: Solver | None) -> bool:
    """Whether the access is proved to be inside each tensor that the launch may pass. With no solver, by algebra."""
    layouts = dict.fromkeys(layouts_of(inquiry.trace, access.region))
    if not layouts or access.offset is None or access.shape is None:
        return False
    return all(stays_inside(inquiry.scene, access, layout, solver) for layout in layouts)


def _is_inside_under_contract(inquiry: Inquiry, access: Access) -> bool:
    """Whether sizes that a caller can keep to make it so. No size makes up for a mask that the index has elsewhere."""
    layouts = dict.fromkeys(layouts_of(inquiry.trace, access.region))
    if not layouts or access.offset is None or access.shape is None or not lacks_no_mask(inquiry, access):
        return False
    return all(fits_under_contract(inquiry.scene, access, layout) for layout in layouts)


def _reason(inquiry: Inquiry, access: Access, solver: Solver, is_searchable: bool) -> Note:
    """Why the access has neither a proof nor a witness."""
    if access.region is not None and not layouts_of(inquiry.trace, access.region):
        return Note(f"the size of `{access.region}` is not known, at {{place}}", access.span)
    unrelated = f"nothing that can be proved ties the indices to the size of `{access.region}`"
    return why_unproved(inquiry, (access,), solver, "neither a proof nor a witness" if is_searchable else unrelated)


def _searchable_layout(inquiry: Inquiry, access: Access) -> Layout | None:
    """The tensor's layout, or else its likely one, if a witness against it would be fair."""
    layout = layout_of(inquiry.trace, access.region)
    exact_access = inquiry.exact_trace.of(access) if layout else None
    if layout is None or exact_access is None or exact_access.guessed:
        return None
    for candidate in (layout, layout.likely):
        if candidate and _may_choose_sizes(inquiry.exact_trace, exact_access, candidate):
            return candidate
    return None


def _may_choose_sizes(exact_trace: ExactTrace, access: ExactAccess, layout: Layout) -> bool:
    """Whether a witness may choose the tensor's sizes freely.

    Wrappers seldom assert that two arguments match, or that one is long enough for a fixed index: that is up to
    callers. So each size of a tensor that is passed in must be followed by the grid, a loop, a tile or a mask on this
    very index. A tensor that the wrapper allocates has the sizes that its author chose.
    """
    length = access.prepared(layout.length)
    if not exact_trace.is_exact(length) or any(
        not leaf.op & CHOOSABLE for leaf in shared_leaves(length, *access.running)
    ):
        return False
    bounding = shared_leaves(*conditions_on(access.offset, access.running))
    chosen = bounding | shared_leaves(length, access.offset)
    if chosen and layout.storage.maker is Maker.CONSTRUCTOR:
        return False  # Callers pass inputs that suit a module's weights.
    if chosen == bounding == length.leaves:
        return not exact_trace.sizes.may_be_restricted([length])
    if not (layout.is_allocated or length.leaves <= bounding):
        bounding |= shared_leaves(*map(access.prepared, sizes_masked_elsewhere(exact_trace.trace, access.original)))
    is_followed = layout.is_allocated or length.leaves <= bounding
    return (
        is_followed
        and bool(private_leaves(access.offset))
        and exact_trace.sizes.are_independent(chosen, layout.parameter)
    )


def _stray_lane(inquiry: Inquiry, original: Access, layout: Layout, solver: Solver) -> Finding | None:
    """A finding, if there is a witness of an active lane outside a tensor of this layout."""
    access = inquiry.exact_trace.of(original)
    assert access is not None
    length = access.prepared(layout.length)
    outside = algebra.disjunction(algebra.less(access.offset, ZERO), algebra.at_most(length, access.offset))
    not_empty = [algebra.less(ZERO, access.prepared(size)) for size in layout.sizes or ()]
    witness = Search(access, [*access.running, outside, *not_empty]).witness(solver)
    if witness is None:
        return None
    is_rank_guessed = layout != layout_of(inquiry.trace, original.region)
    if is_rank_guessed and _may_be_far_outside(access, length, solver):
        return None
    lacked = sizes_masked_elsewhere(inquiry.trace, original)
    finding = _finding(access, length, witness, cause=lacked[0] if lacked else _unmasked_tiles(original))
    return replace(finding, notes=_where_mask_is_made(inquiry.trace, original))


def _where_mask_is_made(trace: Trace, access: Access) -> tuple[Note, ...]:
    """A note on the expression that gives the mask, if that is not in the access's own call."""
    for event in trace.events:
        if event.kind is EventKind.OP and (event.span, event.calls) == (access.span, access.calls):
            makers = graph_of(trace).makers(event.argument("mask"))
            elsewhere = [maker.span for maker in makers if not covers(access.span, maker.span)]
            return tuple(Note("its mask is made at {place}", span) for span in elsewhere[:1])
    return ()


def _unmasked_tiles(access: Access) -> Hashable:
    """What strays have in common if one ragged tile causes them: the tile's sizes on the axes that have no mask."""
    return frozenset(tile for lane, tile in lanes_of(access.shape) if lane not in access.mask.leaves) or None


def _may_be_far_outside(access: ExactAccess, length: Term, solver: Solver) -> bool:
    """Whether a lane may be a quarter beyond the end even at round sizes. Then our guess of the rank is at fault."""
    round_sizes = dict.fromkeys(length.leaves, constant(_ROUND_SIZE))
    conditions = (*access.running, algebra.at_most(length * 5, access.offset * 4))
    search = Search(replace(access, assumed=()), [algebra.substitute(term, round_sizes) for term in conditions])
    return search.witness(solver, HUGE, shrink=False) is not None or not search.is_ruled_out


def _finding(exact_access: ExactAccess, length: Term, witness: Witness, cause: Hashable) -> Finding:
    access, count = exact_access.original, witness.value(length)
    message = (
        f"{witness.given}program {witness.program()} {'reads' if access.effect is Effect.READ else 'writes'} "
        f"{witness.cell(exact_access)}, but the tensor spans {count} element{'' if count == ONE else 's'}"
    )
    remedy = "list the axis in `boundary_check`" if access.axes else "mask the lanes that are outside"
    advice = f"{remedy}, or assert in the wrapper the sizes that the kernel needs"
    if not access.axes and (access.mask != TRUE or not access.shape):
        advice = "check the mask's bound, the grid and the tensor's size against each other"
    return Finding(
        OUT_OF_BOUNDS,
        Severity.WARNING,
        access.span,
        message,
        help=advice,
        calls=access.calls,
        witness=witness.choices,
        cause=cause,
    )
