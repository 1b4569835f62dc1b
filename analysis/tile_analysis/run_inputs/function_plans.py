"""The plan for a call of a host function, with what the run comments say of it."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from tile_analysis.db.definitions import Definition
from tile_analysis.db.modules import Module
from tile_analysis.host import tensors
from tile_analysis.host.values import HostTensor
from tile_analysis.launch.run_comment import PREFIX, CommentedTensor, RunComment
from tile_analysis.model import dtypes
from tile_analysis.model.values import Value
from tile_analysis.run_inputs.called_functions import is_test, name_with_class, needs_an_object
from tile_analysis.run_inputs.calls import Entry, caller_parameters, is_autograd_method
from tile_analysis.run_inputs.chosen_values import term_under, value_under
from tile_analysis.run_inputs.function_arguments import LaunchChoices
from tile_analysis.run_inputs.given_arguments import with_given_arguments
from tile_analysis.run_inputs.planned_kernel import PlannedKernel, argument_terms
from tile_analysis.run_inputs.records import (
    FunctionPlan,
    Input,
    Origin,
    Plan,
    spelt_arguments,
    spelt_call,
)


def described_function(module: Module, definition: Definition, inner: Sequence[Entry] = ()) -> FunctionPlan:
    """How a job finds and calls a function. `inner` are those that follow it on the way to the launch."""
    on_the_way = [definition, *filter(None, (entry.function.definition for entry in inner))]
    defaults = definition.signature.defaults
    return FunctionPlan(
        name=name_with_class(definition),
        path=module.path,
        line=module.first_lines[definition.chunk] + definition.node.lineno - 1,
        kind=_kind_of(definition),
        is_test=is_test(definition),
        positional=caller_parameters(definition),
        defaults={name: repr(node.value) for name, node in defaults.items() if isinstance(node, ast.Constant)},
        has_backward=not is_test(definition) and any(map(is_autograd_method, on_the_way)),
    )


def _kind_of(definition: Definition) -> Literal["function", "method", "autograd"]:
    if is_autograd_method(definition):
        return "autograd"
    return "method" if needs_an_object(definition) else "function"


def agrees_with_comment(kernel: PlannedKernel, choices: LaunchChoices) -> bool:
    """Whether the wrapper's own launch passes all that the kernel's comment gives."""
    comment, draft = kernel.comment, choices.draft
    if comment.grid or kernel.made_by_job:
        return False
    known = choices.terms | argument_terms(draft.scalars.trace)
    for name, given in comment.values.items():
        passed = value_under(draft.call.values[name], choices.terms) if name in draft.call.values else None
        if not isinstance(given, CommentedTensor):
            if passed != value_under(given, known):
                return False
            continue
        if not isinstance(passed, HostTensor) or given.fill or given.strides or given.block:
            return False
        if dtypes.sole(tensors.possible_dtypes(kernel.host, passed.dtype)) != given.dtype:
            return False
        if given.sizes is not None and passed.sizes != tuple(term_under(size, known) for size in given.sizes):
            return False
    return True


def with_function_comment(plan: Plan, own: RunComment, of_kernel: RunComment, origin: Origin) -> Plan:
    """A function's finished plan: with its own comment and the kernel's `call=`, and with the rows of its report."""
    function, call = plan["function"], own.call or of_kernel.call
    assert function is not None
    given = {**own.values, **(call.values if call else {})}
    if given:
        plan = with_given_arguments(plan, given, is_whole_call=call is not None)
    if own.reference:
        plan["reference"], plan["is_reference_of_function"] = own.reference, True
    if own.rtol is not None or own.atol is not None:
        plan["rtol"], plan["atol"] = own.rtol, own.atol
    plan["seed"], plan["is_scrutinised"] = own.seed or plan["seed"], plan["is_scrutinised"] or call is not None
    plan["inputs"] = list(_rows(plan, given, origin))
    if call or not plan["comment"]:
        plan["comment"] = f"{PREFIX} call={spelt_call(function, spelt_arguments(plan))}"
    return plan


def _rows(plan: Plan, given: Mapping[str, Value], origin: Origin) -> Iterator[Input]:
    guessed = {tensor["name"] for tensor in plan["tensors"] if tensor["grows"] or tensor["is_made_up"]}
    for name, text in spelt_arguments(plan).items():
        own_origin = origin
        if name in given:
            own_origin = "comment"
        elif origin == "launch" and name in guessed:
            own_origin = "chosen"
        yield Input(name=name, value=text, origin=own_origin)
