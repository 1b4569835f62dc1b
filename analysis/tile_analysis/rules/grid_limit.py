"""`grid-limit`: an axis of the grid may have more programs than CUDA allows."""

from collections.abc import Iterator

from tile_analysis.check.contracts import Speller
from tile_analysis.check.judged_scenarios import launched_scenarios
from tile_analysis.check.kernels import KernelReport
from tile_analysis.check.written_launches import written_launch
from tile_analysis.fixes import ensure_needs, move_grid_axis
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.launch.records import Role
from tile_analysis.model.findings import Cure, Finding, Note, Remedy, Severity
from tile_analysis.model.needs import Status
from tile_analysis.model.values import Const
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.text.spans import Span
from tile_analysis.verify.contracts.tiling import MOST_PROGRAMS, grid_needs

GRID_LIMIT = "grid-limit"
PAGE = Page(
    summary="An axis of the grid may have more programs than CUDA allows",
    severity="error if a launch has too many; hint if the axis grows with the input",
    explanation=(
        "Axis 0 takes 2^31 - 1 programs, but axes 1 and 2 only 65,535 each, and the launch then fails with "
        "`invalid argument`. The hint is for an axis that counts rows, tokens, or all the heads of a batch, "
        "and for one whose id is held against a loaded length."
    ),
    wrong="""
        @triton.jit
        def k(x_ptr):
            tl.store(x_ptr + tl.program_id(1) * 2 + tl.program_id(0), 0)


        k[(2, 70_000)](torch.empty(70_000, 2))
    """,
    right="""
        @triton.jit
        def k(x_ptr):
            tl.store(x_ptr + tl.program_id(0) * 2 + tl.program_id(1), 0)


        k[(70_000, 2)](torch.empty(70_000, 2))
    """,
)


def _findings(kernel: KernelReport) -> Iterator[Finding]:
    for scenario in launched_scenarios(kernel):
        launch = scenario.launch
        assert launch is not None and launch.site is not None
        for axis, need in grid_needs(scenario.trace):
            is_broken = need.status is Status.BROKEN and not scenario.may_be_pruned
            if not (is_broken or (need.status is Status.UNCHECKED and scenario.role is Role.MAIN)):
                continue
            written = written_launch(launch)
            count = Speller(scenario).number(need.terms[0])
            has = f"has `{count}` programs" if count else "grows with the input"
            reads = _where_read(scenario.trace, axis)
            finding = Finding(
                GRID_LIMIT,
                Severity.ERROR if is_broken else Severity.HINT,
                written.chunk.span(written.call.func) if written else launch.site,
                f"axis {axis} of the grid {has}, and CUDA allows at most {MOST_PROGRAMS:,} there",
                help="put the largest count on axis 0, which takes 2^31 - 1",
                notes=tuple(Note("the kernel reads that id at {place}", span, is_kernel=True) for span in reads),
                remedy=Remedy(Cure.MOVE_AXIS, str(axis)),
                needs=(need,),
            )
            yield scenario.explained(finding) if is_broken and launch.callers else finding


def _where_read(trace: Trace, axis: int) -> list[Span]:
    events = (event for event in trace.events if event.op == "program_id" and event.operands)
    reads = [event for event in events if isinstance(first := event.operands[0], Const) and first.value == axis]
    return [event.calls[0] if event.calls else event.span for event in reads[:1]]


RULE = Rule(code=GRID_LIMIT, page=PAGE, in_launches=_findings, fixes=(move_grid_axis.actions, ensure_needs.add_asserts))
