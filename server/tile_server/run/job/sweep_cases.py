"""The inputs that a sweep tries. Each differs from the first call's in one respect."""

import copy
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from tile_analysis.run_inputs.records import Plan, TensorPlan, dense_strides, is_float_tensor, resized
from tile_server.run.job.dtypes import retyped_plans
from tile_server.run.job.executions import Execution
from tile_server.run.job.inputs import UNMASKED_CELLS

_STRUCTURAL_SIZE = 4  # A last axis no longer than this holds pairs or coordinates, which code seldom asserts.
_LEAST_TILE, _MOST_TILES = 8, 3
_ROW_GAP = 16  # It keeps rows aligned.
_LARGE, _FAR_BELOW_ZERO = 100, -100
_MOST_CELLS = 1 << 22


class Aspect(Enum):
    """What a case changes."""

    NOTHING = auto()
    SIZE = auto()
    NUMBER = auto()  # An integer argument that is no size.
    OPTION = auto()
    DTYPE = auto()
    VALUES = auto()
    LAYOUT = auto()


@dataclass(frozen=True)
class Case:
    """One input of a sweep."""

    plan: Plan
    aspect: Aspect
    change: str = ""  # As a message says it: "with 65 for 64".
    is_thorough: bool = False  # It is run under each config, and with other contents in what is undefined.
    size: tuple[int, int] | None = None  # The old and the new.
    tensor: str | None = None  # The one whose layout is changed.
    dtype: str | None = None  # The new one.
    omits_argument: bool = False  # It passes None for an optional one.


def cases_around(base: Execution, variations: list[Plan]) -> list[Case]:
    """The likeliest to fail come first, since time may run out. Layouts are last: they would hide graver faults."""
    plan = base.plan
    sizes = [list(_size_cases(base, size)) for size in variable_sizes(plan)]
    by_turns = [case for turn in itertools.zip_longest(*sizes) for case in turn if case]
    first, rest = by_turns[: 3 * len(sizes)], by_turns[3 * len(sizes) :]
    dtypes = [Case(retyped, Aspect.DTYPE, f"in {dtype}", dtype=dtype) for dtype, retyped in retyped_plans(plan)]
    aspect = Aspect.OPTION if plan["function"] else Aspect.SIZE
    derived = [Case(other, aspect, "with other inputs") for other in variations if _same_entry(plan, other)]
    cases = [*first, *dtypes, *_option_cases(plan), *derived, *_value_cases(base), *_number_cases(plan), *rest]
    if plan["function"] and not plan["function"]["is_test"]:
        cases += _layout_cases(base)
    return [case for case in cases if sum(math.prod(own["shape"]) for own in case.plan["tensors"]) <= _MOST_CELLS]


def _same_entry(plan: Plan, other: Plan) -> bool:
    return plan["function"] == other["function"]


def _integers(plan: Plan) -> dict[str, int]:
    return {name: int(text) for name, text in plan["arguments"].items() if text.isdigit()}


def variable_sizes(plan: Plan) -> list[int]:
    """The sizes of a function's arguments that may change. Equal ones are taken for one size, and change together."""
    if plan["function"] is None:
        return []
    if not plan["tensors"]:
        return list(dict.fromkeys(number for number in _integers(plan).values() if number > 1))
    sizes, fixed = [], {0, 1}
    for tensor in plan["tensors"]:
        sizes += tensor["shape"]
        is_shared = sum(other["storage"] == tensor["storage"] for other in plan["tensors"]) > 1
        if is_shared or (tensor["fill"] == "values" and not is_float_tensor(tensor)):
            fixed.update(tensor["shape"])
    leading = {size for tensor in plan["tensors"] for size in tensor["shape"][:-1]}
    return [size for size in dict.fromkeys(sizes) if size not in fixed and (size > _STRUCTURAL_SIZE or size in leading)]


def _tiles(base: Execution) -> list[int]:
    trials = [*base.observed.trials, *base.observed.made]
    sizes = {size for trial in trials if trial.tracer for size in trial.tracer.tile_sizes if size >= _LEAST_TILE}
    return sorted(sizes, reverse=True)[:_MOST_TILES] or [_LEAST_TILE]


