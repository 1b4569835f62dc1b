"""The first step of a trial: compiling its config, and telling the kernel's compile errors from ours."""

from tile_analysis.run_inputs.records import Plan
from tile_server.run.job.compiling import (
    cached_by_path,
    compiler_fault,
    is_tuned_away,
    note_resources,
    only_front_end,
    why_it_cannot_fit,
)
from tile_server.run.job.exceptions import described
from tile_server.run.job.jit_functions import def_line
from tile_server.run.job.launches import Launch
from tile_server.run.job.manners import Manner, Workshop
from tile_server.run.job.messages import Fault, blank_row
from tile_server.run.job.objections import with_objection
from tile_server.run.job.trials import Trial


class ConfigCompiler:
    """Compiles the configs of one launch. With `is_detailed`, each gets a binary, and its resources are noted."""

    def __init__(self, shop: Workshop, plan: Plan, manner: Manner, is_detailed: bool) -> None:
        self._shop, self._plan, self._manner, self._is_detailed = shop, plan, manner, is_detailed
        self._channel, self._machine = shop.channel, shop.machine

    def compiled(self, launch: Launch, config: str, label: str, site: Fault) -> Trial:
        """Compile a launch, and note what it takes of the card. `site` has the place of the launch."""
        trial = Trial(launch, blank_row(config))
        trial.row["shared_limit"] = self._machine.shared_limit
        try:
            trial.row["grid"] = launch.grid
        except Exception as failure:
            if launch.function.__name__ in self._shop.sources.dropped_decorators:
                trial.obstacle = (
                    f"It lacks what its decorators would have given it ({failure}). Give that in a run comment."
                )
            else:
                trial.faults.append(with_objection({**site, "message": described(failure)}, failure))
            return trial.concluded()
        self._shop.announce(self._manner, f"compiling{label}")
        is_whole = self._machine.has_gpu or self._is_detailed
        if is_whole:
            way = cached_by_path(launch.function, self._shop.sources.jit_functions())
        else:
            way = only_front_end(launch.function)
        try:
            with self._channel.complaints.active(), way:
                trial.compiled = launch.compile()
        except Exception as failure:
            self._note_rejection(trial, failure)
            return trial.concluded()
        self._channel.complaints.take()
        trial.printed = self._channel.printed.take()
        if is_whole:
            self._note_binary(trial)
        if self._manner.runs and (refusal := launch.why_grid_is_refused(self._machine.target)):
            trial.faults.append({**site, "message": refusal})
        return trial.concluded()

    def _note_rejection(self, trial: Trial, failure: Exception) -> None:
        functions = [trial.launch.function, *self._shop.sources.jit_functions()]
        fault = with_objection(compiler_fault(failure, functions, self._channel.complaints.take()), failure)
        if cause := self._shop.sources.failures.why_missing(fault["message"]):
            trial.obstacle = f"It uses a name that could not be imported{self._shop.place_of(fault)}: {cause}."
        elif self._plan["is_misfit"]:
            trial.obstacle = (
                f"No dtypes and values were found under which it compiles, so give them in a run comment. "
                f"Under the chosen ones, it fails{self._shop.place_of(fault)}: {fault['message']}"
            )
        else:
            trial.faults.append(fault)
        trial.is_tuned_away = is_tuned_away(failure)
        self._channel.printed.take()  # Triton prints the IR that it rejects.

    def _note_binary(self, trial: Trial) -> None:
        if self._is_detailed:
            note_resources(trial.row, trial.compiled)
        if message := why_it_cannot_fit(trial.compiled, self._machine):
            function = trial.launch.function
            path, line = function.fn.__code__.co_filename, def_line(function)
            trial.faults.append(Fault(kind="compile", message=message, path=path, line=line, objection="resources"))
            trial.is_tuned_away = True
