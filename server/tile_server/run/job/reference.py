"""Comparing the outputs with those of the function that the comment names."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from tile_server.run.job.buffers import Buffers
from tile_server.run.job.loading import described
from tile_server.run.job.messages import Fault, Output, Refusal
from tile_server.run.job.outputs import as_number, comparable

# The largest error that matches, as a part of the largest expected value, by the width of the narrowest float in use.
_TOLERANCES = {1: 0.15, 2: 1e-2, 4: 1e-4, 8: 1e-9}
_BF16_TOLERANCE, _TF32_TOLERANCE = 3e-2, 1e-2


def _called(function: Callable[..., Any], keywords: Mapping[str, Any], inputs: Mapping[str, Any]) -> Any:
    """Its parameters are the kernel's by name, with or without `_ptr`. Any other takes the next input tensor."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return function(*inputs.values())
    by_stem = {name.lower().removesuffix("_ptr"): name for name in keywords}
    named = {each.name: each.name if each.name in keywords else by_stem.get(each.name.lower()) for each in parameters}
    spare = [value for name, value in inputs.items() if name not in named.values()]
    positional, given = [], {}
    for each in parameters:
        if each.kind is each.VAR_POSITIONAL:
            positional += spare
        elif each.kind is not each.VAR_KEYWORD:
            name = named[each.name]
            if name is None and each.default is each.empty and not spare:
                raise TypeError(f"its parameter `{each.name}` is none of the kernel's")
            value = keywords[name] if name else spare.pop(0) if each.default is each.empty else each.default
            given.update({each.name: value}) if each.kind is each.KEYWORD_ONLY else positional.append(value)
    return function(*positional, **given)


def _expected(
    buffers: Buffers, keywords: Mapping[str, Any], outputs: list[str], file_globals: Mapping[str, Any]
) -> dict[str, Any]:
    tensors, name = buffers.tensors, str(buffers.plan["reference"])
    inputs = {each["name"]: tensors[each["name"]] for each in buffers.plan["tensors"] if each["fill"] != "empty"}
    try:
        with torch.no_grad(), buffers.device:
            result = _called(eval(name, {"torch": torch, **file_globals}), keywords, inputs)
    except Exception as failure:
        raise Refusal(f"the reference `{name}` failed with {described(failure)}") from None
    if result is None:
        return {each: tensors[each] for each in outputs}
    results = list(result) if isinstance(result, tuple | list) else [result]
    expected = dict(result) if isinstance(result, dict) else dict(zip(outputs, results, strict=False))
    if len(results) > len(outputs) or not expected.keys() <= {*outputs}:
        raise Refusal(f"the reference `{name}` returns other results than the kernel's, which are {outputs}")
    return {name: value for name, value in expected.items() if value is not None}


def _tolerance(buffers: Buffers, output: torch.Tensor, has_tf32: bool) -> float:
    if (given := buffers.plan["tolerance"]) is not None or not output.dtype.is_floating_point:
        return given or 0.0
    floats = {each.dtype for each in buffers.storages.values() if each.dtype.is_floating_point}
    allowed = [_BF16_TOLERANCE if each == torch.bfloat16 else _TOLERANCES[each.itemsize] for each in floats]
    return max(*allowed, _TF32_TOLERANCE * has_tf32)


def compare_with_reference(
    buffers: Buffers,
    bind: Callable[[], Mapping[str, Any]],
    outputs: list[Output],
    file_globals: Mapping[str, Any],
    has_tf32: bool,
) -> Iterator[Fault]:
    """The reference gets the tensors as they were before the launch, so this overwrites the kernel's results."""
    results = {each["name"]: buffers.tensors[each["name"]].clone() for each in outputs}
    buffers.restore()
    try:
        expected = _expected(buffers, bind(), list(results), file_globals)
        for output in (each for each in outputs if each["name"] in expected):
            actual = results[output["name"]]
            _compare(output, actual, expected[output["name"]], _tolerance(buffers, actual, has_tf32))
    except Refusal as refusal:
        yield Fault(kind="error", message=str(refusal), path=None, line=None)
    for output in (each for each in outputs if each["matches"] is False):
        message = f"`{output['name']}` differs from the reference by up to {output['max_error']}"
        yield Fault(kind="reference", message=message, path=None, line=None)


def _compare(output: Output, actual: torch.Tensor, expected: Any, tolerance: float) -> None:
    try:
        wanted = comparable(torch.as_tensor(expected, device=actual.device)).reshape(actual.shape)
    except (RuntimeError, TypeError, ValueError):
        given = list(expected.shape) if hasattr(expected, "shape") else type(expected).__name__
        raise Refusal(f"the reference gives {given} for `{output['name']}`, which is {output['shape']}") from None
    actual = comparable(actual)
    agree = (actual == wanted) | (actual.isnan() & wanted.isnan())
    errors, finite = (actual - wanted).abs()[~agree], wanted[wanted.isfinite()]
    error = float(errors.max()) if len(errors) else 0.0
    output["max_error"] = as_number(error)
    output["matches"] = error <= tolerance * (float(finite.abs().max()) if len(finite) else 0.0)
