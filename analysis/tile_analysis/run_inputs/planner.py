"""The plans for one run: drafts under smaller and smaller sizes, and the best of them as plain data."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from tile_analysis.check.files import FileReport
from tile_analysis.db.definitions import Definition
from tile_analysis.host.globals import GlobalValues
from tile_analysis.host.values import HostTensor
from tile_analysis.launch.run_comment import CommentedTensor, RunComment, read_function_comment, read_run_comment
from tile_analysis.limits import LimitExceeded
from tile_analysis.model.findings import Finding, Severity
from tile_analysis.model.storages import Maker, Storage
from tile_analysis.model.values import Value
from tile_analysis.rules.out_of_bounds import OUT_OF_BOUNDS
from tile_analysis.rules.undefined_lanes import UNDEFINED_LANES
from tile_analysis.run_inputs.argument_parts import integer_of
from tile_analysis.run_inputs.blank_plans import blank_plan, traits_of
from tile_analysis.run_inputs.call_plans import CallPlanner, module_of, usable_comment
from tile_analysis.run_inputs.called_functions import (
    is_test,
    name_with_class,
    wrappers_among,
)
from tile_analysis.run_inputs.calls import Call, Recorder
from tile_analysis.run_inputs.chosen_values import values_under
from tile_analysis.run_inputs.drafts import Draft, make_draft
from tile_analysis.run_inputs.function_plans import described_function, with_function_comment
from tile_analysis.run_inputs.integer_roles import TILE, Sizing
from tile_analysis.run_inputs.launch_plans import cut_at_witness, with_launch
from tile_analysis.run_inputs.obstacles import CannotPlan, ValueNeeded
from tile_analysis.run_inputs.planned_kernel import PlannedKernel
from tile_analysis.run_inputs.records import KernelTraits, Origin, Plan
from tile_analysis.run_inputs.starting_launch import count_unknowns, starting_launch
from tile_analysis.run_inputs.starting_roots import commented_wrapper, starting_roots
from tile_analysis.run_inputs.suggested_comment import comment_for, wrapped_comment
from tile_analysis.run_inputs.wrapper_launches import WrapperLaunch
from tile_analysis.run_inputs.wrapper_ranks import give_ranks
from tile_analysis.run_inputs.wrapper_sizes import launch_with_chosen_sizes
from tile_analysis.symbolic.names import Name
from tile_analysis.symbolic.terms import Atom

_MOST_GPU_CELLS, _MOST_CELLS = 1 << 28, 1 << 30
_RAGGED = (Sizing(2), Sizing(1), Sizing(0))  # At first, and then while the draft is too large.
_ALIGNED = (Sizing(2, aligned=4096), Sizing(2, aligned=1024), Sizing(2, aligned=256))
_MOST_SWEPT_EXECUTIONS, _MOST_SWEPT_CELLS = 600, 1 << 18  # A sweep makes dozens of runs.
_EDGE_SIZES, _MOST_VARIED_SIZES = (1, TILE - 1, TILE, TILE + 1), 4


class Purpose(Enum):
    """What the inputs are for, which decides how large they are."""

    RUN = auto()
    SWEEP = auto()
    COMPILE = auto()


class Plans(NamedTuple):
    """Each list has the ways to reach the kernel, the best first: calls of its wrappers, and last a bare launch."""

    anywhere: list[Plan]
    on_gpu: list[Plan]  # The file's own sizes, where they are too large for the interpreter.
    variations: list[Plan]  # Further inputs that only the planner can derive: for a sweep, or ragged ones to compile.


class Subject(NamedTuple):
    """What is to be run."""

    kernel: Definition
    function: Definition | None = None  # A host function that leads to the kernel, if the user has named one.
    finding: Finding | None = None  # The warning whose witness is wanted.


def plans_for(report: FileReport, subject: Subject, purpose: Purpose = Purpose.RUN) -> Plans:
    """Plan a run. Raises `CannotPlan` with what is in the way. Any thread may call it."""
    kernel = subject.kernel
    if kernel.chunk.damages:
        raise CannotPlan(f"`{kernel.name}` has a syntax error. Mend that first.")
    if kernel.signature.star or kernel.signature.double_star:
        raise CannotPlan(f"`{kernel.name}` takes `*` or `**` parameters, for which no inputs can be derived.")
    try:
        return _Planner(report, subject, purpose).plans()
    except (LimitExceeded, RecursionError) as failure:
        raise CannotPlan(f"`{kernel.name}` is too large to derive inputs for: {failure}.") from None


def main_kernel_of(report: FileReport, function: Definition, name: str | None) -> Definition | None:
    """Of the kernels that a function launches, the one of this name, or else that with the most parameters."""
    host = Recorder(GlobalValues(report.files.project()), function, set())
    for entry in host.entries(function):
        host.calls_from(entry)
        if host.launched:
            break
    found = [*host.launched]
    for checked in report.kernels:
        if any(function in launch.path for launch in checked.launches):
            found.append(checked.definition)
    found = [kernel for kernel in found if name in (None, kernel.name)]
    return max(found, key=lambda kernel: len(kernel.signature.names), default=None)


def plan_without_kernel(report: FileReport, function: Definition) -> Plan:
    """For a function whose launches cannot be followed. Its arguments are a test's, or its comment's."""
    comment = usable_comment(report, read_function_comment(report.module, function))
    plan = blank_plan(RunComment(), KernelTraits(written=[], steered_by={}, padded_tiles=[]))
    plan["function"] = described_function(report.module, function)
    plan = with_function_comment(plan, comment, RunComment(), "launch")
    signature = function.signature
    needed = [*plan["function"]["positional"], *signature.keyword_only] if plan["function"] else []
    if missing := [name for name in needed if name not in plan["arguments"] and name not in signature.defaults]:
        why = f"no launch that `{function.name}` makes can be followed"
        raise ValueNeeded(missing[0], "fp32[4, 8]", why, place="the function")
    return plan


def suggested_comments(report: FileReport, definition: Definition) -> list[str]:
    """The lines of a comment that gives the derived inputs. If one cannot be derived, they ask for that one."""
    try:
        return wrapped_comment(plans_for(report, Subject(definition)).anywhere[-1]["comment"])
    except ValueNeeded as needed:
        return [needed.comment]
    except CannotPlan:
        return []


class _Planner:
    """Makes the plans for one subject."""

    def __init__(self, report: FileReport, subject: Subject, purpose: Purpose) -> None:
        definition, function, finding = subject
        self._report, self._finding, self._purpose = report, finding, purpose
        self._world = world = GlobalValues(report.files.project())
        comment = usable_comment(
            report, read_run_comment(module_of(report, definition), definition, world.parameters(definition))
        )
        if finding and not any(note.span == comment.span for note in finding.notes if note.span):
            comment = RunComment(seed=comment.seed)
        if not (function or finding or comment.call or comment.values):
            function = commented_wrapper(report.module, definition)
        if function and comment.call and comment.call.function != name_with_class(function):
            comment = replace(comment, call=None)
        self._through = name_with_class(function) if function else comment.call and comment.call.function
        if self._through:
            comment = replace(comment, values={}, grid=(), texts={})
        self._witness: Mapping[Atom, int] = dict(finding.witness or ()) if finding else {}
        self._kernel = PlannedKernel(
            world, definition, report.options, comment, is_rejected=_has_errors(report, definition)
        )
        if self._through and not function:
            function = next((own for own in report.module.definitions if name_with_class(own) == self._through), None)
        roots = starting_roots(report, definition, finding, function)
        self._start = starting_launch(self._kernel, roots, finding, self._through)

    def plans(self) -> Plans:
        call, wrapper, is_example = self._start
        if not is_example:
            return self._with_variations(self._plans_with_chosen_sizes())
        if wrapper and self._kernel.comment.values:
            call = launch_with_chosen_sizes(wrapper, _RAGGED[0], {}, keeps_example=True)
        example = make_draft(self._kernel, call, _RAGGED[0], self._witness)
        if self._is_acceptable(example) or (self._through and not self._can_be_resized()):
            return self._with_variations(self._plans(example, self._start.general, "launch"))
        is_runnable = example.cells <= _MOST_GPU_CELLS and self._purpose is Purpose.RUN
        large = self._plans(example, self._start.general, "launch") if is_runnable else []
        small = self._plans_with_chosen_sizes()
        what = "a sweep" if self._purpose is Purpose.SWEEP else "a run"
        if large:
            what = "the interpreter"
        for plan in small:
            plan["notes"].append(f"The sizes that the file uses are too large for {what}, so smaller ones were chosen.")
        return self._with_variations(small)._replace(on_gpu=large)

    def _can_be_resized(self) -> bool:
        """Whether other sizes can be chosen for the function that must be called. A test has its own."""
        wrapper = self._start.wrapper
        function = wrapper.entry.function.definition if wrapper else None
        return function is not None and name_with_class(function) == self._through and not is_test(function)

    def _plans_with_chosen_sizes(self) -> list[Plan]:
        """From the first draft that is small enough, or else from the smallest."""
        drafts: list[Draft] = []
        for call, sizing in self._shrinking_launches():
            drafts.append(make_draft(self._kernel, call, sizing, self._witness))
            if self._is_acceptable(drafts[-1]):
                break
        is_found = self._is_small(drafts[-1])
        best = drafts[-1] if is_found else min(drafts, key=lambda draft: (draft.executions, draft.cells))
        general = self._start.general if best.call.site else best.call
        return self._plans(best, general, "witness" if self._finding else "chosen")

    def _shrinking_launches(self) -> Iterator[tuple[Call, Sizing]]:
        """The launch under smaller and smaller sizes of our own."""
        call, wrapper, _ = self._start
        sizings = _ALIGNED if self._purpose is Purpose.COMPILE else _RAGGED
        for sizing in sizings:
            if wrapper:
                yield launch_with_chosen_sizes(wrapper, sizing, self._witness), sizing
            elif call.site is None or count_unknowns(call):
                yield call, sizing
        if call.site and not self._is_sized_by_user() and not (wrapper and wrappers_among(call.entries)):
            for sizing in sizings[:-1]:
                yield self._without_sizes(call), sizing

    def _is_small(self, draft: Draft) -> bool:
        if self._purpose is Purpose.COMPILE:
            return draft.cells <= _MOST_CELLS and max(draft.grid.sizes) < 2**31
        if self._purpose is Purpose.SWEEP:
            return draft.cells <= _MOST_SWEPT_CELLS and draft.executions <= _MOST_SWEPT_EXECUTIONS
        return draft.is_small

    def _is_acceptable(self, draft: Draft) -> bool:
        return self._is_small(draft) or self._is_sized_by_user()

    def _is_sized_by_user(self) -> bool:
        """Whether a witness or the comment gives sizes, which then stand however large they are."""
        if self._finding is not None or self._kernel.comment.grid:
            return True
        for given in self._kernel.comment.values.values():
            if _is_size(given) or (isinstance(given, CommentedTensor) and given.sizes is not None):
                return True
        return False

    def _without_sizes(self, call: Call) -> Call:
        """Only the dtypes, the constexprs and the floats of a launch whose sizes cannot be changed."""
        values: dict[str, Value] = {}
        for name, value in values_under(call.values, {}).items():
            parameter = self._kernel.parameters.get(name)
            if isinstance(value, HostTensor):
                storage = value.storage if value.is_whole else Storage(value.name, Maker.UNSEEN)
                values[name] = HostTensor(value.name, storage, value.dtype, shaped_like=Name(name))
            elif parameter is None or parameter.is_constexpr or not _is_size(value):
                values[name] = value
        return Call(call.kernel, values, fills=call.fills)

    def _plans(self, draft: Draft, general: Call, origin: Origin) -> list[Plan]:
        """The ways to make a draft's launch. `general` is that launch from before its wrapper's inputs were chosen."""
        if draft.cells > _MOST_CELLS or max(draft.grid.sizes) >= 2**31:
            raise CannotPlan(
                f"These inputs have {draft.cells:,} cells and a grid of {draft.grid.sizes}, too much to run."
            )
        if self._finding:
            cut_at_witness(draft, self._finding)
        blank = blank_plan(self._kernel.comment, traits_of(draft, general))
        code = self._finding and self._finding.code
        blank["is_strict"] = code not in (None, OUT_OF_BOUNDS, UNDEFINED_LANES)
        blank["is_scrutinised"] = code == UNDEFINED_LANES
        blank["is_rejected"] = self._kernel.is_rejected
        call_planner = CallPlanner(self._report, self._kernel)
        if self._through:
            return [call_planner.of_named_function(self._through, blank, draft, origin)]
        calls = list(call_planner.of_wrappers(blank, draft, origin))
        try:
            blank["comment"] = comment_for(self._kernel, general, draft)
            launch = with_launch(blank, self._kernel, draft, general, origin)
        except CannotPlan:
            if not calls:
                raise
            return calls
        for plan in calls:
            plan["comment"] = launch["comment"]
        open_shapes = [own["shape"] for plan in calls for own in plan["tensors"] if own.get("may_gain_axis")]
        for tensor in launch["tensors"]:
            if tensor["shape"] in open_shapes and tensor["fill"] != "empty":
                tensor["may_gain_axis"] = True
        return [*calls, launch]

    def _with_variations(self, plans: list[Plan]) -> Plans:
        """The plans, with those of the further inputs that can be derived."""
        variations = []
        for call, sizing, sizes in self._other_launches(plans[0]):
            with contextlib.suppress(CannotPlan):
                draft = make_draft(self._kernel, call, sizing, sizes)
                if self._is_small(draft):
                    variations += self._plans(draft, self._start.general if call.site else call, "chosen")
        return Plans(plans, [], variations)

    def _other_launches(self, first: Plan) -> Iterator[tuple[Call, Sizing, Mapping[Atom, int]]]:
        """A job varies a function's arguments by itself. It cannot fit a grid, or size a tensor that is left out."""
        call, wrapper, _ = self._start
        if self._purpose is Purpose.RUN or self._is_sized_by_user() or first["is_scrutinised"]:
            return
        if self._purpose is Purpose.COMPILE:
            if wrapper:
                yield launch_with_chosen_sizes(wrapper, _RAGGED[0], {}), _RAGGED[0], {}
            elif call.site is None:
                yield call, _RAGGED[0], {}
        elif first["function"] is None:
            bare = self._without_sizes(call) if call.site and not count_unknowns(call) else call
            chosen = make_draft(self._kernel, bare, _RAGGED[1], {}).scalars.chosen
            free = [leaf for leaf, value in chosen.items() if (value.value or 0) > 2 and value.value != TILE]
            for size in _EDGE_SIZES:
                yield from ((bare, _RAGGED[1], {leaf: size}) for leaf in free[:_MOST_VARIED_SIZES])
        elif wrapper and (complete := self._with_every_argument(wrapper)):
            yield launch_with_chosen_sizes(complete, _RAGGED[1], {}), _RAGGED[1], {}

    def _with_every_argument(self, wrapper: WrapperLaunch) -> WrapperLaunch | None:
        """The launch when its wrapper gets its optional arguments too."""
        definition = wrapper.entry.function.definition
        if definition is None or definition.signature.defaults.keys() <= wrapper.entry.inputs.keys():
            return None
        entry = self._kernel.host.entries(definition)[1]
        if not (calls := self._kernel.host.calls_from(entry)):
            return None
        complete = WrapperLaunch(self._kernel, calls[0], entry)
        give_ranks(complete)
        return complete


def _has_errors(report: FileReport, definition: Definition) -> bool:
    kernels = [kernel for kernel in report.kernels if kernel.definition.span == definition.span]
    return any(finding.severity is Severity.ERROR for kernel in kernels for finding in kernel.findings)


def _is_size(value: Value) -> bool:
    """Whether it is an integer above 1. A 0 or a 1 may as well be a flag or a stride."""
    return (integer_of(value) or 0) > 1
