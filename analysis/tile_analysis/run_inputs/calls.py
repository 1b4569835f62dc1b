"""The launches of one kernel, with the values that the host passes, and a way to evaluate a wrapper again."""

import ast
import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tile_analysis.db.definitions import Definition
from tile_analysis.db.global_switches import Switch
from tile_analysis.db.modules import Module
from tile_analysis.host.bookkeeping import Aliasing
from tile_analysis.host.globals import GlobalValues
from tile_analysis.host.interpreter import script_scope
from tile_analysis.host.launch_options import OPTIONS
from tile_analysis.host.state import Abandoned, OutOfSteps
from tile_analysis.host.values import Arguments, Autotune, Closure, HostClass, Instance, Kernel, Scope, Static
from tile_analysis.launch import binding
from tile_analysis.launch.harness_parameters import parametrized_cases
from tile_analysis.launch.inputs import annotated_type
from tile_analysis.launch.interpreter import LaunchInterpreter
from tile_analysis.launch.tuned_parameters import tuned_names
from tile_analysis.limits import LimitExceeded
from tile_analysis.model.storages import Fill, Storage
from tile_analysis.model.values import UNKNOWN, Method, Symbolic, Value
from tile_analysis.run_inputs.argument_parts import integer_of, parts_of, tensors_in
from tile_analysis.symbolic.atoms import symbol
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.operations import Kind
from tile_analysis.symbolic.terms import Atom, Term, constant
from tile_analysis.syntax.trees import all_parameters
from tile_analysis.text.spans import Span

_MOST_CALLS = 32
_USUAL_OPTIONS = {"num_warps": 4, "num_stages": 2, "num_ctas": 1, "maxnreg": 255, "waves_per_eu": 0}


class Entry(NamedTuple):
    """A function on the way to a launch, and what it is called with."""

    function: Closure
    inputs: dict[str, Value]
    fills: Mapping[Storage, Fill | None]  # Of the storages written in place by then.
    built_with: "Construction | None" = None  # For a method, how its object was made.


class Construction(NamedTuple):
    """A call of a class."""

    host_class: HostClass
    inputs: dict[str, Value]  # Those of its `__init__`, without `self`.


@dataclass(frozen=True)
class Call:
    """One launch of the kernel, with the host's own values, from which the inputs of a run are derived."""

    kernel: Kernel
    values: Mapping[str, Value]  # By parameter or launch option. Those of configs and heuristics are not among them.
    # In it, a constexpr symbol stands for the parameter of that name: one that a config or a comment may set.
    grid: tuple[Term, ...] | None = None
    facts: Facts = field(default_factory=Facts)
    site: Span | None = None
    entries: tuple[Entry, ...] = ()  # The outermost first.
    callers: tuple[Span, ...] = ()
    is_sound: bool = True  # Its arguments match the kernel's parameters.
    fills: Mapping[Storage, Fill | None] = field(default_factory=dict)  # Of the storages written in place by then.
    guessed: frozenset[str] = frozenset()  # The tensors whose sizes are ours alone, and may be too small.
    unwritten: frozenset[Storage] = frozenset()  # The arguments' storages that nothing has written yet.


def is_autograd_method(definition: Definition) -> bool:
    """Whether it is the `forward` or the `backward` of an autograd function, which only `apply` may call."""
    names = ("forward", "backward")
    return definition.name in names and definition.has_decorator("staticmethod") and bool(definition.class_name)


def caller_parameters(definition: Definition) -> list[str]:
    """The positional parameters that a caller gives: all but `self`, `cls` and an autograd function's `ctx`."""
    if is_autograd_method(definition):
        is_implicit = definition.sibling("setup_context") is None
    else:
        is_implicit = bool(definition.class_name) and not definition.has_decorator("staticmethod")
    return definition.signature.positional[is_implicit:]


def input_named(name: str) -> Symbolic:
    """The symbol for a wrapper's parameter."""
    term = symbol(Kind.INPUT, name)
    return Symbolic(term, term)


