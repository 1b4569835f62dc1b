"""The arguments that a run comment gives a host function, in place of those that were derived."""

from collections.abc import Mapping, Sequence

from tile_analysis.launch.run_comment import CommentedTensor
from tile_analysis.model.values import Symbolic, TupleValue, Value
from tile_analysis.run_inputs.argument_parts import integer_of
from tile_analysis.run_inputs.chosen_values import term_under
from tile_analysis.run_inputs.expressions import expression_for
from tile_analysis.run_inputs.obstacles import CannotPlan
from tile_analysis.run_inputs.records import (
    Plan,
    TensorPlan,
    dense_strides,
    is_float_tensor,
    resized,
)
from tile_analysis.symbolic import atoms
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import Term, constant


def with_given_arguments(plan: Plan, given: Mapping[str, Value], is_whole_call: bool) -> Plan:
    """The plan with a comment's arguments. Each size or float dtype that equalled one which they change follows it.

    If they are a whole call, the optional arguments that they leave out take their defaults.
    """
    function = plan["function"]
    assert function is not None
    integers = _integer_arguments(plan, given)
    plan = resized(plan, _changed_sizes(plan, given, integers))
    changed_dtypes = _changed_dtypes(plan, given)
    for tensor in plan["tensors"]:
        tensor["dtype"] = changed_dtypes.get(tensor["dtype"], tensor["dtype"])
    planned = {tensor["name"]: tensor for tensor in plan["tensors"]}

    def spelt(name: str, value: Value) -> str:
        if isinstance(value, TupleValue):
            return f"[{', '.join(spelt(f'{name}[{at}]', item) for at, item in enumerate(value.items))}]"
        if isinstance(value, Symbolic):
            return str(_evaluated([value.term], integers)[0])
        if not isinstance(value, CommentedTensor):
            return expression_for(name, value)
        planned[name] = _given_tensor(name, value, planned.get(name), integers, is_whole_call)
        return f"TENSORS[{name!r}]"

    if is_whole_call:
        for name in function["defaults"]:
            plan["arguments"].pop(name, None)
    plan["arguments"] |= {name: spelt(name, value) for name, value in given.items()}
    used = " ".join(plan["arguments"].values())
    plan["tensors"] = [tensor for name, tensor in planned.items() if f"TENSORS[{name!r}]" in used]
    return plan


def _integer_arguments(plan: Plan, given: Mapping[str, Value]) -> dict[str, int]:
    """Those of the plan, with the comment's in their place. The comment's sizes may name them."""
    integers = {name: int(text) for name, text in plan["arguments"].items() if text.isdigit()}
    for name, value in given.items():
        if (number := integer_of(value)) is not None:
            integers[name] = number
    return integers


def _evaluated(terms: Sequence[Term], integers: Mapping[str, int]) -> list[int]:
    numbers = {atoms.leaf(Kind.CONSTEXPR, name): constant(number) for name, number in integers.items()}
    return [term_under(term, numbers).value or 0 for term in terms]


def _changed_sizes(plan: Plan, given: Mapping[str, Value], integers: Mapping[str, int]) -> dict[int, int]:
    """From the plan's sizes to the comment's. A 1 is left out, since so many are equal by chance."""
    changes: dict[int, int] = {}
    for tensor in plan["tensors"]:
        value = given.get(tensor["name"])
        if isinstance(value, CommentedTensor) and value.sizes and len(value.sizes) == len(tensor["shape"]):
            changes.update(zip(tensor["shape"], _evaluated(value.sizes, integers), strict=True))
    for name, text in plan["arguments"].items():
        if name in given and text.isdigit():
            changes[int(text)] = integers[name]
    changes.pop(1, None)
    return changes


def _changed_dtypes(plan: Plan, given: Mapping[str, Value]) -> dict[str, str]:
    """From the plan's float dtypes to the comment's. The first tensor that is given decides."""
    floats = {tensor["name"]: tensor["dtype"] for tensor in filter(is_float_tensor, plan["tensors"])}
    changes: dict[str, str] = {}
    for name, value in given.items():
        if name in floats and isinstance(value, CommentedTensor) and value.dtype.is_float:
            changes.setdefault(floats[name], value.dtype.name)
    return changes


def _given_tensor(
    name: str,
    given: CommentedTensor,
    earlier: TensorPlan | None,
    integers: Mapping[str, int],
    is_whole_call: bool,
) -> TensorPlan:
    """The plan for a comment's tensor. What the comment leaves open is as in the `earlier` plan."""
    if given.sizes is not None:
        shape = _evaluated(given.sizes, integers)
    elif earlier:
        shape = earlier["shape"]
    else:
        raise CannotPlan(f"The shape of `{name}` cannot be derived, so give it, as in `{name}={given.dtype}[4, 8]`.")
    tensor = TensorPlan(
        name=name,
        dtype=given.dtype.name,
        shape=shape,
        strides=dense_strides(shape) if given.strides is None else _evaluated(given.strides, integers),
        storage=name,
        start=0,
        fill="randn",
        numbers=[],
        grows=given.sizes is None and earlier is not None and earlier["grows"],
        is_made_up=False,
    )
    if given.fill:
        tensor["fill"], tensor["numbers"] = given.fill.kind, list(given.fill.numbers)
    elif earlier and not is_whole_call:
        tensor["fill"], tensor["numbers"] = earlier["fill"], earlier["numbers"]
        tensor["is_made_up"] = earlier["is_made_up"]
    return tensor