def _size_cases(base: Execution, size: int) -> Iterator[Case]:
    """Just past a tile, several tiles and a bit, 1 and 0; then multiples for a wrapper that wants those, and edges."""
    tiles = _tiles(base)
    nearest = min(tiles, key=lambda tile: abs(math.log(tile / size)))
    wanted = [nearest + 1, 3 * max(size, nearest) + 3, 1, size - 1, size + 1, 2 * size, size + 16, size // 2, 2]
    wanted += [edge for tile in tiles for edge in (tile + 1, tile - 1, tile, 2 * tile + 1)]
    plan = base.plan
    if any(tensor["shape"][:1] == [size] for tensor in plan["tensors"]) and not any(
        size in tensor["shape"][1:] for tensor in plan["tensors"]
    ):
        wanted.insert(3, 0)  # An empty batch is usual. A width of 0 is not.
    for position, new in enumerate(dict.fromkeys(new for new in wanted if new != size)):
        yield size_case(plan, size, new, is_thorough=position == 0)


def size_case(plan: Plan, old: int, new: int, is_thorough: bool = False) -> Case:
    return Case(resized(plan, {old: new}), Aspect.SIZE, f"with {new} for {old}", is_thorough, size=(old, new))


def _with_argument(plan: Plan, name: str, text: str) -> Plan:
    changed = copy.deepcopy(plan)
    changed["arguments"][name] = text
    used = " ".join(changed["arguments"].values())
    changed["tensors"] = [tensor for tensor in changed["tensors"] if f"TENSORS[{tensor['name']!r}]" in used]
    return changed


def _option_cases(plan: Plan) -> Iterator[Case]:
    """Each flag the other way, and each optional argument left out."""
    defaults = plan["function"]["defaults"] if plan["function"] else {}
    for name, text in (defaults | plan["arguments"]).items():
        other = {"True": "False", "False": "True"}.get(text, "None" if defaults.get(name) == "None" else text)
        if other != text and name not in plan["pinned"]:
            changed = _with_argument(plan, name, other)
            yield Case(changed, Aspect.OPTION, f"with `{name}={other}`", omits_argument=other == "None")


def _number_cases(plan: Plan) -> Iterator[Case]:
    """Other values for each integer argument of a function that is no size of its tensors."""
    if not (plan["function"] and plan["tensors"]):
        return
    sizes = {size for tensor in plan["tensors"] for size in tensor["shape"]}
    for name, number in _integers(plan).items():
        if number in sizes or number < 2:
            continue
        for new in dict.fromkeys((1, number // 2, number + 1)):
            yield Case(_with_argument(plan, name, str(new)), Aspect.NUMBER, f"with `{name}={new}`")


def _with_tensors(plan: Plan, changed: list[TensorPlan]) -> Plan:
    by_name = {tensor["name"]: tensor for tensor in changed}
    return {**plan, "tensors": copy.deepcopy([by_name.get(own["name"], own) for own in plan["tensors"]])}


def _value_cases(base: Execution) -> Iterator[Case]:
    """Only normal data is changed: a kernel that is given positive numbers may well need them."""
    plan = base.plan
    normal = [own for own in plan["tensors"] if is_float_tensor(own) and own["fill"] == "randn" and not own["numbers"]]
    if not normal:
        return
    for change, mean, deviation in (("with large values", 0, _LARGE), ("with values far below 0", _FAR_BELOW_ZERO, 1)):
        yield Case(_with_tensors(plan, [{**normal[0], "numbers": [mean, deviation]}]), Aspect.VALUES, change)
    for tensor in normal:
        if tensor["name"] in _padded_with_minus_infinity(base) and tensor["shape"][-1:] > [UNMASKED_CELLS]:
            masked = _with_tensors(plan, [{**tensor, "fill": "masked"}])
            yield Case(masked, Aspect.VALUES, f"with -inf in `{tensor['name']}`")


def _padded_with_minus_infinity(base: Execution) -> set[str]:
    regions = [region for trial in base.observed.made for region in trial.regions]
    owners = [base.inputs.owner_of(region.tensor.source) for region in regions if region.is_padded_with_minus_infinity]
    return {owner["name"] for owner in owners if owner}


def _layout_cases(base: Execution) -> Iterator[Case]:
    """One tensor of floats at a time: a slice of wider rows, a transpose, every other cell, or one row expanded."""
    plan = base.plan
    for tensor in filter(is_float_tensor, plan["tensors"]):
        shape, name = tensor["shape"], tensor["name"]
        is_shared = sum(other["storage"] == tensor["storage"] for other in plan["tensors"]) > 1
        if is_shared or math.prod(shape) < 2 or tensor["strides"] != dense_strides(shape):
            continue
        layouts = {"every other cell of a tensor": [2 * stride for stride in dense_strides(shape)]}
        if len(shape) > 1:
            *outer, columns, rows = dense_strides([*shape[:-2], shape[-1], shape[-2]])
            layouts = {"a slice of wider rows": dense_strides([*shape[:-1], shape[-1] + _ROW_GAP])}
            layouts["a transpose"] = [*outer, rows, columns]
        if name not in base.updated:
            layouts["expanded"] = [0, *dense_strides(shape)[1:]]
        for words, strides in layouts.items():
            strided = _with_tensors(plan, [{**tensor, "strides": strides}])
            yield Case(strided, Aspect.LAYOUT, f"where `{name}` is {words}", tensor=name)
