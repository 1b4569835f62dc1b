"""Comparing a launch's outputs with those of the function that the comment names."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch

from tile_analysis.run_inputs.records import Plan
from tile_server.run.job.buffers import Buffers
from tile_server.run.job.comparing import Comparison, compare, tolerance_for
from tile_server.run.job.exceptions import described
from tile_server.run.job.messages import Refusal


class Reference(NamedTuple):
    """The comment's expression, with the globals of the file in which it stands."""

    text: str
    file_globals: Mapping[str, Any]

    def __call__(self, keywords: Mapping[str, Any], inputs: Mapping[str, Any], device: torch.device) -> Any:
        """Raises `Refusal` if it fails."""
        try:
            with device:
                return _matched_call(eval(self.text, {"torch": torch, **self.file_globals}), keywords, inputs)
        except Exception as failure:
            raise Refusal(f"the reference `{self.text}` failed with {described(failure)}") from None


def _matched_call(function: Callable[..., Any], keywords: Mapping[str, Any], inputs: Mapping[str, Any]) -> Any:
    """Call the reference. A parameter gets the kernel's of its name, with or without `_ptr`, or else the next input."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return function(*inputs.values())
    by_stem = {name.lower().removesuffix("_ptr"): name for name in keywords}
    named = {
        parameter.name: parameter.name if parameter.name in keywords else by_stem.get(parameter.name.lower())
        for parameter in parameters
    }
    spare = [value for name, value in inputs.items() if name not in named.values()]
    positional, given = [], {}
    for parameter in parameters:
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += spare
        elif parameter.kind is not parameter.VAR_KEYWORD:
            name = named[parameter.name]
            if name is None and parameter.default is parameter.empty and not spare:
                raise TypeError(f"its parameter `{parameter.name}` is none of those that there are")
            if name:
                value = keywords[name]
            else:
                value = spare.pop(0) if parameter.default is parameter.empty else parameter.default
            if parameter.kind is parameter.KEYWORD_ONLY:
                given[parameter.name] = value
            else:
                positional.append(value)
    return function(*positional, **given)


def expected_by_name(reference: Reference, result: Any, outputs: list[str]) -> dict[str, Any]:
    """What a reference has returned, by the kernel's output that each part stands for."""
    results = list(result) if isinstance(result, tuple | list) else [result]
    expected = dict(result) if isinstance(result, dict) else dict(zip(outputs, results, strict=False))
    if len(results) > len(outputs):
        written = ", ".join(f"`{name}`" for name in outputs) or "none"
        raise Refusal(
            f"the reference `{reference.text}` returns {len(results)} results, and the kernel writes {written}"
        )
    return {name: value for name, value in expected.items() if value is not None}


def shaped_like(name: str, expected: Any, actual: torch.Tensor) -> torch.Tensor:
    try:
        return torch.as_tensor(expected, device=actual.device).reshape(actual.shape)
    except (RuntimeError, TypeError, ValueError):
        given = list(expected.shape) if hasattr(expected, "shape") else type(expected).__name__
        raise Refusal(f"the reference gives {given} for `{name}`, which is {list(actual.shape)}") from None


def compare_launch(
    reference: Reference, plan: Plan, arguments: Mapping[str, Any], after: Buffers, outputs: list[str], has_tf32: bool
) -> Iterator[tuple[str, Comparison]]:
    """Call the reference on fresh copies, and compare all that it returns or changes. Raises `Refusal`."""
    before = Buffers(list(after.tensors.values()), after.device)
    inputs = {name: before.copy_of(name) for name, own in before.tensors.items() if own.storage not in before.poisoned}
    with torch.no_grad():
        result = reference(before.in_place_of(arguments), inputs, before.device)
    if result is None:
        changed = before.changed_storages()
        names = [name for name, tensor in before.tensors.items() if name in outputs or tensor.storage in changed]
        expected = {name: before.copy_of(name) for name in names}
    else:
        expected = expected_by_name(reference, result, outputs)
    for name, value in expected.items():
        if name not in after.tensors:
            raise Refusal(f"the reference `{reference.text}` returns `{name}`, which is no tensor of the kernel's")
        actual = after.copy_of(name)
        in_use = [tensor.source for tensor in after.tensors.values()]
        yield name, compare(actual, shaped_like(name, value, actual), tolerance_for(plan, actual, in_use, has_tf32))
