"""The rule: its page, and which of a launch's needs are worth a hint."""

import ast
from collections.abc import Iterator, Sequence

from tile_analysis.check.checks import one_for_each_message
from tile_analysis.check.contracts import Speller
from tile_analysis.check.judged_scenarios import first_configs, launched_scenarios
from tile_analysis.check.kernels import KernelReport, Scenario
from tile_analysis.check.written_launches import WrittenLaunch, written_launch
from tile_analysis.fixes import ensure_needs, pass_stride
from tile_analysis.launch.call_graph import is_in_test
from tile_analysis.launch.records import Role
from tile_analysis.model import dtypes
from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.model.needs import Need, Status, Topic
from tile_analysis.model.storages import Maker
from tile_analysis.model.values import Tensor
from tile_analysis.rules.allocations import allocations, on_default_device
from tile_analysis.rules.rule import Page, Rule
from tile_analysis.rules.stride_mismatch import expects_strided
from tile_analysis.rules.unchecked_assumption import UNCHECKED_ASSUMPTION
from tile_analysis.rules.unchecked_assumption.shared_tables import untested_beside_tested
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.text.spans import Span
from tile_analysis.text.wording import listed, shortened
from tile_analysis.verify.contracts.compiling import compile_needs, is_size_of_one
from tile_analysis.verify.contracts.divisibility import divisibility_needs
from tile_analysis.verify.contracts.layouts import DENSE_ROWS, layout_needs
from tile_analysis.verify.contracts.naming import passed_as
from tile_analysis.verify.contracts.slots import untested_slots
from tile_analysis.verify.contracts.tiling import uncovered

PAGE = Page(
    summary="The kernel needs something that its wrapper does not ensure",
    severity="hint, once for each launch and kind of condition",
    explanation=(
        "The condition is of a kind that bites: a dense layout, a dtype that compiles, a size that is a power of two "
        "or that one tile covers or that `tl.dot` takes, an integer other than 1, an aligned descriptor, "
        "a buffer on the input's device, whole tiles, an input that is not empty, a slot to write to that is not -1. "
        "So is a table with no negative entry, where another kernel of the file tests a parameter of that name "
        "for one. Conditions that only say that shapes agree get no hint; hover and `inspect` list them all."
    ),
    wrong="""
        @triton.jit
        def k(x_ptr, n, BLOCK: tl.constexpr):
            at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
            tl.store(x_ptr + at, 0, mask=at < n)


        def clear(x):
            k[(triton.cdiv(x.numel(), 64),)](x, x.numel(), BLOCK=64)
    """,
    right="""
        @triton.jit
        def k(x_ptr, n, BLOCK: tl.constexpr):
            at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
            tl.store(x_ptr + at, 0, mask=at < n)


        def clear(x):
            assert x.is_contiguous()
            k[(triton.cdiv(x.numel(), 64),)](x, x.numel(), BLOCK=64)
    """,
)
_MOST_NAMED = 3
_ADVICE = {
    Topic.LAYOUT: "call `.contiguous()`, pass the strides, or assert it",
    Topic.TABLE: "skip a negative entry in the kernel",
}


def _hints(kernel: KernelReport) -> Iterator[Finding]:
    by_site: dict[Span | None, list[Scenario]] = {}
    for scenario in first_configs(kernel):
        if scenario.role is Role.MAIN and scenario.launch:
            by_site.setdefault(scenario.launch.site, []).append(scenario)
    for scenarios in by_site.values():
        written = written_launch(scenarios[0].launch)
        if written is None:
            continue
        for choose in (_of_layouts, _of_dtypes, _of_sizes, _of_slots):
            hints = (list(_hints_of(scenario, written, choose(kernel, scenario))) for scenario in scenarios)
            yield from next(filter(None, hints), ())
        yield from (
            finding for finding in on_default_device(scenarios[0], written) if finding.severity is Severity.HINT
        )


def _hints_of(scenario: Scenario, written: WrittenLaunch, needs: Sequence[Need]) -> Iterator[Finding]:
    """One hint, but one for each thing that goes wrong with a tile, since each has a remedy of its own."""
    by_outcome: dict[str, list[Need]] = {}
    for need in needs:
        by_outcome.setdefault(need.consequence if need.topic is Topic.TILE else "", []).append(need)
    for own in by_outcome.values():
        if hint := _hint(scenario, written, own):
            yield hint


def _bites(need: Need) -> bool:
    return need.status is Status.UNCHECKED and bool(need.consequence)


