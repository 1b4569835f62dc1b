"""Stands in for Triton's launcher and autotuner during one execution, and makes each launch a trial."""

import contextlib
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import triton

from tile_analysis.run_inputs.records import Plan, TensorPlan, dense_strides, span_of_tensor
from tile_server.run.job.bench import Bench
from tile_server.run.job.buffers import LaunchedTensor, launched_tensors
from tile_server.run.job.channel import place_in
from tile_server.run.job.comparing import compare, tolerance_for
from tile_server.run.job.inputs import Inputs
from tile_server.run.job.jit_functions import def_line, layers_of
from tile_server.run.job.launches import CompiledStandIn, Launch
from tile_server.run.job.manners import Manner, Workshop
from tile_server.run.job.messages import Fault, LaunchRow, Refusal
from tile_server.run.job.patching import replaced
from tile_server.run.job.reference import Reference
from tile_server.run.job.trials import Trial, best_of
from tile_server.run.job.tuning import TunedLaunch, config_name, place_of_config, tuner_classes

_SHARE_FOR_CONFIGS = 0.5  # Of the timeout. No further config starts after that.
_MOST_GROWN_CELLS = 1 << 24


class Stopped(BaseException):
    """Ends the user's function early. It is no `Exception`, so that their handlers let it pass."""


class Grown(BaseException):
    """An input whose size was a guess has been lengthened in the plan, so the execution must start again."""


@dataclass
class Observed:
    """What the launches of one execution have shown."""

    trials: list[Trial] = field(default_factory=list)  # Of the examined launch.
    untried: list[str] = field(default_factory=list)  # The names of its other configs.
    config_count: int = 1
    distinct_configs: list[int] = field(default_factory=list)  # The first with each set of values, options apart.
    made: list[Trial] = field(default_factory=list)  # For each launch, the trial that counts.
    rows: list[LaunchRow] = field(default_factory=list)
    printed: str = ""  # By the host code, between the launches.

    @property
    def stopper(self) -> Trial | None:
        """The launch that failed, or could not be made, if any. It is the last."""
        return next((trial for trial in self.made if not trial.row["ok"]), None)