def usual_options(call: Call) -> dict[Atom, Term]:
    """A usual value for each unknown that is passed on as a launch option, since those allow few values."""
    chosen = {}
    for name, number in _USUAL_OPTIONS.items():
        value = call.values.get(name)
        if isinstance(value, Symbolic) and (atom := value.term.atom) and not atom.args:
            chosen[atom] = constant(number)
    return chosen


def has_unread_configs(kernel: Kernel) -> bool:
    """Whether the kernel has an autotuner whose configs we cannot list."""
    return any(isinstance(layer, Autotune) and not layer.configs for layer in kernel.layers)


class Recorder(LaunchInterpreter):
    """Evaluates host code any number of times, and collects the launches of one kernel as `Call`s.

    `overridden` names the parameters that a run comment sets, on which the grid must stay open.
    """

    def __init__(self, world: GlobalValues, definition: Definition, overridden: set[str]) -> None:
        super().__init__(world, Scope(definition.index), "run")
        self.definition, self._overridden = definition, overridden
        self._entries: list[Entry] = []
        self._calls: list[Call] = []
        self._constructions: dict[Term, Construction] = {}  # By the object's identity.
        self.launched: dict[Definition, None] = {}  # Every kernel that an evaluation has come to.

    def may_have_switched(self, switch: Switch) -> bool:
        """A run asks for gradients itself, to reach the kernels of a `backward`."""
        return switch is Switch.GRADIENTS or super().may_have_switched(switch)

    def on_attribute_of_none(self) -> None:
        """These inputs, such as a default of None, are no way to call the wrapper."""
        raise Abandoned

    def call(self, function: Value, arguments: Arguments) -> Value:
        depth = len(self._entries)
        if arguments.is_complete and (entry := self._entry_for(function, arguments)):
            self._entries.append(entry)
        try:
            result = super().call(function, arguments)
        finally:
            del self._entries[depth:]
        if isinstance(function, HostClass) and isinstance(result, Instance) and arguments.is_complete:
            self._note_construction(function, result, arguments)
        return result

    def _entry_for(self, function: Value, arguments: Arguments) -> Entry | None:
        """What a call adds to the way to a launch. An `apply` counts as one call, to the end of its `backward`."""
        positional = arguments.positional
        if isinstance(function, Method) and isinstance(function.receiver, HostClass):
            forward = function.receiver.find("forward")
            function = forward.function if isinstance(forward, Static) else UNKNOWN
            if not isinstance(function, Closure) or not function.definition:
                return None
            inputs = dict(zip(caller_parameters(function.definition), positional, strict=False)) | arguments.keywords
            return Entry(function, inputs, dict(self.contents.refilled))
        if not isinstance(function, Closure) or not function.definition or is_autograd_method(function.definition):
            return None
        matched = function.definition.signature.match(positional, arguments.keywords)
        if matched.rest:
            return None
        owner = next(iter(matched.named.values()), None) if function.definition.class_name else None
        built_with = self._constructions.get(owner.term) if isinstance(owner, Instance) else None
        return Entry(function, matched.named | matched.unexpected, dict(self.contents.refilled), built_with)

    def _note_construction(self, host_class: HostClass, instance: Instance, arguments: Arguments) -> None:
        constructor = host_class.find("__init__")
        if isinstance(constructor, Closure) and constructor.definition:
            names = caller_parameters(constructor.definition)
            if len(arguments.positional) <= len(names):
                inputs = dict(zip(names, arguments.positional, strict=False)) | arguments.keywords
                self._constructions[instance.term] = Construction(host_class, inputs)
        elif not arguments.values:
            self._constructions[instance.term] = Construction(host_class, {})

    def before_launch(self, kernel: Kernel, grid: Value, arguments: Arguments) -> None:
        self.launched[kernel.function.definition] = None
        if kernel.function.definition is not self.definition or len(self._calls) >= _MOST_CALLS:
            return
        signature, site = self.definition.signature, self.span
        matched = signature.match(arguments.positional, arguments.keywords)
        values = matched.named | {name: value for name, value in matched.unexpected.items() if name in OPTIONS}
        visible = {
            name: values[name] if name in values and name not in self._overridden else _placeholder(name)
            for name in signature.names
        }
        is_sound = not (matched.rest or matched.doubled or {*matched.missing} - tuned_names(kernel))
        terms, self.span = binding.grid_under(self, kernel, grid, visible), site
        self._calls.append(
            Call(
                kernel,
                values,
                grid=terms,
                facts=self.facts,
                site=site,
                entries=tuple(self._entries),
                callers=self.callers,
                is_sound=is_sound,
                fills=dict(self.contents.refilled),
                unwritten=frozenset(filter(self._is_unwritten, [part.storage for part in tensors_in(values).values()])),
            )
        )

    def _is_unwritten(self, storage: Storage) -> bool:
        fill = self.contents.held_by(storage, self.branches)
        return fill is not None and fill.is_unwritten

    @contextlib.contextmanager
    def _afresh(self) -> Iterator[list[Call]]:
        """Start another evaluation, and yield the list of its launches. They stand however it ends."""
        self._calls, self.facts, self.branches, self.steps = [], Facts(), (), 0
        self.axes_named, self.shapes.counted, self.maybe_restricted = {}, set(), set()
        self.launches, self.aliasing = [], Aliasing()
        with contextlib.suppress(Abandoned, OutOfSteps, RecursionError, LimitExceeded):
            yield self._calls

    def value_of(self, expression: str) -> Value | None:
        """The value of an expression among the globals of the kernel's file, unless it raises."""
        with self._afresh():
            return self.evaluate(ast.parse(expression, mode="eval").body)
        return None

    def calls_from_script(self, module: Module) -> list[Call]:
        """The launches that the file makes when Python is started on it."""
        with self._afresh() as calls:
            self.execute_script(script_scope(module.indexes[0]), module.indexes)
        return calls

    def calls_from(self, entry: Entry) -> list[Call]:
        """The launches that a function makes with these inputs."""
        self.contents.refilled = dict(entry.fills)
        with self._afresh() as calls:
            self.call(self._callee(entry.function), Arguments([], dict(entry.inputs)))
        return calls

    def _callee(self, function: Closure) -> Value:
        """The function, or for the `forward` of an autograd function, its class's `apply`."""
        definition = function.definition
        if definition is None or not is_autograd_method(definition):
            return function
        with self.inside(Scope(definition.index, enclosing=definition.outer)):
            owner = self.evaluate(ast.parse(definition.class_name, mode="eval").body)
        return Method(owner, "apply") if isinstance(owner, HostClass) and definition.name == "forward" else function

    def again(self, call: Call, entry: Entry) -> Call | None:
        """The same launch, from a function on the way to it with other inputs."""
        calls = [found for found in self.calls_from(entry) if found.site == call.site]
        return next((found for found in calls if found.callers[:-1] == call.callers[: len(found.callers) - 1]), None)

    def entries(self, definition: Definition) -> tuple[Entry, Entry]:
        """Two ways to call a function that may lead to a launch: with its defaults, and with any inputs."""
        closure = Closure(definition.node, Scope(definition.index, enclosing=definition.outer), definition.index)
        signature, given = definition.signature, {}
        with self._afresh(), self.inside(closure.scope):
            given = min(parametrized_cases(self, definition), key=_unsuitability, default={})
        is_applied = is_autograd_method(definition) and definition.name == "forward"
        names = [*caller_parameters(definition), *signature.keyword_only] if is_applied else signature.names
        everything: dict[str, Value] = {
            parameter.arg: given.get(parameter.arg)
            or replace(input_named(parameter.arg), type=annotated_type(definition, parameter))
            for parameter in all_parameters(definition.node.args)
            if parameter.arg in names
        }
        needed = {name: value for name, value in everything.items() if name in given or name not in signature.defaults}
        return Entry(closure, needed, {}), Entry(closure, everything, {})


def _unsuitability(case: Mapping[str, Value]) -> tuple[int, int]:
    """Lower for a better test case. Sizes below 2 show little of a kernel, and large ones take long."""
    numbers = [number for _, part in parts_of(case) if (number := integer_of(part)) is not None]
    return sum(number < 2 for number in numbers), math.prod(max(number, 1) for number in numbers)


def _placeholder(name: str) -> Symbolic:
    """The symbol that stands for a parameter in a `Call`'s grid."""
    term = symbol(Kind.CONSTEXPR, name)
    return Symbolic(term, term, int)
