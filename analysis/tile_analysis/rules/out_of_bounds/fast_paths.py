"""An access that goes without its twin's mask under a test such as `EVEN_K`, where that test is too weak."""

from collections.abc import Iterator

from tile_analysis.model.accesses import Access
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.rules.out_of_bounds import OUT_OF_BOUNDS
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import PROGRAM_IDS, owner
from tile_analysis.symbolic.operations import REMAINDERS, Kind, Op
from tile_analysis.symbolic.terms import TRUE, Atom, Term
from tile_analysis.verify.aliasing import reached
from tile_analysis.verify.counterexample.sketches import Sketch
from tile_analysis.verify.edges import Edge, edges_in, on_last_axis
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.solver import Solver
from tile_analysis.verify.variables import shared_leaves


def unsafe_fast_paths(inquiry: Inquiry, access: Access, solver: Solver) -> Iterator[Finding]:
    """A finding if the launch picks this access at sizes for which its twin's mask would turn a lane off.

    The twin tells the extent, so this needs nothing of the tensor, nor of the rest of the address.
    """
    if access.guard == TRUE or access.offset is None:
        return
    for twin in reached(inquiry.trace):
        if (twin.region, twin.offset, twin.shape) != (access.region, access.offset, access.shape):
            continue
        if inquiry.facts.assume(access.guard).decide(twin.guard) is not False:
            continue
        tests = [test for test in algebra.operands(access.guard) if test not in algebra.operands(twin.guard)]
        for lane, edge in edges_in(twin.mask, twin.shape):
            if lane in access.mask.leaves or not _is_chosen_by_sizes(inquiry, tests, edge):
                continue
            if _is_driven_by_unknowns(inquiry, access, edge):
                continue
            sketch = Sketch(inquiry, access, access.shape)
            is_at_edge = algebra.equal(on_last_axis(edge.position, lane), edge.size)
            if sketch.find([access.mask, is_at_edge], solver, sizes=[edge.size]):
                yield _finding(access, twin, sketch.given(edge.size), cause=edge.size)
                return


def _is_chosen_by_sizes(inquiry: Inquiry, tests: list[Term], edge: Edge) -> bool:
    """Whether the tests are on remainders of the extent, or of its tensor's other sizes, and on nothing unknown."""
    size = inquiry.facts.simplify(edge.size)
    if size.mentions(Op.DATA | Kind.OPAQUE) or not size.leaves:
        return False
    tests = [inquiry.facts.simplify(test) for test in tests]
    tested = shared_leaves(*tests) - inquiry.facts.simplify(edge.tile).leaves
    has_remainder = any(test.mentions(REMAINDERS) for test in tests)
    return has_remainder and all(leaf in size.leaves or _is_of_same_tensor(leaf, size) for leaf in tested)


def _is_driven_by_unknowns(inquiry: Inquiry, access: Access, edge: Edge) -> bool:
    """Whether numbers that may well be tied to the extent, such as a count of splits, say how far the index goes."""
    extents = zip(PROGRAM_IDS, inquiry.trace.specialization.grid or (), strict=False)
    drivers = [edge.position, *(loop.running for loop in access.loops if loop.passes in edge.position.leaves)]
    drivers += [extent for program, extent in extents if program in edge.position.leaves]
    drivers = [inquiry.facts.simplify(term) for term in drivers]
    tiles = [size.term for other in inquiry.trace.accesses for size in other.shape or ()]
    others = shared_leaves(*drivers) - shared_leaves(*tiles, edge.size)
    return any(term.mentions(Op.DATA) for term in drivers) or any(leaf.op is Kind.OPAQUE for leaf in others)


def _is_of_same_tensor(leaf: Atom, size: Term) -> bool:
    return leaf.op is Kind.SIZE and any(own.op is Kind.SIZE and owner(own) == owner(leaf) for own in size.leaves)


def _finding(access: Access, twin: Access, given: str, cause: Term) -> Finding:
    return Finding(
        OUT_OF_BOUNDS,
        Severity.WARNING,
        access.span,
        f"{given}the launch picks this path with no mask, and it {access.effect.verb} {access.region} past its edge",
        help="take this path only if the tile divides the size, and keep the grid and the loop inside that size",
        notes=(Note("the other path masks that lane off at {place}", twin.span),),
        calls=access.calls,
        cause=cause,
    )
