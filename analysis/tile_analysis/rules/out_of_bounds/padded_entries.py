"""A tile of indices that is loaded under a mask, and then used in an address with no mask along that axis."""

from collections.abc import Iterator

from tile_analysis.model.accesses import Access, Effect
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.model.marks import marks_of
from tile_analysis.model.sources import Trait
from tile_analysis.rules.out_of_bounds import OUT_OF_BOUNDS
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import Load
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import ZERO
from tile_analysis.verify.aliasing import reached
from tile_analysis.verify.counterexample.sketches import Sketch
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.prove.polynomials import coefficient
from tile_analysis.verify.solver import Solver


def padded_entries(inquiry: Inquiry, solver: Solver) -> Iterator[Finding]:
    """A finding for each access that takes its row from a masked-off lane which is negative or has no value."""
    accesses = reached(inquiry.trace)
    for access in accesses:
        if access.offset is None or not access.offset.mentions(Op.DATA):
            continue
        for entry in dict.fromkeys(access.offset.atoms):
            if not isinstance(entry, Load) or not _is_unmasked_along(access, entry):
                continue
            tables = (other for other in accesses if other.region == entry.region and other.effect is Effect.READ)
            table = next((other for other in tables if other.source in access.addressing), None)
            held = table and _what_lanes_hold(access, table, entry)
            if table and held and _may_be_masked_off(inquiry, access, entry, solver):
                yield Finding(
                    OUT_OF_BOUNDS,
                    Severity.WARNING,
                    access.span,
                    f"masked-off lanes of `{entry.region}` {held}, and this {access.effect.verb} {access.region} there",
                    help="give this access the mask of the indices too",
                    notes=(Note("the indices are loaded at {place}", table.span),),
                    calls=access.calls,
                    cause=table.span,
                )
                break


def _is_unmasked_along(access: Access, entry: Load) -> bool:
    lanes = {leaf for leaf in entry.mask.leaves if leaf.op is Kind.LANE}
    return bool(lanes) and lanes.isdisjoint(access.mask.leaves | access.full_path.leaves)


def _what_lanes_hold(access: Access, table: Access, entry: Load) -> str | None:
    """Words for it, if that is no index of any tensor."""
    assert access.offset is not None
    if any(mark.origin == table.source for mark in marks_of(access.addressing, Trait.UNDEFINED)):
        return "have no value"
    stride = coefficient(access.offset, entry)
    is_whole_index = all(
        coefficient(access.offset, atom) != stride for atom in access.offset.atoms if atom is not entry
    )
    if entry.padding is not None and entry.padding < 0 and is_whole_index and not access.offset.offset:
        return f"hold {entry.padding}"
    return None


def _may_be_masked_off(inquiry: Inquiry, access: Access, entry: Load, solver: Solver) -> bool:
    """Whether a tile can have lanes on both sides of the mask, for sizes that the code in sight leaves open."""
    if inquiry.facts.simplify(entry.mask).mentions(Kind.OPAQUE) and not entry.mask.mentions(Op.DATA):
        return False
    at_first_lane = algebra.substitute(entry.mask, {leaf: ZERO for leaf in entry.mask.leaves if leaf.op is Kind.LANE})
    return Sketch(inquiry, access, access.shape).find([at_first_lane, algebra.negation(entry.mask)], solver)