class Watcher:
    """Sees the launches of one execution."""

    def __init__(self, shop: Workshop, plan: Plan, manner: Manner, inputs: Inputs, may_grow: bool) -> None:
        self._shop, self._plan, self._manner, self._inputs, self._may_grow = shop, plan, manner, inputs, may_grow
        self.observed = Observed()
        self._bench: Bench | None = None  # While an autotuner's configs are tried.
        self._config = ("", "")  # The name of the current one, and how a stage mentions it.
        self._latest: Trial | None = None
        self._is_tuning = False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Inside, every launch and every call of an autotuner comes here."""

        def run(function: Any, /, *positional: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
            launch = Launch(function, positional, keywords, grid)
            if not warmup:
                self._on_launch(launch)
            return CompiledStandIn(launch, self._on_launch, self._shop.machine.has_gpu)

        def run_tuned(tuner: Any, /, *positional: Any, **keywords: Any) -> Any:
            return self._on_tuned_launch(TunedLaunch(tuner, positional, keywords))

        with contextlib.ExitStack() as stack:
            stack.enter_context(replaced(triton.JITFunction, "run", run))
            for tuner_class in set(tuner_classes()):
                stack.enter_context(replaced(tuner_class, "run", run_tuned))
            yield

    def _is_the_kernel(self, function: Any) -> bool:
        return self._shop.request["kernel"] is None or self._shop.sources.is_the_kernel(function)

    def _is_examined(self, function: Any) -> bool:
        return not self.observed.trials and self._is_the_kernel(function)

    def _bench_for(self, function: Any) -> Bench:
        is_examined, reference = self._is_examined(function), None
        if is_examined and self._plan["reference"] and not self._plan["is_reference_of_function"]:
            reference = Reference(self._plan["reference"], self._shop.sources.globals_of_kernel())
        return Bench(self._shop, self._plan, self._manner, is_examined, reference)

    def _on_launch(self, launch: Launch) -> None:
        if not (self._manner.runs or self._is_the_kernel(launch.function)):
            return
        self.observed.printed += self._shop.channel.printed.take()
        trial = self._latest = self._trial(self._bench or self._bench_for(launch.function), launch)
        if self._is_tuning and trial.results:
            trial.results.commit()
        elif self._bench is None:
            self._settle([trial])

    def _trial(self, bench: Bench, launch: Launch) -> Trial:
        """Compile a launch, and run it if the manner says so. Raises `Grown`."""
        name, label = self._config
        path, line = place_in(sys._getframe(), self._shop.request["sources"])
        if self._is_the_kernel(launch.function):
            launch = self._as_overruled(launch)
        else:
            label = f" `{launch.function.__name__}`"
        trial = bench.compiler.compiled(launch, name, label, Fault(kind="error", message="", path=path, line=line))
        if not (trial.row["ok"] and self._manner.runs):
            return trial
        try:
            tensors = self._tensors_of(launch)
        except TypeError as failure:
            trial.obstacle = f"It cannot be traced: {failure}."
            return trial.concluded()
        may_grow = self._may_grow and any(own["grows"] or own.get("may_gain_axis") for own in self._plan["tensors"])
        trial = bench.run(trial, tensors, label, may_grow)
        if may_grow and self._grow(trial):
            raise Grown
        return trial

    def _as_overruled(self, launch: Launch) -> Launch:
        """The launch with a tile twice as wide, if the manner asks for that."""
        name = self._manner.widened_tile
        return launch.with_arguments({name: 2 * launch.bound.arguments[name]}) if name else launch

    def _tensors_of(self, launch: Launch) -> list[LaunchedTensor]:
        """With what the plan knows of each. Of another kernel's, it knows only that made-up indices may steer them."""
        tensors = launched_tensors(launch.bound.arguments)
        traits, is_the_kernel = self._plan["traits"], self._shop.sources.is_the_kernel(launch.function)
        made_up = [tensor["name"] for tensor in self._plan["tensors"] if tensor["is_made_up"]]
        has_integers = any(not tensor.source.dtype.is_floating_point for tensor in tensors)
        for tensor in tensors:
            indices = traits["steered_by"].get(tensor.name, [])
            tensor.is_meant_as_output = is_the_kernel and tensor.name in traits["written"]
            if self._plan["function"] is None:
                tensor.steered_by = [name for name in indices if name in made_up]
            elif (is_the_kernel and indices) or (not is_the_kernel and has_integers):
                tensor.steered_by = made_up
        return tensors

    def _grow(self, trial: Trial) -> bool:
        """Lengthen each input whose size was a guess that the launch went past."""
        has_grown = False
        for region in trial.regions:
            owner, source = self._inputs.owner_of(region.tensor.source), region.tensor.source
            if owner and region.reach > region.tensor.span:
                cells = int(source.storage_offset()) - owner["start"] + region.reach
                has_grown |= _add_axis(owner, cells) or (owner["grows"] and _lengthen(owner, cells))
        return has_grown

    def _on_tuned_launch(self, tuned: TunedLaunch) -> Any:
        """The examined launch tries every config. Any other takes the first that works."""
        layers, configs = layers_of(tuned.tuner), tuned.configs()
        is_skipped = not layers or not (self._manner.runs or self._is_the_kernel(layers[-1]))
        if self._bench is not None or tuned.keywords.get("warmup") or is_skipped:
            return tuned.run_under(configs[0])
        is_examined = self._is_examined(layers[-1])
        tries_all = is_examined and self._manner.config is None
        if is_examined:
            self.observed.config_count = len(configs)
            firsts = {repr(config.kwargs): number for number, config in reversed(list(enumerate(configs)))}
            self.observed.distinct_configs = sorted(firsts.values()) if self._shop.request["config"] is None else []
        if self._is_the_kernel(layers[-1]):
            configs = self._in_order(configs)[: self._manner.most_configs]
        self._bench = self._bench_for(layers[-1])
        try:
            tried = list(self._try_configs(tuned, configs, tries_all))
        finally:
            self._bench, self._config = None, ("", "")
        trials = [trial for _, trial, _ in tried]
        config, best, result = tried[trials.index(best_of(trials))]
        if tries_all:
            self.observed.untried = [config_name(config) for config in configs[len(tried) :]]
            others = [other for other, trial, _ in tried if trial.row["ok"] and other is not config]
            if others and all(trial.row["ok"] or trial.is_tuned_away for trial in trials):
                self._check_tuning(tuned, [config, others[0]], best)
        tuned.tuner.best_config = config
        self._settle(trials if tries_all else [best])
        return result

    def _in_order(self, configs: list[Any]) -> list[Any]:
        """The configs from the manner's on, or the only one that the user wants."""
        wanted, first = self._shop.request["config"], (self._manner.config or 0) % len(configs)
        if wanted is None:
            return configs[first:] + configs[:first]
        if wanted > len(configs):
            raise Stopped(Refusal(f"There is no config {wanted}: the kernel has {len(configs)}."))
        return [configs[wanted - 1]]

    def _try_configs(self, tuned: TunedLaunch, configs: list[Any], tries_all: bool) -> Iterator[tuple[Any, Trial, Any]]:
        """Each config with its trial and with what the launch returned, until the GPU faults or time runs short."""
        best: Trial | None = None
        for number, config in enumerate(configs, 1):
            self._config = config_name(config), f" config {number} of {len(configs)}" if len(configs) > 1 else ""
            self._latest = None
            result = tuned.run_under(config)
            trial = self._latest_trial()
            trial.row["place"] = place_of_config(config)
            yield config, trial, result
            rivals = [best, trial] if best else [trial]
            best = best_of(rivals)
            for rival in rivals:
                if rival is not best and self._shop.machine.has_gpu:
                    rival.results = rival.tracer = None  # The copies of large tensors would add up.
            is_late = self._shop.seconds_left(_SHARE_FOR_CONFIGS) < 0
            if trial.broke_the_gpu or (not best.is_tuned_away and (is_late or not tries_all)):
                return

    def _latest_trial(self) -> Trial:
        if self._latest is None:
            raise RuntimeError("a layer below the autotuner did not launch its jit function")
        return self._latest

    def _check_tuning(self, tuned: TunedLaunch, configs: list[Any], settled: Trial) -> None:
        """Let the real autotuner try two configs. A kernel that updates its arguments must still give one result."""
        results = settled.results
        updated = [region.tensor for region in settled.regions if region.is_read and region.is_written]
        updated = [tensor for tensor in updated if tensor.name not in tuned.tuner.reset_to_zero]
        if results is None or not updated:
            return
        saved = [(stretch.own, stretch.own.clone()) for stretch in results.stretches.values()]
        self._bench, self._is_tuning = Bench(self._shop, self._plan, replace(self._manner, is_brief=True)), True
        try:
            tuned.tune_among(configs)
            for tensor in updated:
                tolerance = tolerance_for(self._plan, tensor.source, [], has_tf32=True)
                comparison = compare(tensor.source, results.copy_of(tensor.name), tolerance)
                if comparison.wrong:
                    settled.faults.append(_tuning_fault(settled, tensor.name, str(comparison)))
        finally:
            self._bench, self._is_tuning = None, False
            for own, before in saved:
                own.copy_(before)
            results.addressed.restore()
        settled.concluded()

    def _settle(self, trials: list[Trial]) -> None:
        """Let the best trial's results take effect, or stop the user's function if there is a fault."""
        best, observed = best_of(trials), self.observed
        if self._is_examined(best.launch.function):
            observed.trials = trials
        observed.made.append(best)
        path, line = place_in(sys._getframe(), self._shop.request["sources"])
        name = best.launch.function.__name__
        observed.rows.append(LaunchRow(kernel=name, path=path, line=line, grid=best.row["grid"], ok=best.row["ok"]))
        if not best.row["ok"] or not self._manner.runs or best.results is None:
            raise Stopped
        best.results.commit()
        best.results = None


