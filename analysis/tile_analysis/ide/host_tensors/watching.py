"""A host interpreter that watches some nodes, and describes the tensors that they come to hold."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.db.definitions import ChunkIndex, Definition
from tile_analysis.db.modules import Module
from tile_analysis.host import aliases, tensors
from tile_analysis.host.hooks import LaunchCall
from tile_analysis.host.interpreter import script_scope
from tile_analysis.host.state import Branch, Exit, OutOfSteps, Resolver
from tile_analysis.host.values import Scope
from tile_analysis.ide.host_tensors.descriptions import Description, descriptions
from tile_analysis.launch.interpreter import LaunchInterpreter
from tile_analysis.launch.wrappers import evaluate_as_root
from tile_analysis.model.values import UNKNOWN, Choice, Value
from tile_analysis.symbolic.facts import Facts
from tile_analysis.text.spans import Span

Watched = ast.expr | ast.arg
_MOST_SIGHTINGS = 64  # In one pass through the function, as in a loop that is unrolled.


class Sighting(NamedTuple):
    """A tensor that a node has held."""

    node: Watched
    description: Description
    call: Span | None  # The root's call that has led there, if the node is not in the root itself.


@dataclass
class _Seen:
    """A value that is not yet described. Later lines, such as `M, N = x.shape`, may still tell more about it."""

    node: Watched
    value: Value
    facts: Facts
    branches: tuple[Branch, ...]
    names: dict[str, Value]  # The locals, as they were when those facts held.
    earlier: frozenset[str]  # Those that were bound when it was seen.


class Watch(NamedTuple):
    """Some nodes of one statement, or a parameter, and the function that they are in."""

    nodes: Collection[Watched]
    statement: ast.stmt | None
    owner: ChunkIndex
    function: Definition | None


class Observed(NamedTuple):
    """What one evaluation has shown."""

    sightings: list[Sighting]
    may_be_tensors: bool  # False if the nodes were seen to hold only numbers, tuples and the like.


def observe(resolver: Resolver, root: Definition | Module, watch: Watch) -> Observed:
    """Evaluate a function with any arguments, or a file as a script, as far as a hover can wait."""
    if isinstance(root, Module):
        scope = script_scope(root.indexes[0])
        host = _Watcher(resolver, scope, watch)
        host.result_of(partial(host.execute_script, scope, [index for index in root.indexes if index.script]))
    else:
        host = _Watcher(resolver, Scope(root.index, enclosing=root.outer), watch)
        evaluate_as_root(host, root)
    return Observed(list(dict.fromkeys(host.sightings)), host.has_seen_object or not host.has_seen_value)


class _Watcher(LaunchInterpreter):
    """Describes the watched values when the body that they are in ends, by all that it has established for them."""

    def __init__(self, resolver: Resolver, scope: Scope, watch: Watch) -> None:
        super().__init__(resolver, scope, "hover")
        self.most_steps = limits.HOVER_STEPS
        self.sightings: list[Sighting] = []
        self.has_seen_value = self.has_seen_object = False
        self._watch = watch
        self._passes = 0  # Through the watched function, when another calls it.
        self._seen: list[_Seen] = []
        self._depth = 0  # How many frames there are in the watched function, while it is under way.

    def on_launch(self, call: LaunchCall) -> None:
        """Bind nothing: a launch changes no tensor's type, and may have hundreds of configs."""
        self.last_launch = self.steps

    def evaluate(self, node: ast.expr) -> Value:
        value = super().evaluate(node)
        if node in self._watch.nodes and not _is_target(node):
            self._see(node, value)
        return value

    def execute(self, block: Sequence[ast.stmt]) -> Exit | None:
        function = self._watch.function
        is_body = block is function.node.body if function else block is self._watch.owner.script
        if not is_body:
            return self._step_through(block) if len(self.frames) == self._depth else super().execute(block)
        self._passes += bool(self.callers)
        if self._passes > limits.HOVER_CALLS_OF_A_CALLER:
            raise OutOfSteps
        self._depth = len(self.frames)
        for node in self._watch.nodes:
            if isinstance(node, ast.arg) and node.arg in self.scope.names:
                self._see(node, self.scope.names[node.arg])
        try:
            return self._step_through(block)
        finally:
            self._depth = 0
            self._describe()

    def _step_through(self, block: Sequence[ast.stmt]) -> Exit | None:
        for statement in block:
            ending = super().execute([statement])
            if statement is self._watch.statement and ending is None:
                self._see_targets()
            for seen in self._seen:
                if seen.branches == self.branches and ending is not Exit.RAISE:
                    seen.facts, seen.names = self.facts, seen.names | self.scope.names
            if ending:
                return ending
        return None

    def _see_targets(self) -> None:
        for node in self._watch.nodes:
            if isinstance(node, ast.Name | ast.Attribute) and _is_target(node):
                self._see(node, super().evaluate(node))

    def _see(self, node: Watched, value: Value) -> None:
        self.has_seen_value = True
        self.has_seen_object |= value is UNKNOWN or isinstance(value, Choice) or tensors.as_tensor(value) is not None
        if len(self._seen) < _MOST_SIGHTINGS:
            value = aliases.current(self, value)
            names = dict(self.scope.names)
            self._seen.append(_Seen(node, value, self.facts, self.branches, names, frozenset(names)))

    def _describe(self) -> None:
        facts, call = self.facts, next(reversed(self.callers), None)
        for seen in self._seen:
            self.facts = seen.facts
            found = descriptions(self, seen.value, self._steady_names(seen.names), seen.earlier)
            self.sightings += [Sighting(seen.node, description, call) for description in found]
        self.facts, self._seen = facts, []

    def _steady_names(self, names: dict[str, Value]) -> dict[str, Value]:
        """The locals that mean the same on every line, or else are only ever the same tensor under another layout."""
        function = self._watch.function
        if function is None:
            return {}
        bindings = function.local_bindings
        return {name: value for name, value in names.items() if _is_steady(name, bindings.get(name, ()))}


def _is_target(node: Watched) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store)


def _is_steady(name: str, bindings: Sequence[ast.stmt]) -> bool:
    again = (statement.value if isinstance(statement, ast.Assign) else statement for statement in bindings[1:])
    return all(isinstance(value, ast.Call) and ast.unparse(value) == f"{name}.contiguous()" for value in again)
