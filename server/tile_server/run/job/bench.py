"""The order of a trial's steps after the compile: trace it, launch it on a GPU, compare it, and time it."""

from dataclasses import replace

import torch

from tile_analysis.run_inputs.records import Plan
from tile_server.run.job.buffers import Buffers, LaunchedTensor
from tile_server.run.job.comparing import as_number
from tile_server.run.job.compile_trials import ConfigCompiler
from tile_server.run.job.exceptions import described
from tile_server.run.job.gpu_trials import launch_once, time_launch
from tile_server.run.job.interpreter_trials import (
    as_kernel_fault,
    excuse_for,
    notes_on_sample,
    notes_on_trace,
    traced,
    why_stopped,
)
from tile_server.run.job.manners import Manner, Workshop
from tile_server.run.job.messages import Refusal, placeless_fault
from tile_server.run.job.outputs import output_names, summary_of
from tile_server.run.job.reference import Reference, compare_launch
from tile_server.run.job.tracing import Tracer
from tile_server.run.job.trials import Trial

_SAMPLE_SECONDS = 1.0  # Where the GPU gives the results and the trace only adds to them.
_SIZING_SECONDS = 10.0  # If the trace has to show how large a tensor must be.


class Bench:
    """Makes the trials of one launch. `is_examined` says that it is the launch which the report is about."""

    def __init__(
        self, shop: Workshop, plan: Plan, manner: Manner, is_examined: bool = False, reference: Reference | None = None
    ) -> None:
        self._shop, self._plan, self._manner, self._reference = shop, plan, manner, reference
        self._channel, self._machine = shop.channel, shop.machine
        self._is_detailed = is_examined and not manner.is_brief
        self._is_examined = is_examined
        self._done: dict[str, Trial] = {}  # With no GPU, configs that differ only in their options run alike.
        self.compiler = ConfigCompiler(shop, plan, manner, self._is_detailed)

    def run(self, trial: Trial, tensors: list[LaunchedTensor], label: str, may_grow: bool) -> Trial:
        """Trace a compiled launch in the interpreter, and then make it on the GPU if there is one."""
        key = repr((trial.launch.scalars, trial.launch.constexprs, trial.launch.grid))
        if self._is_examined and not self._machine.has_gpu and (same := self._done.get(key)):
            return replace(
                same, launch=trial.launch, row=trial.row, compiled=trial.compiled, faults=[*same.faults]
            ).concluded()
        self._done[key] = trial
        try:
            self._run(trial, tensors, label, may_grow)
        except Exception as failure:
            trial.obstacle = f"Its launch could not be followed: {described(failure)}"
        return trial.concluded()

    def _run(self, trial: Trial, tensors: list[LaunchedTensor], label: str, may_grow: bool) -> None:
        shop, has_gpu = self._shop, self._machine.has_gpu
        shop.announce(
            self._manner, f"{'tracing' if has_gpu else 'running'}{label} in the interpreter", executes="interpreted"
        )
        on_cpu = Buffers(tensors, torch.device("cpu"), addressed=() if has_gpu else shop.allocations.addressed)
        sample_seconds = _SIZING_SECONDS if may_grow and len(self._done) == 1 else _SAMPLE_SECONDS
        tracer, failure = traced(shop, self._plan, self._manner, trial.launch, on_cpu, sample_seconds)
        on_cpu.addressed.set_writes_aside()
        trial.tracer, trial.has_written = tracer, tracer.has_written
        trial.faults += tracer.faults.values()
        if failure and (fault := as_kernel_fault(failure, tracer.options.paths)):
            trial.faults.append(fault)
        trial.notes += notes_on_trace(shop, tracer, has_faults=bool(trial.faults))
        printed = self._channel.printed.take()
        has_excusable_stray = "stray" in tracer.excusable
        is_doomed = has_excusable_stray or any(fault["kind"] in ("stray", "error") for fault in trial.faults)
        if has_excusable_stray and not trial.faults:
            trial.obstacle = excuse_for(shop, *tracer.excusable["stray"])
        elif has_gpu and not is_doomed:
            trial.notes += notes_on_sample(tracer, failure)
            shop.announce(self._manner, f"running{label} on the GPU", executes="natively")
            launch_once(self._machine, trial, tensors, shop.allocations.addressed)
            printed = self._channel.printed.take()
        elif tracer.is_complete:
            trial.results = on_cpu
        elif not trial.faults:
            trial.obstacle = why_stopped(shop, tracer, failure)
        if has_gpu and is_doomed:
            trial.notes.append("It was not launched on the GPU, where this fault could end the process.")
        trial.printed = printed or trial.printed
        if trial.results and self._is_examined:
            self._examine(trial, trial.results, None if failure else tracer, label)

    def _examine(self, trial: Trial, results: Buffers, tracer: Tracer | None, label: str) -> None:
        """Summarise the outputs of a launch that has run to its end, compare them with the reference, and time it."""
        names = output_names(results, tracer)
        if self._is_detailed:
            trial.outputs = [summary_of(results, name, tracer) for name in names]
        if self._reference:
            self._shop.announce(self._manner, "running the reference", executes="natively")
            self._compare(trial, self._reference, results, names)
        if results.device == self._machine.device and self._machine.has_gpu and self._is_detailed and not trial.faults:
            self._shop.announce(self._manner, f"timing{label}", executes="natively")
            time_launch(self._machine, trial, results, tracer)
        self._channel.printed.take()

    def _compare(self, trial: Trial, reference: Reference, results: Buffers, names: list[str]) -> None:
        arguments, has_tf32 = trial.launch.bound.arguments, self._machine.has_gpu and trial.has_tf32
        try:
            comparisons = dict(compare_launch(reference, self._plan, arguments, results, names, has_tf32))
        except Refusal as refusal:
            if not self._manner.is_brief:  # A reference need not take all that a sweep tries.
                trial.faults.append(placeless_fault("error", str(refusal)))
            return
        if self._is_detailed:
            trial.outputs += [summary_of(results, name, trial.tracer) for name in comparisons if name not in names]
        for output in trial.outputs:
            if comparison := comparisons.get(output["name"]):
                output["max_error"], output["matches"] = as_number(comparison.largest_error), not comparison.wrong
        for name, comparison in comparisons.items():
            if comparison.wrong:
                trial.faults.append(placeless_fault("reference", f"`{name}` differs from the reference {comparison}"))
