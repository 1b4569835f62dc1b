"""An autotuner's configs, one at a time, and what trying them all does to a kernel's arguments."""

import contextlib
import copy
import functools
import sys
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, NamedTuple

import triton

from tile_server.run.job.channel import place_in
from tile_server.run.job.messages import Place
from tile_server.run.job.patching import replaced

_TRITONS_TUNING = triton.runtime.Autotuner.run  # A watcher takes its place.
_CONFIG_PLACES: dict[int, tuple[Any, Place]] = {}  # By identity. Each is held, so that no other takes its id.
_DEFAULT_OPTIONS = {"num_ctas": 1}


def tuner_classes(base: Any = triton.runtime.Autotuner) -> Iterator[type]:
    """Triton's autotuner, and the libraries' subclasses of it that choose a config in a way of their own."""
    if "run" in vars(base):
        yield base
    for subclass in base.__subclasses__():
        yield from tuner_classes(subclass)


def note_where_configs_are_made(paths: Container[str]) -> None:
    """From now on, each `triton.Config` remembers the user's line that makes it."""
    initialise = triton.Config.__init__

    @functools.wraps(initialise)
    def noting(config: Any, *arguments: Any, **keywords: Any) -> None:
        initialise(config, *arguments, **keywords)
        path, line = place_in(sys._getframe(), paths)
        if path and line:
            _CONFIG_PLACES[id(config)] = config, Place(path=path, line=line)

    triton.Config.__init__ = noting


def place_of_config(config: Any) -> Place | None:
    """A copy that a comment has changed goes by the original's place."""
    return _CONFIG_PLACES.get(id(getattr(config, "original", config)), (None, None))[1]


def config_name(config: Any) -> str:
    values = config.all_kwargs().items()
    return ", ".join(f"{name}={value}" for name, value in values if _DEFAULT_OPTIONS.get(name) != value)


class TunedLaunch(NamedTuple):
    """A call of an autotuner's `run`."""

    tuner: Any
    positional: tuple[Any, ...]
    keywords: Mapping[str, Any]  # With `grid` and `warmup`.

    @property
    def _named(self) -> dict[str, Any]:
        return dict(zip(self.tuner.arg_names, self.positional, strict=False))

    def configs(self) -> list[Any]:
        """Those that the tuner would try. A pruner often asks the card, which may not be there."""
        configs = list(self.tuner.configs)
        if len(configs) > 1:
            with contextlib.suppress(Exception), replaced(self.tuner, "nargs", self._named):
                configs = list(self.tuner.prune_configs(dict(self.keywords))) or configs
        return list({config_name(config): config for config in configs}.values())

    def run_under(self, config: Any) -> Any:
        """Launch as the tuner does once it has settled on this config: with the config's hook, and with no reset."""
        self.tuner.best_config = config
        if config.pre_hook is not None:
            config.pre_hook({**self._named, **self.keywords, **config.all_kwargs()})
        return self.tuner.fn.run(*self.positional, **self.keywords, **config.all_kwargs())

    def tune_among(self, configs: list[Any]) -> None:
        """Launch as the tuner does the first time, with its own hooks. Each config runs once, and the first wins."""
        times = iter(range(len(configs)))

        def run_once(launch: Callable[[], object], quantiles: object) -> list[int]:
            launch()
            return [next(times)]

        fresh = copy.copy(self.tuner)
        fresh.configs, fresh.cache, fresh.cache_results = configs, {}, False
        fresh.do_bench, fresh.early_config_prune, fresh.perf_model = run_once, None, None
        _TRITONS_TUNING(fresh, *self.positional, **self.keywords)
