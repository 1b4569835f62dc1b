"""What host code puts in the tensors that it makes."""

from collections.abc import Mapping
from itertools import accumulate

from tile_analysis.launch.containers import items_of
from tile_analysis.launch.tensor_methods import CASTS
from tile_analysis.launch.values import Arguments, HostTensor
from tile_analysis.model.values import UNKNOWN, Const, External, Method, Value
from tile_analysis.plan.wishes import Fill

_PLAIN = {"zeros": Fill("full", (0,)), "zero": Fill("full", (0,)), "ones": Fill("full", (1,)), "empty": Fill("empty")}
_PLAIN |= {"randn": Fill("randn"), "rand": Fill("rand")}
_KEEPING = {*CASTS, "cuda", "clone", "contiguous", "detach", "requires_grad", "view", "reshape", "flatten"}


def _numbers(value: Value | None) -> tuple[float, ...] | None:
    """Of a number, or of nested lists of them."""
    if isinstance(value, Const):
        return (value.value,) if isinstance(value.value, int | float) and abs(value.value) < 2**63 else None
    parts = [_numbers(each) for each in items_of(value) or ()] or [None]
    return None if None in parts else tuple(number for part in parts for number in part or ())


def fill_made_by(function: Value, arguments: Arguments, known: Mapping[str, Fill]) -> Fill | None:
    """For a call that returned a tensor. `known` holds the fills of the storages so far."""
    positional = arguments.positional
    if isinstance(function, Method):
        name, source = function.name, function.receiver
    elif isinstance(function, External):
        name, source = function.path.removeprefix("torch."), next(iter(positional), UNKNOWN)
    else:
        return None
    name = name.removeprefix("new_").removesuffix("_like").removesuffix("_")
    earlier = known.get(source.storage) if isinstance(source, HostTensor) else None
    numbers = [number for each in positional if isinstance(each, Const) for number in _numbers(each) or ()]
    match name:
        case "full" | "fill" if value := _numbers(arguments.keywords.get("fill_value") or [UNKNOWN, *positional][-1]):
            return Fill("full", value[:1])
        case "tensor" | "as_tensor" if values := _numbers(source):
            return Fill("values", values)
        case "cumsum" if earlier and earlier.kind == "values":
            return Fill("values", tuple(accumulate(earlier.numbers)))
        case "arange" if len(positional) == 1 or len(numbers) == len(positional) > 1:
            return Fill("arange", (numbers[0] if len(positional) > 1 else 0, [*numbers, 1, 1, 1][2]))
        case "randperm" if numbers and numbers[0] > 0:
            return Fill("distinct", (0, numbers[0]))
        case "randint" if numbers and len(numbers) == len(positional) - ("size" not in arguments.keywords):
            low, high = (0, *numbers)[-2:]
            return Fill("randint", (low, high)) if low < high else None
    return earlier if name in _KEEPING else _PLAIN.get(name)