def _of_layouts(kernel: KernelReport, scenario: Scenario) -> list[Need]:
    """Those of the tensors that come straight from a caller. Failing that, of one that is made like such a tensor."""
    given, made_alike = [], []
    for layout, need in layout_needs(scenario.trace):
        if not _bites(need):
            continue
        if layout.storage.maker is Maker.CALLER and not expects_strided(scenario, layout, need):
            given.append(need)
        elif layout.storage.maker is Maker.TORCH and layout.storage.initial and need.template != DENSE_ROWS:
            made_alike.append(need)
    made_alike = [need for need in made_alike if not _is_like_dense_input(scenario, need.parameter)]
    is_source_open = any(
        need.status is not Status.ENSURED and layout.storage.maker is not Maker.TORCH
        for layout, need in layout_needs(scenario.trace)
    )
    return given or ([] if is_source_open else made_alike)


def _is_like_dense_input(scenario: Scenario, parameter: str) -> bool:
    """Whether it is `empty_like(x)`, and the kernel takes that very `x` for dense. The need of `x` then covers it."""
    written = written_launch(scenario.launch)
    if written is None or written.wrapper is None:
        return False
    models = {ast.unparse(call.args[0]) for call in allocations(written, parameter) if call.args}
    copied = (
        node.value for node in written.wrapper.nodes if isinstance(node, ast.Attribute) and node.attr == "contiguous"
    )
    models -= set(map(ast.unparse, copied))
    offsets = [
        access.offset
        for access in scenario.trace.accesses
        if access.offset and written.text_of(access.region or "") in models
    ]
    return bool(offsets) and not any(offset.mentions(Kind.STRIDE) for offset in offsets)


def _of_dtypes(kernel: KernelReport, scenario: Scenario) -> list[Need]:
    typed = _typed_by_callers(kernel)
    needs = (need for need in compile_needs(scenario.trace) if need.topic is Topic.DTYPE)
    return [need for need in needs if need.parameter not in typed and _bites(need)]


def _of_sizes(kernel: KernelReport, scenario: Scenario) -> list[Need]:
    needs = [need for need in compile_needs(scenario.trace) if need.topic is not Topic.DTYPE]
    needs = [need for need in needs if not is_size_of_one(need)]  # That is a warning.
    needs += divisibility_needs(scenario.trace)
    for coverage in uncovered(scenario.trace):
        is_capped = coverage.reach.value is not None or coverage.reach.mentions(Op.MIN)
        if coverage.is_one_tile and coverage.edge.size.mentions(Kind.SIZE) and is_capped:
            needs.append(coverage.need._replace(consequence="the one tile leaves the rest of the axis out"))
    return list(filter(_bites, needs))


def _of_slots(kernel: KernelReport, scenario: Scenario) -> list[Need]:
    return list(untested_slots(scenario.trace))


def _typed_by_callers(kernel: KernelReport) -> set[str]:
    """The pointers whose dtype some launch fixes. If that were a wrong one, it would be an error already.

    A test does not count: it tries a dtype, and rules out no other.
    """
    in_earnest = (scenario for scenario in launched_scenarios(kernel) if not _is_from_test(scenario))
    arguments = (pair for scenario in in_earnest for pair in scenario.trace.specialization.arguments)
    return {name for name, value in arguments if isinstance(value, Tensor) and dtypes.sole(value.dtypes)}


def _is_from_test(scenario: Scenario) -> bool:
    return scenario.launch is not None and any(map(is_in_test, scenario.launch.callers))


def _hint(scenario: Scenario, written: WrittenLaunch, needs: Sequence[Need]) -> Finding | None:
    speller = Speller(scenario)
    by_text = {text: need for need in needs if (text := speller.before_launch(need) or speller.over_arguments(need))}
    if not by_text:
        return None
    conditions = [f"`{shortened(text, 80)}`" for text in by_text]
    if len(conditions) > _MOST_NAMED:
        conditions[_MOST_NAMED:] = [f"{len(conditions) - _MOST_NAMED} more"]
    first = next(iter(by_text.values()))
    places = dict.fromkeys(need.span for need in by_text.values() if need.span)
    return Finding(
        UNCHECKED_ASSUMPTION,
        Severity.HINT,
        written.span_of(_argument_of(scenario, first)),
        f"the kernel needs {listed(conditions)}, which nothing ensures",
        label=f"otherwise {first.consequence}",
        help=_ADVICE.get(first.topic, "assert it before the launch"),
        notes=tuple(Note("it relies on that at {place}", span, is_kernel=True) for span in list(places)[:_MOST_NAMED]),
        needs=tuple(by_text.values()),
    )


def _argument_of(scenario: Scenario, need: Need) -> str:
    """The parameter that a need is about, or through which one of its terms reaches the kernel."""
    if need.parameter:
        return need.parameter
    passed = passed_as(scenario.trace.specialization)
    atoms = (atom for term in need.terms for atom in (*term.atoms, *sorted(term.leaves)))
    return next((passed[atom][0] for atom in atoms if atom in passed), "")


RULE = Rule(
    code=UNCHECKED_ASSUMPTION,
    page=PAGE,
    in_launches=_hints,
    after_others=untested_beside_tested,
    merge=one_for_each_message,
    fixes=(ensure_needs.add_asserts, ensure_needs.make_contiguous, pass_stride.actions),
)
