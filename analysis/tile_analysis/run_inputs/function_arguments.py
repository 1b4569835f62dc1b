"""The arguments of a host function, from what a draft has chosen for the launch that it leads to.

A draft speaks of the kernel's parameters. Each of those is made of the function's inputs, so its choices are read back
through the storages and the unknowns that both share.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from math import prod

from tile_analysis.db.definitions import Definition
from tile_analysis.db.parameters import annotation_text, annotations
from tile_analysis.host import tensors
from tile_analysis.host.values import HostDescriptor, HostList, HostTensor, Instance
from tile_analysis.model import dtypes
from tile_analysis.model.storages import Fill
from tile_analysis.model.values import NONE, UNKNOWN, Const, Symbolic, TupleValue, Value
from tile_analysis.run_inputs.access_terms import operands_of
from tile_analysis.run_inputs.argument_parts import tensors_in
from tile_analysis.run_inputs.calls import Entry, caller_parameters
from tile_analysis.run_inputs.chosen_values import term_under, value_under
from tile_analysis.run_inputs.drafts import Draft
from tile_analysis.run_inputs.expressions import expression_for
from tile_analysis.run_inputs.name_uses import NameUses
from tile_analysis.run_inputs.obstacles import CannotPlan
from tile_analysis.run_inputs.planned_kernel import PlannedKernel
from tile_analysis.run_inputs.records import (
    CONSTRUCTOR_PREFIX,
    TensorPlan,
    dense_strides,
    is_float_tensor,
    span_of_tensor,
)
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Op
from tile_analysis.symbolic.terms import Atom, Term, constant

_OPEN_SIZE = 16  # For an axis of which nothing is known.
_BY_ANNOTATION = {"bool": "False", "float": "0.5"}


class LaunchChoices:
    """What a draft has chosen, by the unknowns and the storages of the host code."""

    def __init__(self, kernel: PlannedKernel, draft: Draft) -> None:
        self.host, self.draft = kernel.host, draft
        self.host.facts = Facts()
        self.terms: dict[Atom, Term] = draft.scalars.chosen | draft.strides
        self.scalars: dict[Atom, Value] = {}
        self.tensors: list[tuple[HostTensor, TensorPlan]] = []
        given = kernel.comment.values
        for name, passed in draft.call.values.items():
            passed, final = value_under(passed, draft.scalars.chosen), draft.values.get(name)
            if name in given or final is None:
                continue
            if isinstance(passed, Symbolic) and passed.term.atom and not isinstance(final, HostTensor | Symbolic):
                self.scalars[passed.term.atom] = final
        passed_tensors = tensors_in(draft.call.values)
        for tensor, plan in zip(tensors_in(draft.scalars.values).values(), draft.tensors, strict=True):
            self._read_back(passed_tensors.get(plan["name"], tensor), tensor, plan)

    def _read_back(self, passed: HostTensor, typed: HostTensor, plan: TensorPlan) -> None:
        self.tensors.append((typed, plan))
        if passed.dtype.atom and len(tensors.possible_dtypes(self.host, passed.dtype)) > 1:
            self.terms.setdefault(passed.dtype.atom, typed.dtype)
        if typed.sizes is not None and len(typed.sizes) == len(plan["shape"]):
            for size, number in zip(typed.sizes, plan["shape"], strict=True):
                if size.atom and not size.atom.args:
                    self.terms[size.atom] = constant(max(number, self.terms.get(size.atom, constant(0)).value or 0))

    def passed_as(self, tensor: HostTensor) -> TensorPlan | None:
        """The plan for a kernel's argument that is this tensor, or a view or a copy of it."""
        plans = [plan for passed, plan in self.tensors if tensor.storage.name in passed.storage.candidates]
        return max(plans, key=span_of_tensor, default=None)

    def shaped_like(self, tensor: HostTensor) -> TensorPlan | None:
        return next((plan for passed, plan in self.tensors if passed.shaped_like == tensor.shaped_like), None)

    @property
    def main(self) -> TensorPlan | None:
        """The kernel's first tensor of floats, which a tensor that it never gets is made like."""
        return next(filter(is_float_tensor, self.draft.tensors), None)


