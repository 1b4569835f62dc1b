"""The state of one evaluation of host code, which all the parts of the interpreter share."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from tile_analysis import limits
from tile_analysis.db.definitions import Definition
from tile_analysis.db.global_switches import Switch
from tile_analysis.db.project import Project
from tile_analysis.host.bookkeeping import Aliasing, GlobalsInUse, KnownTypes, Modules, OpenShapes
from tile_analysis.host.contents import Contents
from tile_analysis.host.hooks import LaunchHooks
from tile_analysis.host.kernel_parameters import Parameter
from tile_analysis.host.values import (
    Arguments,
    DeclaredTensor,
    HostClass,
    HostDict,
    HostList,
    Instance,
    MaybeTensor,
    Mutable,
    ObjectState,
    Scope,
    Untraced,
    unknown_tensor,
)
from tile_analysis.model.storages import Maker, Storage
from tile_analysis.model.values import UNKNOWN, Choice, Symbolic, Value
from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.atoms import part_of, symbol
from tile_analysis.symbolic.facts import Facts
from tile_analysis.symbolic.names import Name
from tile_analysis.symbolic.operations import Kind, Op
from tile_analysis.symbolic.terms import Atom, Term, constant, of_atom
from tile_analysis.syntax.imports import is_test_file
from tile_analysis.text.spans import Span


class Exit(Enum):
    """How a block is left other than by its end."""

    RETURN = auto()
    RAISE = auto()
    BREAK = auto()
    CONTINUE = auto()


class Abandoned(Exception):
    """The code surely raises here, as in `sys.exit()` or a helper's failed assertion."""


class OutOfSteps(Exception):
    """Ends the evaluation of one root. The launches found so far stand."""


class LeadsNowhere(Exception):
    """Ends the innermost call, which has taken long and launched nothing. It then counts as unseen code."""


class Branch(NamedTuple):
    """An undecided condition under which the current code is reached."""

    condition: Term
    # It tests a caller's value in a way that we cannot follow, so a launch behind it may never be made.
    blind: bool = False
    is_choice: bool = False  # It selects one of a value's alternatives, and is no `if` in the code.
    repeats: bool = False  # It is the body of a loop with an unknown number of passes.


@dataclass
class HostFrame:
    """One call that is under way. The first frame stands for the root itself."""

    definition: Definition | None
    call: Span | None
    branches_at_entry: int
    first_step: int = 0
    deadline: int | None = None  # The step at which it is given up, unless a launch is made before.
    returns: list[tuple[Term, Value]] = field(default_factory=list)
    facts_at_return: Facts | None = None  # At the latest `return`.
    left_loop: bool = False  # An undecided `break` or `continue` was passed.
    jumps: list[dict[str, Value]] = field(default_factory=list)  # The names at each `break` and `continue` so far.


class Resolver(Protocol):
    """Gives the values that are the same in every evaluation. `GlobalValues` implements it."""

    project: Project

    def free_name(self, path: str, enclosing: Definition | None, name: str) -> Value | None:
        """A name of an enclosing function or of the file, or None if nothing binds it."""

    def module_member(self, path: str, name: str) -> Value | None:
        """A global or a submodule of the module in this file."""

    def defined(self, definition: Definition) -> Value:
        """A function under its decorators."""

    def class_around(self, method: Definition) -> HostClass | None:
        """The class in whose body a method stands, without its decorators. A base other than `Module` is unknown."""

    def declared_tensors(self, definition: Definition) -> Mapping[str, DeclaredTensor]:
        """The parameters of a plain function that are annotated as tensors."""

    def default_of(self, definition: Definition, name: str) -> Value:
        """The value of a parameter's default."""

    def parameters(self, definition: Definition) -> list[Parameter]:
        """Those of a jit function."""