def _tuning_fault(trial: Trial, name: str, difference: str) -> Fault:
    function = trial.launch.function
    message = (
        f"the autotuner runs the kernel on `{name}` again and again, so the first call's result is wrong {difference}. "
        f"Add it to `restore_value`"
    )
    return Fault(kind="tuning", message=message, path=function.fn.__code__.co_filename, line=def_line(function))


def _add_axis(tensor: TensorPlan, cells: int) -> bool:
    """Give a plan's tensor a last axis, if it may have one and the launch takes each of its cells for a whole row."""
    width, rest = divmod(cells, max(span_of_tensor(tensor), 1))
    is_dense = tensor["strides"] == dense_strides(tensor["shape"])
    if not tensor.pop("may_gain_axis", False) or rest or width < 2 or not is_dense or cells > _MOST_GROWN_CELLS:
        return False
    tensor["shape"] = [*tensor["shape"], width]
    tensor["strides"] = dense_strides(tensor["shape"])
    return True


def _lengthen(tensor: TensorPlan, cells: int) -> bool:
    """Make a plan's tensor span this many cells, if that is more than it does and not too many."""
    if not span_of_tensor(tensor) < cells <= _MOST_GROWN_CELLS:
        return False
    if tensor["shape"] and tensor["strides"] == dense_strides(tensor["shape"]):
        tensor["shape"][0] = math.ceil(cells / tensor["strides"][0])
    else:
        tensor["shape"], tensor["strides"] = [cells], [1]
    tensor["has_grown"] = True
    return True
