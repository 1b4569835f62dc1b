"""Which functions get a plan for a draft, and each one's arguments under its run comment."""

import contextlib
from collections.abc import Iterator

from tile_analysis.check.files import FileReport
from tile_analysis.db.definitions import Definition
from tile_analysis.db.modules import Module
from tile_analysis.host.values import HostTensor
from tile_analysis.launch.run_comment import RunComment, read_function_comment
from tile_analysis.lookup.cursor import located
from tile_analysis.model.values import Symbolic, Value
from tile_analysis.run_inputs.argument_parts import integer_of
from tile_analysis.run_inputs.called_functions import (
    can_be_called,
    qualified_name,
    wrappers_among,
)
from tile_analysis.run_inputs.calls import Entry
from tile_analysis.run_inputs.drafts import Draft
from tile_analysis.run_inputs.function_arguments import FunctionArguments, LaunchChoices
from tile_analysis.run_inputs.function_plans import agrees_with_comment, described_function, with_function_comment
from tile_analysis.run_inputs.obstacles import CannotPlan, ValueNeeded
from tile_analysis.run_inputs.planned_kernel import PlannedKernel
from tile_analysis.run_inputs.records import Origin, Plan


class CallPlanner:
    """Plans the calls that lead to one kernel."""

    def __init__(self, report: FileReport, kernel: PlannedKernel) -> None:
        self._report, self._kernel = report, kernel

    def of_wrappers(self, blank: Plan, draft: Draft, origin: Origin) -> Iterator[Plan]:
        """A plan for each wrapper whose arguments can be derived. One that has a comment of its own is the only one."""
        choices = LaunchChoices(self._kernel, draft)
        if not agrees_with_comment(self._kernel, choices):
            return
        wrappers = wrappers_among(draft.call.entries)
        commented = [entry for entry in wrappers if self._comment_of(entry).texts]
        for entry in commented[:1] or wrappers:
            with contextlib.suppress(CannotPlan):
                yield self._call(blank, choices, entry, origin)

    def of_named_function(self, name: str, blank: Plan, draft: Draft, origin: Origin) -> Plan:
        """The plan for the function that the user has asked for. Raises `CannotPlan`."""
        for entry in draft.call.entries:
            if qualified_name(entry) != name:
                continue
            if not can_be_called(entry):
                raise CannotPlan(f"`{name}` cannot be called, since no code in sight builds its object.")
            try:
                return self._call(blank, LaunchChoices(self._kernel, draft), entry, origin)
            except ValueNeeded:
                raise
            except CannotPlan as reason:
                raise CannotPlan(f"`{name}` cannot be called: {reason}. Give it in a run comment.") from None
        raise CannotPlan(f"No call of `{name}` that leads to `{self._kernel.definition.name}` can be followed.")

    def _comment_of(self, entry: Entry) -> RunComment:
        definition = entry.function.definition
        assert definition is not None
        return usable_comment(self._report, read_function_comment(module_of(self._report, definition), definition))

    def _call(self, blank: Plan, choices: LaunchChoices, entry: Entry, origin: Origin) -> Plan:
        definition, entries, own = entry.function.definition, choices.draft.call.entries, self._comment_of(entry)
        assert definition is not None
        call = own.call or self._kernel.comment.call
        given = own.values.keys() | (call.values.keys() if call else set())
        derived = {name: value for name, value in entry.inputs.items() if name not in given or _is_plain(value)}
        arguments = FunctionArguments(choices, entry._replace(inputs=derived), definition, origin == "launch")
        inner = entries[next(at for at, other in enumerate(entries) if other is entry) :]
        plan: Plan = {
            **blank,
            "function": described_function(module_of(self._report, definition), definition, inner),
            "arguments": arguments.texts,
            "tensors": arguments.tensors,
            "notes": [],
        }
        if self._kernel.comment.values and origin == "launch":
            origin = "comment"
        return with_function_comment(plan, own, self._kernel.comment, origin)


def module_of(report: FileReport, definition: Definition) -> Module:
    return report.files.modules.get(definition.chunk.path, report.module)


def usable_comment(report: FileReport, comment: RunComment) -> RunComment:
    """Return the comment. Raises `CannotPlan` if it has a mistake."""
    for span, message, meant in comment.mistakes:
        advice = f"; did you mean `{meant}`?" if meant else "."
        raise CannotPlan(f"The run comment at line {located(report, span).line} cannot be used: {message}{advice}")
    return comment


def _is_plain(value: Value) -> bool:
    """Whether it is a tensor or a number, whose size others may follow when a comment changes it."""
    return isinstance(value, HostTensor) or type(value) is Symbolic or integer_of(value) is not None
