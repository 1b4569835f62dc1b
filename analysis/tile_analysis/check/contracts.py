"""A kernel's contract: what it needs, in its wrappers' names, and what the project shows of each condition."""

from collections.abc import Iterator
from dataclasses import dataclass

from tile_analysis.check.caller_entries import strays_of_callers
from tile_analysis.check.judged_scenarios import judged_scenarios, launched_scenarios
from tile_analysis.check.judgements import judgements_of
from tile_analysis.check.kernels import KernelReport, Scenario
from tile_analysis.check.written_launches import written_launch
from tile_analysis.kernel.interpreter import Trace
from tile_analysis.launch.records import Role
from tile_analysis.model.branch_merging import alternatives
from tile_analysis.model.needs import Need, Status, Topic
from tile_analysis.model.specializations import Layout
from tile_analysis.model.storages import Maker
from tile_analysis.model.values import NONE, UNKNOWN, Tensor
from tile_analysis.symbolic.atoms import Cell, Dim, LargestEntry
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import ZERO, Atom, Term
from tile_analysis.verify.aliasing import layouts_of
from tile_analysis.verify.contracts.compiling import compile_needs
from tile_analysis.verify.contracts.divisibility import divisibility_needs
from tile_analysis.verify.contracts.layouts import layout_needs
from tile_analysis.verify.contracts.naming import own_name, passed_as, passed_terms, through_arguments, written
from tile_analysis.verify.contracts.slots import untested_slots
from tile_analysis.verify.contracts.tiling import grid_needs, growing_tiles, uncovered
from tile_analysis.verify.verdicts import Question


@dataclass(frozen=True)
class Requirement:
    """One line of a contract."""

    condition: str  # Python, over the wrapper's arguments.
    status: Status


def needs_of(scenario: Scenario) -> Iterator[Need]:
    """All that one launch needs, with what the proofs and the searches so far have added."""
    trace = scenario.trace
    yield from (need for _, need in layout_needs(trace))
    yield from compile_needs(trace)
    yield from untested_slots(trace)
    yield from divisibility_needs(trace)
    yield from (coverage.need for coverage in uncovered(trace))
    yield from (need for _, need in grid_needs(trace))
    yield from (need for _, need in growing_tiles(trace))
    for judgement in judgements_of(trace).values():
        yield from judgement.verdict.needs if judgement.verdict else ()
        yield from (need for finding in judgement.findings for need in finding.needs)


def contract(kernel: KernelReport) -> list[Requirement]:
    """Each condition once, the broken ones first and the ensured ones last."""
    broken = _broken_by_callers(kernel)
    statuses: dict[str, set[Status]] = {}
    for scenario in launched_scenarios(kernel):
        if scenario.role is not Role.MAIN:
            continue
        speller = Speller(scenario)
        for need in dict.fromkeys(needs_of(scenario)):
            if condition := speller.over_arguments(need):
                for parameter in dict.fromkeys([*_tables_read_by(need), need.parameter]):
                    about = need._replace(parameter=parameter)
                    condition = speller.unless_absent(about, condition, speller.tensor(parameter))
                is_broken = need.status is Status.UNCHECKED and (need.topic, need.parameter) in broken
                statuses.setdefault(condition, set()).add(Status.BROKEN if is_broken else need.status)
    order = list(Status)
    found = [Requirement(condition, min(own, key=order.index)) for condition, own in statuses.items()]
    return sorted(found, key=lambda requirement: order.index(requirement.status))


def _tables_read_by(need: Need) -> list[str]:
    return [cell.region for term in need.terms for cell in term.walk(Op.CELL) if isinstance(cell, Cell)]


def _broken_by_callers(kernel: KernelReport) -> set[tuple[Topic, str]]:
    """The topics and the parameters on which some launch with known arguments surely fails."""
    found = set()
    for scenario in launched_scenarios(kernel):
        trace = scenario.trace
        needs = [*(need for _, need in layout_needs(trace)), *(need for _, need in grid_needs(trace))]
        found |= {(need.topic, need.parameter) for need in needs if need.status is Status.BROKEN}
        found |= {(Topic.DISTINCT, table) for table in _tables_with_repeats(scenario)}
    for _, stray in strays_of_callers(kernel):
        found.add((Topic.TABLE, stray.table if stray.entry < 0 else stray.access.region or ""))
    for scenario in judged_scenarios(kernel):
        if scenario.launch is None or not scenario.launch.has_fixed_sizes:
            continue
        judgements = judgements_of(scenario.trace).items()
        of_bounds = [judgement for check, judgement in judgements if check.proves and check.question is Question.BOUNDS]
        strays = {finding.span for judgement in of_bounds for finding in judgement.findings}
        found |= {(Topic.SIZE, access.region or "") for access in scenario.trace.accesses if access.span in strays}
    return found


