"""The values that only host code has. Numbers, None and tuples are the same values as in a kernel."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

from tile_analysis.index.definitions import ChunkIndex, Definition
from tile_analysis.index.objects import HostObject, JitFunction, PlainFunction
from tile_analysis.model.terms import ZERO, Kind, Term
from tile_analysis.model.values import External, Value
from tile_analysis.text.spans import Span

ELLIPSIS = External("builtins.Ellipsis")


@dataclass(eq=False)
class Scope:
    index: ChunkIndex  # The chunk whose code is running.
    names: dict[str, Value] = field(default_factory=dict)
    parent: "Scope | None" = None
    # The function whose locals lie beyond the outermost scope, and are known only from its text.
    enclosing: Definition | None = None

    @property
    def path(self) -> str:
        return self.index.chunk.path


@dataclass(frozen=True)
class HostTensor(HostObject):
    storage: str
    dtype: Term
    sizes: tuple[Term, ...] | None = None
    strides: tuple[Term, ...] | None = None
    contiguous: bool = False
    # While the rank is unknown, sizes are symbols of this kind named after `shaped_like`.
    shaped_like: str = ""
    kind: Kind = Kind.OPAQUE
    viewed: str = ""  # The storage of the tensor that this is a part of, if it is one.
    start: Term = ZERO  # Where in that it starts.


@dataclass(frozen=True)
class Extents(HostObject):
    """The `.shape` or `.stride()` of a tensor of unknown rank."""

    tensor: HostTensor
    are_strides: bool = False


@dataclass(frozen=True)
class HostDescriptor(HostObject):
    tensor: Value
    sizes: Value
    strides: Value
    block: Value


@dataclass(eq=False)
class Mutable(HostObject):
    owner: object  # Only the evaluation that made a container may change it: globals are shared through the cache.
    guards: int  # How many undecided conditions held when it was made.


@dataclass(eq=False)
class HostList(Mutable):
    items: list[Value] | None  # None once we have lost track.
    # Where conditions that we cannot decide say which items it has: all that it may have.
    candidates: list[Value] | None = None

    def describe(self) -> str:
        return "a list"


@dataclass(eq=False)
class HostDict(Mutable):
    entries: dict[Value, Value]
    is_open: bool = False  # It may have further keys.
    missed: list[tuple[Value, Span]] | None = None  # If a list, it collects the keys that would raise KeyError.

    def describe(self) -> str:
        return "a dict"


@dataclass(frozen=True, eq=False)
class Closure(PlainFunction):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    index: ChunkIndex
    defaults: Mapping[str, Value] | None = None  # None: evaluate them when it is called.

    @property
    def definition(self) -> Definition | None:
        return self.index.definitions.get(self.node)


@dataclass(frozen=True, eq=False)
class Partial(Value):
    """A bound method, `functools.partial`, or a decorator that waits for its function."""

    function: Value
    positional: tuple[Value, ...] = ()
    keywords: Mapping[str, Value] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Static(Value):
    function: Value


@dataclass(frozen=True, eq=False)
class Accessor(Value):
    """A `property` or a `classmethod`."""

    function: Value
    is_property: bool
    setter: Value | None = None


@dataclass(frozen=True, eq=False)
class HostClass(HostObject):
    members: Mapping[str, Value]
    bases: tuple[Value, ...]

    def describe(self) -> str:
        return "a class"

    @property
    def sole_base(self) -> "HostClass | None":
        return self.bases[0] if len(self.bases) == 1 and isinstance(self.bases[0], HostClass) else None

    @property
    def names(self) -> list[str]:
        return [*self.members, *(name for base in self.bases if isinstance(base, HostClass) for name in base.names)]

    def find(self, name: str) -> Value | None:
        inherited = (base.find(name) for base in self.bases if isinstance(base, HostClass))
        return self.members.get(name) or next(filter(None, inherited), None)


@dataclass(frozen=True, eq=False)
class Config(HostObject):
    values: Mapping[str, Value]
    options: Mapping[str, Value]  # `num_warps` and the like.
    is_open: bool
    has_hook: bool
    span: Span


@dataclass(frozen=True, eq=False)
class Autotune(Value):
    configs: tuple[Config, ...] | None
    span: Span
    # Some configs may never run: a function prunes them, or the list depends on the machine.
    may_prune: bool = False
    named_parameters: tuple[tuple[str, str], ...] = ()  # Such as ("key", "N").
    may_restore: bool = False  # A hook, or an option that we cannot read, may put arguments back between runs.
    is_one_of_several: bool = False  # A condition picks one list of configs, and all of that list are run.


@dataclass(frozen=True, eq=False)
class Heuristics(Value):
    functions: Mapping[str, Value] | None


@dataclass(frozen=True, eq=False)
class Kernel(Value):
    """A jit function under its decorators, outermost first. None is a decorator that we do not know."""

    function: JitFunction
    layers: tuple[Autotune | Heuristics | None, ...] = ()
    misplaced: Span | None = None  # An `autotune` or `heuristics` below `jit`.


@dataclass(frozen=True, eq=False)
class Launcher(Value):
    """`kernel[grid]`"""

    kernel: Kernel
    grid: Value
    span: Span


@dataclass
class Arguments:
    positional: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)
    # A `*` or a `**` that we could not see through. The positional arguments are those before it.
    more_positional: bool = False
    more_keywords: bool = False

    @property
    def is_complete(self) -> bool:
        return not (self.more_positional or self.more_keywords)

    @property
    def values(self) -> tuple[Value, ...]:
        return (*self.positional, *self.keywords.values())

    def get(self, position: int, name: str) -> Value | None:
        return self.positional[position] if position < len(self.positional) else self.keywords.get(name)
