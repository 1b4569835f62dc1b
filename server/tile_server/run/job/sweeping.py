"""A sweep: try many inputs in the time that there is, and report the first that shows a fault."""

import copy
import time

from tile_analysis.run_inputs.records import Plan, is_float_tensor, spelt_arguments
from tile_analysis.text.wording import counted
from tile_server.run.job.dtypes import as_uncompilable
from tile_server.run.job.executions import Execution
from tile_server.run.job.manners import Workshop
from tile_server.run.job.messages import Assumption, Fault, Report, SweepSummary
from tile_server.run.job.reproductions import comment_to_repeat, pytest_to_repeat
from tile_server.run.job.sweep_cases import Aspect, Case, cases_around
from tile_server.run.job.sweep_contract import assumption_behind, is_out_of_contract
from tile_server.run.job.sweep_judging import GpuLost, Judge, Outcome, with_preface
from tile_server.run.job.sweep_shrinking import shrunk
from tile_server.run.job.text import place_of

_SHARE_FOR_CASES = 1 / 7  # Of the timeout.
_SHARE_KEPT_FOR_LAYOUTS = 0.2  # Of the time for cases. They come last, and a slow kernel would never get to them.


class Sweep:
    """Fills in a report after its first call. If that has failed, its input is only shrunk."""

    def __init__(self, shop: Workshop, report: Report, first: Execution) -> None:
        self._shop, self._report, self._judge = shop, report, Judge(shop)
        self._base = first
        self._summary = SweepSummary(tried=0, rejected=0, untried=0, assumptions=[], test=None)
        self._assumed: set[object] = set()  # What the assumptions so far are about.

    def scrutinise(self) -> bool:
        """Judge the first call's own inputs in every way. Returns whether they pass."""
        try:
            return self._scrutinise()
        except GpuLost as lost:
            self._fail_for_good(lost.execution)
            return False

    def _scrutinise(self) -> bool:
        plan = self._base.plan
        outcome = self._judge.outcome(Case(plan, Aspect.NOTHING, is_thorough=True))
        if outcome.fault and outcome.fault["kind"] == "nan" and not plan["is_scrutinised"]:
            plan, outcome = self._with_other_data(plan, outcome)
        if outcome.execution.is_finished:
            outcome.execution.observed.trials += self._base.observed.trials  # For the tiles of every config.
            self._base = outcome.execution
        if outcome.fault:
            self._fail(Case(plan, Aspect.NOTHING, is_thorough=True), outcome, shrinks=self._shop.request["sweeps"])
        return outcome.fault is None

    def _with_other_data(self, plan: Plan, outcome: Outcome) -> tuple[Plan, Outcome]:
        """A root or a logarithm gives NaN for normal data. That is a fault only if it does so for positive data too."""
        for fill, numbers in (("rand", []), ("randn", [4, 0.25])):
            other = copy.deepcopy(plan)
            for tensor in other["tensors"]:
                if is_float_tensor(tensor) and tensor["fill"] == "randn" and not tensor["numbers"]:
                    tensor["fill"], tensor["numbers"] = "rand" if fill == "rand" else "randn", [*numbers]
            retried = self._judge.outcome(Case(other, Aspect.NOTHING, is_thorough=True))
            if not retried.is_rejected and not (retried.fault and retried.fault["kind"] == "nan"):
                self._report["notes"].append("Normal data gives NaNs, so the sweep went on with positive data.")
                return other, retried
        return plan, outcome

    def run(self) -> None:
        """Try the cases until one fails or the time for them is up."""
        self._report["sweep"] = summary = self._summary
        started, seconds = time.monotonic(), _SHARE_FOR_CASES * self._shop.request["timeout"]
        summary["tried"] = 1
        cases = cases_around(self._base, self._shop.request["variations"]) if self.scrutinise() else []
        for number, case in enumerate(cases):
            share = 1 if case.aspect is Aspect.LAYOUT else 1 - _SHARE_KEPT_FOR_LAYOUTS
            if time.monotonic() > started + share * seconds or self._report["faults"]:
                summary["untried"] += 1
                continue
            self._shop.channel.send(stage=f"sweeping input {number + 2} of {len(cases) + 1}", executes="interpreted")
            try:
                self._try(case, number)
            except GpuLost as lost:
                self._fail_for_good(lost.execution)
        self._report["notes"].append(self._closing_note())

    def _try(self, case: Case, number: int) -> None:
        """The configs take turns, so that each meets several sizes."""
        configs = self._base.observed.distinct_configs or [0]
        outcome = self._judge.outcome(case, configs[number % len(configs)])
        self._summary["tried"] += 1
        if outcome.is_rejected or (
            outcome.fault and is_out_of_contract(self._judge, self._base, case, outcome, outcome.fault)
        ):
            self._summary["rejected"] += 1
        elif outcome.fault and (subject := assumption_behind(self._base, case, outcome, outcome.fault)):
            self._note_assumption(case, outcome.fault, subject)
        elif outcome.fault:
            self._fail(case, outcome, shrinks=True)

    def _note_assumption(self, case: Case, fault: Fault, subject: object) -> None:
        if subject in self._assumed:
            return
        self._assumed.add(subject)
        message = f"{case.change}{place_of(fault, self._report['path'])}: {fault['message']}"
        self._summary["assumptions"].append(Assumption(message=message, comment=comment_to_repeat(case.plan)))
        if case.dtype:
            self._report["uncompilable"].append(as_uncompilable(case.dtype, fault))

    def _fail(self, case: Case, outcome: Outcome, shrinks: bool) -> None:
        """Make an outcome's fault the report's."""
        if shrinks:
            self._shop.channel.send(stage="shrinking the input that fails", executes="interpreted")
            outcome = shrunk(self._shop, self._judge, self._base, case, outcome)
        fault, report, plan = outcome.fault, self._report, outcome.execution.plan
        assert fault is not None
        if case.aspect not in (Aspect.NOTHING, Aspect.SIZE):
            fault = with_preface(case.change, fault)
        report["ok"], report["faults"], report["message"] = False, [fault], fault["message"]
        if shrinks:
            show_failing_input(report, outcome.execution)
            report["comment"] = comment_to_repeat(plan)
            self._summary["test"] = pytest_to_repeat(self._shop.request, outcome.execution, fault, outcome.twin)

    def _fail_for_good(self, execution: Execution) -> None:
        """Report the execution that has faulted on the GPU, with its input as it is."""
        report, fault = self._report, execution.faults[0]
        report["ok"], report["faults"], report["message"] = False, [fault], fault["message"]
        show_failing_input(report, execution)
        report["comment"] = comment_to_repeat(execution.plan)
        report["notes"].append("The GPU faulted, so no further input could be tried, and this one was not shrunk.")

    def _closing_note(self) -> str:
        summary = self._summary
        note = f"The sweep tried {counted(summary['tried'], 'input')}"
        if summary["rejected"]:
            note += f", of which {summary['rejected']} did not suit the wrapper or took too long"
        if summary["untried"] and not self._report["faults"]:
            note += f". {summary['untried']} more would need a longer `run-timeout`"
        return f"{note}."


def show_failing_input(report: Report, execution: Execution) -> None:
    """Put a sweep's input in the place of the first call's, whose outputs say nothing of it."""
    report["inputs"] = [
        {"name": name, "value": text, "origin": "sweep"}
        for name, text in spelt_arguments(execution.plan).items()
        if name not in execution.entry.supplied
    ]
    report["outputs"], report["launches"] = [], execution.observed.rows
    report["grid"] = execution.observed.trials[0].row["grid"] if execution.observed.trials else None