class FunctionArguments:
    """Spells one function's arguments. Raises `CannotPlan` if it needs one that cannot be made."""

    def __init__(self, choices: LaunchChoices, entry: Entry, definition: Definition, is_example: bool) -> None:
        self._is_example = is_example  # The project's own call gives the sizes.
        self._choices, self._entry, self._definition = choices, entry, definition
        self._nones = operands_of(choices.draft.call.facts.conditions, Op.IS_NONE)
        self._uses = NameUses(definition.node)
        self.tensors: list[TensorPlan] = []
        self._names: dict[HostTensor, str] = {}  # One that is passed twice stays one.
        self.texts = dict(self._all())

    def _all(self) -> Iterator[tuple[str, str]]:
        signature = self._definition.signature
        if self._entry.built_with:
            for name, value in self._entry.built_with.inputs.items():
                yield CONSTRUCTOR_PREFIX + name, self._spelt(CONSTRUCTOR_PREFIX + name, value)
        implicit = set(signature.positional) - set(caller_parameters(self._definition))
        for name, value in self._entry.inputs.items():
            if name in implicit:
                continue
            if self._is_open(name, value) and name in signature.defaults:
                continue
            yield name, self._spelt(name, value)
        yield from self._in_place_of_none(signature.defaults)

    def _in_place_of_none(self, defaults: Mapping[str, ast.expr]) -> Iterator[tuple[str, str]]:
        """A number for each parameter whose default of None goes to the kernel, which needs a number."""
        draft = self._choices.draft
        for name in sorted(defaults.keys() & draft.values.keys()):
            if draft.call.values.get(name) == NONE != draft.values[name] and isinstance(draft.values[name], Const):
                yield name, expression_for(name, draft.values[name])

    def _is_open(self, name: str, value: Value) -> bool:
        """Whether the draft says nothing of it."""
        value = value_under(value, self._choices.terms)
        if not isinstance(value, Symbolic) or isinstance(value, Instance):
            return value is UNKNOWN
        tensor = tensors.as_tensor(value)
        return value.term.atom not in self._choices.scalars and not (tensor and self._choices.passed_as(tensor))

    def _spelt(self, name: str, value: Value) -> str:
        if isinstance(value, HostList) and value.items is not None:
            return f"[{', '.join(self._items(name, value.items))}]"
        if not (self._uses.is_tensor(name) and type(value) is Symbolic):  # A draft takes any unknown for a number.
            value = value_under(value, self._choices.terms)
        if isinstance(value, TupleValue) and not value.fields:
            return f"({' '.join(f'{item},' for item in self._items(name, value.items))})"
        if isinstance(value, Instance | HostDescriptor | TupleValue):
            raise CannotPlan(f"`{name}` is an object, which cannot be derived")
        if isinstance(value, Symbolic) and value.term in self._nones:
            return "None"
        if tensor := self._as_tensor(name, value):
            if tensor not in self._names:
                self._names[tensor] = name
                self.tensors.append(self._planned(name, tensor))
            return f"TENSORS[{self._names[tensor]!r}]"
        if isinstance(value, Symbolic) and value.term.atom in self._choices.scalars:
            return expression_for(name, self._choices.scalars[value.term.atom])
        if value is UNKNOWN or (isinstance(value, Symbolic) and not self._is_dtype(value)):
            return "None" if name in self._uses.tested_for_none else _BY_ANNOTATION.get(self._annotation(name), "1")
        return expression_for(name, value)

    def _items(self, name: str, items: Sequence[Value]) -> list[str]:
        return [self._spelt(f"{name}[{position}]", item) for position, item in enumerate(items)]

    def _is_dtype(self, value: Symbolic) -> bool:
        return len(tensors.possible_dtypes(self._choices.host, value.term)) == 1

    def _annotation(self, name: str) -> str:
        return annotation_text(annotations(self._definition).get(name))

    def _as_tensor(self, name: str, value: Value) -> HostTensor | None:
        """The value as a tensor, if the kernel gets it for one, the host code uses it as one, or it is declared so."""
        tensor = tensors.as_tensor(value)
        if tensor is None or not isinstance(value, Symbolic):
            return tensor
        is_used = tensors.surely_tensor(self._choices.host, value) or "Tensor" in self._annotation(name)
        return tensor if is_used or self._uses.is_tensor(name) or self._choices.passed_as(tensor) else None

    def _planned(self, name: str, tensor: HostTensor) -> TensorPlan:
        choices, passed = self._choices, self._choices.passed_as(tensor)
        sizes = None if tensor.sizes is None else [term_under(size, choices.terms).value for size in tensor.sizes]
        shape = _completed(sizes, passed or choices.shaped_like(tensor), choices.main)
        strides = [term_under(stride, choices.terms).value for stride in tensor.strides or ()]
        known_strides = [stride for stride in strides if stride is not None]
        dtype = dtypes.sole(tensors.possible_dtypes(choices.host, tensor.dtype))
        model = passed or choices.main
        likely_dtype = model["dtype"] if model else dtypes.FP32.name
        given = self._given_fill(tensor)
        fill = given or (Fill(passed["fill"], tuple(passed["numbers"])) if passed else Fill("randn"))
        is_of_indices = passed["is_made_up"] if passed else dtype is not None and dtype.is_int
        return TensorPlan(
            name=name,
            dtype=dtype.name if dtype else likely_dtype,
            shape=shape,
            strides=known_strides if len(known_strides) == len(shape) else dense_strides(shape),
            storage=f"{tensor.storage.name} {dtype}" if tensor.start.value is not None else name,
            start=max(tensor.start.value or 0, 0),
            fill=fill.kind,
            numbers=list(fill.numbers),
            grows=sizes is None or None in sizes or (passed is not None and passed["grows"] and not self._is_example),
            may_gain_axis=not self._is_example and self._uses.reads_only_leading_sizes(name),
            is_made_up=is_of_indices and not (given and given.numbers),
        )

    def _given_fill(self, tensor: HostTensor) -> Fill | None:
        """What the caller puts in it."""
        given = self._entry.fills.get(tensor.storage, tensor.storage.initial)
        if given and (given.numbers or given.kind in ("rand", "randn")):
            return given
        return None


def _completed(sizes: list[int | None] | None, own: TensorPlan | None, main: TensorPlan | None) -> list[int]:
    """A shape with no open size: as the kernel's own view of the tensor suggests, or else its main tensor."""
    model = own or main
    if sizes is None:
        return list(model["shape"]) if model else [_OPEN_SIZE]
    if model and len(model["shape"]) == len(sizes):
        return [other if size is None else size for size, other in zip(sizes, model["shape"], strict=True)]
    open_size = 1 if own else _OPEN_SIZE
    shape = [open_size if size is None else size for size in sizes]
    if own and None in sizes:  # The first open axis makes room for all the cells.
        shape[sizes.index(None)] = -(-span_of_tensor(own) // max(prod(shape), 1))
    return shape
