"""What an execution calls: the plan's host function, or a bare launch of the kernel."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
import triton

from tile_analysis.run_inputs.records import CONSTRUCTOR_PREFIX, FunctionPlan, Plan
from tile_server.run.job.loading import Sources
from tile_server.run.job.messages import Refusal
from tile_server.run.job.patching import replaced


class Entry(NamedTuple):
    """Something to call with a plan's arguments."""

    call: Callable[[Mapping[str, Any]], Any]
    file_globals: Mapping[str, Any]  # Those over which the arguments are spelt.
    supplied: frozenset[str] = frozenset()  # The plan's arguments that a config or a heuristic sets after all.


def entry_for(plan: Plan, sources: Sources, device: torch.device) -> Entry:
    """Import what the plan calls. Raises `Refusal`."""
    if function := plan["function"]:
        return _function_entry(function, sources, device)
    module, layers = sources.kernel()
    own = [layer for layer in layers if isinstance(layer, triton.runtime.Autotuner | triton.runtime.Heuristics)]
    supplied = frozenset[str]().union(*map(_names_set_by, own))
    return Entry(lambda values: _launch(plan, [*own, layers[-1]], supplied, values), vars(module), supplied)


def _function_entry(function: FunctionPlan, sources: Sources, device: torch.device) -> Entry:
    file_globals = vars(sources.module(function["path"]))
    name, _, member = function["name"].partition(".")
    if name not in file_globals:
        why = sources.failures.blame(name) or "the file does not bind it"
        raise Refusal(f"`{name}` could not be defined: {why}.")

    def call(values: Mapping[str, Any]) -> Any:
        built_with = {key.removeprefix(CONSTRUCTOR_PREFIX): values[key] for key in values if "." in key}
        keywords = {key: value for key, value in values.items() if "." not in key}
        callee = file_globals[name]
        if function["kind"] == "autograd":
            return callee.apply(*_in_order(function, keywords))
        if function["kind"] == "method":
            callee = callee(**built_with)
            callee = callee.to(device) if isinstance(callee, torch.nn.Module) else callee
        leading = [keywords.pop(key) for key in itertools.takewhile(values.__contains__, function["positional"])]
        return (getattr(callee, member) if member else callee)(*leading, **keywords)

    return Entry(call, file_globals)


def _in_order(function: FunctionPlan, values: Mapping[str, Any]) -> list[Any]:
    """The arguments of an `apply`, which takes no keywords, with the defaults in any gaps."""
    names = function["positional"]
    while names and names[-1] not in values and names[-1] not in function["defaults"]:
        names = names[:-1]
    return [values[name] if name in values else eval(function["defaults"].get(name, "None")) for name in names]


def _names_set_by(layer: Any) -> set[str]:
    if isinstance(layer, triton.runtime.Heuristics):
        return set(layer.values)
    return {name for config in layer.configs for name in config.all_kwargs()}


def _launch(plan: Plan, layers: list[Any], supplied: frozenset[str], values: Mapping[str, Any]) -> None:
    """Launch the kernel through its own decorators. What the comment gives wins over their values."""
    pinned = {name: values[name] for name in plan["pinned"]}
    keywords = {name: value for name, value in values.items() if name not in supplied}
    # By position as far as may be: Triton takes keywords such as `grid` and `stream` for its own.
    leading = [keywords.pop(name) for name in itertools.takewhile(set(keywords).__contains__, layers[-1].arg_names)]

    def grid(arguments: Mapping[str, Any]) -> list[int]:
        return [int(eval(size, {**arguments, "next_power_of_2": triton.next_power_of_2})) for size in plan["grid"]]

    with contextlib.ExitStack() as stack:
        for layer in layers[:-1]:
            if isinstance(layer, triton.runtime.Heuristics):
                fixed = {name: lambda _, name=name: pinned[name] for name in pinned if name in layer.values}
                stack.enter_context(replaced(layer, "values", layer.values | fixed))
            else:
                stack.enter_context(replaced(layer, "configs", [_with_values(own, pinned) for own in layer.configs]))
        layers[0][grid](*leading, **keywords)


def _with_values(config: Any, values: Mapping[str, Any]) -> Any:
    changed = copy.copy(config)
    changed.original = config
    changed.kwargs = {name: values.get(name, value) for name, value in config.kwargs.items()}
    for option in (config.all_kwargs().keys() - config.kwargs.keys()) & values.keys():
        setattr(changed, option, values[option])
    return changed
