"""The rule: its page, and how the findings of several launches merge."""

from collections.abc import Hashable

from tile_analysis.check.checks import Found, SlowCheck, WiderViews
from tile_analysis.check.kernels import KernelReport
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.rules.offset_overflow import OFFSET_OVERFLOW, cast_to_int64
from tile_analysis.rules.offset_overflow.search import may_overflow, overflows
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.verify.inquiry import Inquiry
from tile_analysis.verify.refutation import holds_at
from tile_analysis.verify.solver import Solver
from tile_analysis.verify.verdicts import Judgement, Outcome, Question, Verdict

PAGE = Page(
    summary="An offset does not fit in 32 bits",
    severity="warning where the code makes or expects such sizes; else a hint, at most three per kernel",
    explanation=(
        "Program ids, `arange` and integer arguments below 2^31 have 32 bits, and so have their products, which wrap "
        "around silently. A size is visible if the code fixes it or asserts how large it may be. Converting the "
        "finished offset is too late. A pointer has 64 bits, so `ptrs += BLOCK` is safe. There is no hint if the "
        "wrapper's asserts keep the offset small. The hint names the products that span a whole tensor, which wrap "
        "first; a loaded index counts unless its tensor is known to hold int64. A kernel that converts one offset to "
        "int64 expects large tensors, so a like product in 32 bits is a warning, and so is one that is converted "
        "only when it is finished. An index that a flag converts, as `if USE_INT64:` does, is not reported."
    ),
    wrong="""
        @triton.jit
        def k(x_ptr, stride):
            tl.store(x_ptr + tl.program_id(0) * stride, 0)


        x = torch.empty(50_000, 50_000)
        k[(50_000,)](x, x.stride(0))
    """,
    right="""
        @triton.jit
        def k(x_ptr, stride):
            tl.store(x_ptr + tl.program_id(0).to(tl.int64) * stride, 0)


        x = torch.empty(50_000, 50_000)
        k[(50_000,)](x, x.stride(0))
    """,
)


def _judge(inquiry: Inquiry, solver: Solver, why_no_proof: Note | None) -> Judgement:
    """The trace's findings. A warning among them decides the verdict on bounds too."""
    findings = list(overflows(inquiry, solver))
    if findings and _is_witnessed(findings[0]):
        reason = Note("an offset that wraps around, at {place}", findings[0].span)
        return Judgement(findings, Verdict(Outcome.FOUND, reason))
    return Judgement(findings)


def _is_warning(finding: Finding) -> bool:
    return finding.severity is Severity.WARNING


def _is_witnessed(finding: Finding) -> bool:
    """Whether it has sizes at which it happens. Any other finding is one that a launch makes for itself."""
    return _is_warning(finding) and not finding.needs


def _merge(kernel: KernelReport, found: Found) -> list[Finding]:
    """Every warning that has a witness. If there is none, the gravest of the others for each cause."""
    witnessed = [scenario.explained(finding) for finding, scenario in found if _is_witnessed(finding)]
    others = [scenario.explained(finding) if _is_warning(finding) else finding for finding, scenario in found]
    by_cause: dict[Hashable, Finding] = {}
    for finding in sorted(others, key=lambda finding: finding.severity.rank):
        by_cause.setdefault(finding.cause, finding)
    return witnessed or list(by_cause.values())


def _rules_out(inquiry: Inquiry, finding: Finding, solver: Solver) -> bool:
    """Whether a launch never makes the access, or is proved to keep all its offsets in 32 bits."""
    return holds_at(inquiry, finding, lambda accesses, partners: not may_overflow(inquiry))


RULE = Rule(
    code=OFFSET_OVERFLOW,
    page=PAGE,
    slow=SlowCheck(
        search=_judge,
        question=Question.BOUNDS,
        merge=_merge,
        # A launch gives its own hint wherever it has no proof.
        wider_views=WiderViews(rules_out=_rules_out, may_stand=_is_witnessed),
    ),
    fixes=(cast_to_int64.actions,),
)
