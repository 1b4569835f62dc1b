"""`unwritten-output`: cells of `torch.empty` are used though nothing wrote them."""

from collections.abc import Iterator

from tile_analysis.check.judged_scenarios import launched_scenarios
from tile_analysis.check.kernels import KernelReport, Scenario
from tile_analysis.check.written_launches import WrittenLaunch, written_launch
from tile_analysis.kernel.events import Event, EventKind
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.model.accesses import Effect
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.model.specializations import Layout
from tile_analysis.model.values import Tensor
from tile_analysis.rules.allocations import is_left_to_launch, where_allocated
from tile_analysis.rules.dead_assignments import names_in_use
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import PROGRAM_IDS, Load
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import QUOTIENTS, Kind, Op
from tile_analysis.symbolic.terms import TRUE, ZERO, Atom, Term
from tile_analysis.verify.aliasing import layout_of, may_share, reached
from tile_analysis.verify.contracts.examples import RAGGED_SIZES, example, given
from tile_analysis.verify.contracts.tiling import Coverage, uncovered
from tile_analysis.verify.edges import address_edges
from tile_analysis.verify.prove.polynomials import coefficient
from tile_analysis.verify.variables import private_leaves, shared_leaves

UNWRITTEN_OUTPUT = "unwritten-output"
PAGE = Page(
    summary="Cells of `torch.empty` are used though nothing wrote them",
    severity="warning; hint if it hangs on a loaded value",
    explanation=(
        "The store's mask shows how far an index is meant to go, and the grid and the tile stop short of that; or the "
        "kernel never touches the output at all; or a program returns early for some entry of a table, or for "
        "want of work where it has a row of its own. "
        "It is reported if the wrapper goes on to use the tensor, and no "
        "later launch or statement may fill in the rest."
    ),
    wrong="""
        @triton.jit
        def k(out_ptr, n, BLOCK: tl.constexpr):
            at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out_ptr + at, 1, mask=at < n)


        def ones(n: int):
            out = torch.empty(n)
            k[(n // 64,)](out, n, BLOCK=64)
            return out
    """,
    right="""
        @triton.jit
        def k(out_ptr, n, BLOCK: tl.constexpr):
            at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out_ptr + at, 1, mask=at < n)


        def ones(n: int):
            out = torch.empty(n)
            k[(triton.cdiv(n, 64),)](out, n, BLOCK=64)
            return out
    """,
)
_BEYOND_CAPS = (100_000, 10_000_000, 100_000_000)


def unwritten_tensors(scenario: Scenario) -> Iterator[Layout]:
    """The tensors that hold nothing yet when the kernel starts, if all that it does to them is in sight."""
    trace, launch = scenario.trace, scenario.launch
    if launch is None or trace.unseen or any(access.region is None for access in trace.accesses):
        return
    layouts = trace.specialization.layouts
    for layout in layouts:
        contents = launch.history_of(layout.storage).contents
        if contents is None or not contents.is_unwritten or layout.elements == ZERO:
            continue
        others = (other.parameter for other in layouts if other.parameter != layout.parameter)
        if layout_of(trace, layout.parameter) and not any(
            may_share(trace, layout.parameter, other) for other in others
        ):
            yield layout


def _findings(kernel: KernelReport) -> Iterator[Finding]:
    for scenario in launched_scenarios(kernel):
        written = written_launch(scenario.launch)
        if written is None or scenario.may_be_pruned:
            continue
        for layout in unwritten_tensors(scenario):
            finding = _never_touched(kernel, written, layout) or _short(scenario.trace, written, layout)
            finding = finding or _skipped(scenario.trace, written, layout)
            finding = finding or _left_by_idle_program(scenario.trace, written, layout)
            if finding and is_left_to_launch(written, layout.parameter):
                yield scenario.explained(finding)


def _never_touched(kernel: KernelReport, written: WrittenLaunch, layout: Layout) -> Finding | None:
    definition, name = kernel.definition, layout.parameter
    parameter = next((node for node in definition.node.args.args if node.arg == name), None)
    if parameter is None or name in names_in_use(definition):
        return None
    message = f"`{name}` comes from torch.empty and is used after the launch, but the kernel never stores to it"
    return Finding(
        UNWRITTEN_OUTPUT,
        Severity.WARNING,
        definition.chunk.span(parameter),
        message,
        notes=where_allocated(written, layout.parameter),
    )


def _short(trace: Trace, written: WrittenLaunch, layout: Layout) -> Finding | None:
    """The finding for an index that all the stores to a tensor share, and that stops short of its mask."""
    stores = [
        access for access in reached(trace) if access.region == layout.parameter and access.effect is not Effect.READ
    ]
    for coverage in uncovered(trace):
        is_shared = all(any(edge == coverage.edge for edge, _ in address_edges(store)) for store in stores)
        if coverage.access not in stores or not is_shared or not _expects_more(trace, coverage):
            continue
        size, reach = coverage.need.terms
        falls_short = algebra.conjunction(algebra.less(reach, size), algebra.less(ZERO, reach))
        values = example(falls_short, trace.conditions, (*RAGGED_SIZES, *_BEYOND_CAPS))
        if values is None:
            continue
        last, count = algebra.substitute(reach - 1, values), algebra.substitute(size, values)
        return Finding(
            UNWRITTEN_OUTPUT,
            Severity.WARNING,
            coverage.access.span,
            f"{given(values)}this index stops at {last} of {count}, so `{layout.parameter}` is partly unwritten",
            help="round the grid up with triton.cdiv, and step the index by the program id or by a loop",
            notes=where_allocated(written, layout.parameter),
            calls=coverage.access.calls,
            cause=coverage.edge.size,
        )
    return None