class Host(LaunchHooks, ABC):
    """One evaluation: where it has got to, and what it knows there.

    The parts of the interpreter are functions that take it. They reach one another through its abstract methods, which
    `HostInterpreter` fills in.
    """

    def __init__(self, resolver: Resolver, scope: Scope, label: str, records: bool) -> None:
        """With `records`, functions are entered even if they launch kernels."""
        # What is evaluated.
        self.resolver = resolver
        self.label = label  # Keeps this evaluation's symbols apart from those of others.
        self.identity = object()  # Marks the instances that it makes, without keeping it alive.
        self.home = scope.path if records else None  # The root's file, if launches are recorded.
        self.script: Scope | None = None  # The globals so far, while a file is evaluated from the top.
        self.root: Definition | None = None  # The function at which this evaluation starts, if any.
        self.wanted: str | None = None  # The one global that this evaluation is for, if any.

        # Where it has got to.
        self.scope = scope
        self.span = scope.index.chunk.span(ast.Pass())  # The latest call or subscript.
        self.callee: ast.expr | None = None  # The function of the call that was last begun.
        self.frames = [HostFrame(None, None, 0)]
        self.branches: tuple[Branch, ...] = ()
        self.facts = Facts()
        # For each `try` with handlers that is under way: has a check that we cannot follow had the chance to raise?
        self.handlers: list[bool] = []
        self.steps = 0
        self.most_steps = limits.HOST_STEPS
        self.last_launch = -1  # The step at which it was made.
        self.given_up: set[Definition] = set()  # The functions that have been seen to lead nowhere.

        # What the code has shown about its unknown values.
        self.used_as_tensor: set[Atom] = set()
        self.required_tensors: set[Atom] = set()  # Inputs that are declared as tensors, and not as optional ones.
        self.signed: set[Atom] = set()  # Those that are negative at times.
        self.maybe_restricted: set[Name] = set()  # The inputs that unseen code may check, so no witness chooses them.
        self.machine_tests: dict[Term, ast.expr] = {}  # The conditions on which no argument bears, with their source.
        self.axes_named: dict[Name, set[int]] = {}  # For each tensor of unknown rank, the axes that are asked for.

        self.aliasing = Aliasing()
        self.shapes = OpenShapes()
        self.globals = GlobalsInUse()
        self.contents = Contents()
        self.types = KnownTypes()
        self.modules = Modules()
        self.names_made: list[Name] = []
        self._unknown_objects: dict[Term, ObjectState] = {}
        self._abridged: dict[Term, Term] = {}

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value:
        """The value of an expression in the current scope."""

    @abstractmethod
    def execute(self, block: Sequence[ast.stmt]) -> Exit | None:
        """Evaluate statements in order. Returns how they surely leave the block, or None if they may go on."""

    @abstractmethod
    def call(self, function: Value, arguments: Arguments) -> Value:
        """The result of calling any value. It raises `Abandoned` if the call surely raises."""

    @abstractmethod
    def storages_in(self, values: Sequence[Value]) -> frozenset[Name]:
        """The names of the storages that can be reached from these values."""

    def at(self, node: ast.AST) -> Span:
        return self.scope.index.chunk.span(node)

    def may_have_switched(self, switch: Switch) -> bool:
        """Whether this switch is thrown in the current file, in one that has called it, or in a test's conftest.py."""
        project, paths = self.resolver.project, [self.scope.path, self.home or self.scope.path]
        if self.home:
            paths += [frame.call.fragment.path for frame in self.frames if frame.call]
            paths += project.conftests(self.home) if is_test_file(self.home) else ()
        return any(project.throws_switch(path, switch) for path in dict.fromkeys(paths))

    def fresh_name(self, hint: str = "") -> Name:
        self.names_made.append(Name(hint, f"{self.label}.{len(self.names_made) + 1}"))
        return self.names_made[-1]

    def opaque(self, kind: type | None = None, hint: str = "") -> Symbolic:
        """A new unknown value. `kind` is its type if that is known, and `hint` is what messages call it."""
        term = symbol(Kind.OPAQUE, self.fresh_name(hint))
        return Symbolic(term, term, kind)

    def unknown_condition(self) -> Term:
        """A new condition, of which nothing is known."""
        return algebra.truth(self.opaque().term)

    def named(self, value: Value, hint: str) -> Value:
        """Give an unknown value an identity, so that its uses agree."""
        if isinstance(value, Untraced):
            return self.unseen(value.tensor.storage.candidates, hint)
        if isinstance(value, Choice):
            one, other = self.named(value.when_true, hint), self.named(value.when_false, hint)
            is_same = one is value.when_true and other is value.when_false
            return value if is_same else Choice(value.condition, one, other)
        return self.opaque(hint=hint) if value is UNKNOWN else value

    def reading(self, owner: Symbolic, part: str) -> Term | None:
        """A symbol for an item or the length of an unknown object. Reads agree until the object may have changed."""
        atom = owner.term.atom
        if atom is None or atom.args or owner.type is not None or atom.weight >= limits.NAME_WEIGHT:
            return None
        return part_of(atom, f"{atom.name.shown}{part}", f".{self.state_of(owner).item_changes}")

    def unseen(self, may_be: frozenset[Name], hint: str = "") -> MaybeTensor:
        """An unknown value that, if it is a tensor, may lie in one of these storages."""
        name = self.fresh_name(hint)
        term = symbol(Kind.OPAQUE, name)
        return MaybeTensor(term, term, tensor=unknown_tensor(Storage(name, Maker.UNSEEN, may_be)))

    def new_list(self, items: Sequence[Value] | None) -> HostList:
        """A list that this evaluation owns. None stands for items that are not known."""
        return HostList(self.label, len(self.branches), None if items is None else list(items))

    def new_dict(self, entries: dict[Value, Value], is_open: bool = False) -> HostDict:
        return HostDict(self.label, len(self.branches), entries, is_open)

    @property
    def is_behind_unknown_test(self) -> bool:
        """Whether getting here depends on a value that we cannot follow, such as a property of the machine."""
        return any(branch.condition.mentions(Kind.OPAQUE) for branch in self.branches)

    def condition_since(self, branches: int) -> Term:
        """The condition for getting here from the place at which there were so many branches."""
        return self.abridged(algebra.conjunction(*[branch.condition for branch in self.branches[branches:]]))

    def abridged(self, condition: Term) -> Term:
        """The condition, or an unknown flag in its place if it is long: that is rarely decided, and costly to try."""
        if condition.weight <= limits.CONDITION_WEIGHT:
            return condition
        if (verdict := self.facts.decide(condition)) is not None:
            return constant(verdict)
        if condition not in self._abridged:
            self._abridged[condition] = self.unknown_condition()
        return self._abridged[condition]

    def abridged_test(self, condition: Term) -> Term:
        """As `abridged`, but a long chain of `and` or `or` keeps its shortest members, such as `x.is_contiguous()`."""
        chain = condition.atom
        if condition.weight <= limits.CONDITION_WEIGHT or chain is None or chain.op not in (Op.AND, Op.OR):
            return self.abridged(condition)
        if (verdict := self.facts.decide(condition)) is not None:
            return constant(verdict)
        kept: list[Term] = []
        room = limits.CONDITION_WEIGHT // 2
        for member in sorted(chain.args, key=lambda member: member.weight):
            room -= member.weight
            if room >= 0:
                kept.append(member)
        connect = algebra.conjunction if chain.op is Op.AND else algebra.disjunction
        return connect(*kept, self.abridged(condition))

    def unabridged_facts(self) -> Facts:
        """The facts, with the short parts of each long condition whose flag they decide.

        A witness must keep to every check that a wrapper makes, however many there are.
        """
        facts = self.facts
        for condition, flag in reversed(self._abridged.items()):
            if algebra.is_condition(flag) and (holds := facts.decide(flag)) is not None:
                for part in algebra.operands(condition if holds else algebra.negation(condition)):
                    if part.weight <= limits.SELECTION_WEIGHT:
                        facts = facts.assume(part)
        return facts

    def condensed(self, term: Term) -> Term:
        """The term, with an unknown number in the place of each long selection.

        A size that is chosen in many steps would outgrow every address that it is part of.
        """

        def replace(atom: Atom) -> Term:
            if atom.weight <= limits.SELECTION_WEIGHT or not atom.args:
                return of_atom(atom)
            rebuilt = algebra.rebuild(atom, [self.condensed(argument) for argument in atom.args])
            if atom.op is not Op.SELECT:
                return rebuilt
            # The kernel makes a test for None too, and each of its cases needs the arm that goes with it.
            is_optional = atom.args[0].mentions(Op.IS_NONE) and len(atom.args[0].leaves) == 1
            if rebuilt.weight <= (limits.CONDITION_WEIGHT if is_optional else limits.SELECTION_WEIGHT):
                return rebuilt
            if rebuilt not in self._abridged:
                self._abridged[rebuilt] = self.opaque().term
            return self._abridged[rebuilt]

        return algebra.map_atoms(term, replace) if term.mentions(Op.SELECT) else term

    def condensed_in(self, terms: Iterable[Term]) -> tuple[tuple[Atom, Term], ...]:
        """Each unknown number that `condensed` has put into these terms, with its selection. Inner ones come first."""
        if not self._abridged:
            return ()
        wanted, found = {leaf for term in terms for leaf in term.leaves}, []
        for selection, short in reversed(self._abridged.items()):
            if short.atom in wanted and short.atom and not short.atom.args:
                found.append((short.atom, selection))
                wanted |= selection.leaves
        return tuple(reversed(found))

    def owns(self, container: Mutable) -> bool:
        """Whether this evaluation has made a container, and so may change it."""
        return container.owner == self.label

    def own_instance(self, value: Value | None) -> Instance | None:
        """The value, if it is an instance that this evaluation has made. Anyone may have changed any other since."""
        return value if isinstance(value, Instance) and value.maker is self.identity else None

    def state_of(self, value: Symbolic) -> ObjectState:
        """What this evaluation has done to an instance or to an unknown object."""
        if instance := self.own_instance(value):
            return instance.state
        state = self._unknown_objects.get(value.term)
        if state is None:
            state = self._unknown_objects[value.term] = ObjectState()
        return state

    @contextmanager
    def assuming(self, branch: Branch) -> Iterator[None]:
        """Take a branch for the length of a `with`. What is learnt inside is dropped at its end."""
        facts, branches = self.facts, self.branches
        self.facts, self.branches = facts.assume(branch.condition), (*branches, branch)
        try:
            yield
        finally:
            self.facts, self.branches = facts, branches

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer
