"""The rule: its page, and when a launch rules out what the kernel alone shows."""

from tile_analysis.check.checks import Disproof, SlowCheck, WiderViews
from tile_analysis.fixes import move_mask
from tile_analysis.model.accesses import Access
from tile_analysis.model.findings import Finding
from tile_analysis.rules.out_of_bounds import OUT_OF_BOUNDS, add_boundary_check, add_mask
from tile_analysis.rules.out_of_bounds.caller_entries import entries_out_of_range
from tile_analysis.rules.out_of_bounds.missing_mask import bounds_lacked
from tile_analysis.rules.out_of_bounds.padded_tensors import is_padded_to_fit
from tile_analysis.rules.out_of_bounds.stray_lanes import STRAY_LANE, is_inside, judge_bounds
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.symbolic import algebra
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.refutation import holds_at, never
from tile_analysis.verify.solver import Solver
from tile_analysis.verify.verdicts import Question

PAGE = Page(
    summary="An active lane is outside its tensor",
    severity="warning",
    explanation=(
        "Under a launch, this is decided for all sizes that the wrapper allows, and the message gives sizes at which "
        "it happens. An `assert` in the wrapper rules sizes out. With no launch in sight, an access is reported if it "
        "lacks the mask that another access puts on the same index, if its mask holds only the lane against the size "
        "of the whole axis, or if it looks back or ahead with no mask for that. So is the use of a loaded index that "
        "the kernel elsewhere tests for a negative value. Under a launch, so is a path with no mask that is picked "
        "where its twin would mask a lane, an address from masked-off indices that are negative or have no value, and "
        "an index tensor that a caller fills with entries out of range. Where the cause is a mask along the wrong "
        "axis of a square tile, the message says so, and a quick fix moves it."
    ),
    wrong="""
        @triton.jit
        def k(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out_ptr + at, tl.load(x_ptr + at), mask=at < n)


        def run(x, out):
            k[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), BLOCK=64)
    """,
    right="""
        @triton.jit
        def k(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out_ptr + at, tl.load(x_ptr + at, mask=at < n), mask=at < n)


        def run(x, out):
            k[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), BLOCK=64)
    """,
)


def _rules_out(inquiry: Inquiry, finding: Finding, solver: Solver) -> bool:
    """Whether a launch's trace proves that the access has no lane outside."""

    def is_safe(accesses: list[Access], neighbours: list[Access]) -> bool:
        return all(_cannot_stray(inquiry, access, neighbours, solver) for access in accesses)

    return holds_at(inquiry, finding, is_safe)


def _cannot_stray(inquiry: Inquiry, access: Access, neighbours: list[Access], solver: Solver) -> bool:
    """Whether it stays inside its tensor, or else under the bound that its neighbours' masks put on the same index."""
    if is_inside(inquiry, access, solver=None):
        return True
    if neighbours:
        beyond = map(algebra.negation, bounds_lacked(inquiry.trace, access, neighbours))
        if all(never(inquiry.scene, access, condition, solver) for condition in beyond):
            return True
    return is_inside(inquiry, access, solver) or (bool(neighbours) and is_padded_to_fit(inquiry, access, solver))


RULE = Rule(
    code=OUT_OF_BOUNDS,
    page=PAGE,
    in_launches=entries_out_of_range,
    slow=SlowCheck(
        search=judge_bounds,
        question=Question.BOUNDS,
        proves=True,
        wider_views=WiderViews(rules_out=_rules_out, hangs_on_sizes=True),
    ),
    disproves=Disproof(Question.BOUNDS, STRAY_LANE),
    fixes=(move_mask.actions, add_mask.actions, add_boundary_check.actions),
)