def _skipped(trace: Trace, written: WrittenLaunch, layout: Layout) -> Finding | None:
    """The hint for a tensor in which each program has a place of its own, and stores there only for some entries."""
    stores = [
        access for access in reached(trace) if access.region == layout.parameter and access.effect is not Effect.READ
    ]
    if not stores or any(store.offset is None or store.offset.mentions(Op.DATA) for store in stores):
        return None
    for test in filter(_is_on_entry_alone, algebra.operands(stores[0].path)):
        if all(test in algebra.operands(store.path) for store in stores):
            return Finding(
                UNWRITTEN_OUTPUT,
                Severity.HINT,
                stores[0].span,
                f"a program skips this store for some loaded values, so `{layout.parameter}` may be partly unwritten",
                help="allocate it with torch.zeros, or store a value on the other path too",
                notes=where_allocated(written, layout.parameter),
                calls=stores[0].calls,
                cause=test,
            )
    return None


def _left_by_idle_program(trace: Trace, written: WrittenLaunch, layout: Layout) -> Finding | None:
    """The finding for a tensor with a row for each program, as of partial sums, where some programs return early."""
    stores = [
        access for access in reached(trace) if access.region == layout.parameter and access.effect is not Effect.READ
    ]
    grid = trace.specialization.grid
    if not stores or grid is None or not layout.sizes or not layout.strides or layout.sizes[0] not in grid:
        return None
    rows, program = layout.sizes[0], PROGRAM_IDS[grid.index(layout.sizes[0])]
    simplify = Facts.of(trace.conditions).simplify
    steps = {store.offset and simplify(coefficient(store.offset, program)) for store in stores}
    if steps != {simplify(layout.strides[0])}:
        return None
    for test in algebra.operands(stores[0].path):
        if all(test in algebra.operands(store.path) for store in stores) and _fails_in_last(trace, test, program, rows):
            branches = (event for event in trace.events if event.kind is EventKind.TEST and _decides(event, test))
            notes = [Note("it is skipped by the test at {place}", branch.span) for branch in branches][:1]
            return Finding(
                UNWRITTEN_OUTPUT,
                Severity.WARNING,
                stores[0].span,
                f"a program that has no work skips this store, so its row of `{layout.parameter}` is unwritten",
                help="allocate it with torch.zeros, or let such a program store zeros",
                notes=(*notes, *where_allocated(written, layout.parameter)),
                calls=stores[0].calls,
                cause=test,
            )
    return None


def _decides(branch: Event, test: Term) -> bool:
    tested = branch.operands[0]
    return isinstance(tested, Tensor) and tested.term in (test, algebra.negation(test))


def _fails_in_last(trace: Trace, test: Term, program: Atom, programs: Term) -> bool:
    """Whether the last program fails a test on its id alone, at sizes that the count of programs does not follow."""
    sizes = shared_leaves(test) - programs.leaves
    if private_leaves(test) != {program} or test.mentions(Op.DATA | Kind.OPAQUE):
        return False
    if any(leaf.op is Kind.INPUT for leaf in sizes):
        return False  # Callers may well tie it to the count.
    is_idle = algebra.negation(algebra.substitute(test, {program: programs - 1}))
    goal = algebra.conjunction(is_idle, algebra.less(ZERO, programs))
    return example(goal, [condition for condition in trace.conditions if condition.leaves <= goal.leaves]) is not None


def _is_on_entry_alone(test: Term) -> bool:
    """Whether it holds one loaded integer against a fixed value. A bound on an index only skips what is outside."""
    while test.atom is not None and test.atom.is_condition and len(test.atom.args) == 1:
        test = test.atom.args[0]
    varying = [atom for atom in test.atoms if atom.varies]
    return len(varying) == 1 and isinstance(varying[0], Load) and varying[0].mentions(Kind.PROGRAM)


def _expects_more(trace: Trace, coverage: Coverage) -> bool:
    """Whether the code means to cover any size: the grid counts its tiles, a tile is capped, or all are numbers."""
    size, reach = coverage.need.terms
    if coverage.access.guard != TRUE or not reach.leaves <= size.leaves:
        return False
    if coverage.is_one_tile and reach.mentions(Op.MIN) and reach.mentions(Op.NEXT_POWER_OF_2):
        return True
    counted = (atom.args[0] for extent in trace.specialization.grid or () for atom in extent.walk(QUOTIENTS))
    return size.value is not None or any(size.leaves <= dividend.leaves for dividend in counted)


RULE = Rule(code=UNWRITTEN_OUTPUT, page=PAGE, in_launches=_findings)