def _tables_with_repeats(scenario: Scenario) -> Iterator[str]:
    """The parameters for which a launch passes numbers that are written out, some of them twice."""
    for layout in scenario.trace.specialization.layouts:
        fill = layout.storage.initial
        is_whole = fill is not None and fill.kind == "values" and layout.elements.value == len(fill.numbers)
        if fill and is_whole and not fill.is_distinct and min(fill.numbers) >= 0:
            yield layout.parameter


class Speller:
    """Writes the needs of one launch as Python."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._written = written_launch(scenario.launch)
        passed = passed_as(scenario.trace.specialization)
        self._at_site = through_arguments(passed, self._repeatable_argument)
        self._by_parameter = through_arguments(passed, self.tensor)

    def over_arguments(self, need: Need) -> str | None:
        """In the arguments of the outermost function, and where those do not do, as the launch spells it."""

        def text_of(leaf: Atom) -> str | None:
            is_tensor = leaf.op is Kind.REGION or isinstance(leaf, LargestEntry)
            if not is_tensor and not leaf.name.serial and (name := own_name(leaf)):
                return name
            return self._by_parameter(leaf) or own_name(leaf)

        models = {layout.laid_out_like for layout in layouts_of(self._scenario.trace, need.parameter)}
        is_open_layout = need.topic is Topic.LAYOUT and need.status is Status.UNCHECKED
        if is_open_layout and len(models) == 1 and (model := models.pop()):
            return need.template.format(model.shown)
        return written(need, text_of)

    def number(self, term: Term) -> str | None:
        """One size or count, as `over_arguments` would write it in a condition."""
        return self.over_arguments(Need(Topic.SIZE, "{}", (term,)))

    def before_launch(self, need: Need) -> str | None:
        """So that it can be evaluated right before the launch. None if it cannot be."""
        return written(need, lambda leaf: self._at_site(leaf) or self._unchanged_input(leaf), self._named())

    def _named(self) -> dict[Term, str]:
        """The products and sums that the launch passes by a name."""
        passed = passed_terms(self._scenario.trace.specialization).items()
        texts = ((term, self._argument(name)) for (name, member), term in passed if not member and len(term.atoms) > 1)
        return {term: text for term, text in texts if text and text.isidentifier()}

    def _argument(self, parameter: str) -> str | None:
        return self._written.text_of(parameter) if self._written else None

    def _repeatable_argument(self, parameter: str) -> str | None:
        return self._written.repeatable_text_of(parameter) if self._written else None

    def unless_absent(self, need: Need, condition: str, tensor: str | None) -> str:
        """The condition, with a test for None if the tensor that it is about is optional."""
        test = f"{tensor} is None or "
        is_optional = tensor and may_be_none(self._scenario.trace, need.parameter)
        return test + condition if is_optional and test not in condition else condition

    def tensor(self, parameter: str) -> str:
        """What the launch passes for a parameter, by the outermost function's name for it if that has one."""
        layouts = layouts_of(self._scenario.trace, parameter)
        if layouts and all(map(_is_input, layouts)) and self._scenario.launch and self._scenario.launch.callers:
            return layouts[0].storage.name.shown
        return self._argument(parameter) or parameter

    def _unchanged_input(self, leaf: Atom) -> str | None:
        """The name of a leaf that is, or belongs to, a parameter which the wrapper never assigns."""
        launch, wrapper = self._scenario.launch, self._written and self._written.wrapper
        if (
            launch is None
            or wrapper is None
            or wrapper is not launch.root
            or leaf.name.serial
            or leaf.op is Kind.REGION
        ):
            return None
        name = own_name(leaf)
        return name if name and wrapper.local_bindings.get(name.partition(".")[0]) == [wrapper.node] else None


def may_be_none(trace: Trace, parameter: str) -> bool:
    """Whether the launch may pass None for it, and the kernel allows for that."""
    arms = list(alternatives(dict(trace.specialization.arguments).get(parameter, UNKNOWN)))
    if NONE in arms:
        return True
    is_optional = any(isinstance(arm, Tensor) and arm.maybe_static for arm in arms)
    guards = [access.guard for access in trace.accesses if access.region == parameter]
    return is_optional and bool(guards) and all(guard.value is None for guard in guards)


def _is_input(layout: Layout) -> bool:
    """Whether it is the very tensor that the outermost function gets, and no view of that."""
    storage = layout.storage
    if storage.maker is not Maker.CALLER or storage.name.serial or layout.start != ZERO:
        return False
    return all(isinstance(size.atom, Dim) and size.atom.axis == axis for axis, size in enumerate(layout.sizes or ()))
