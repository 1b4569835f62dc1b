"""The entries of a call hierarchy, as plain data that outlasts the revision in which it was made."""

from enum import Enum, auto
from typing import NamedTuple

from tile_analysis.db.definitions import Definition
from tile_analysis.db.project import Project
from tile_analysis.ide.outline import extent_of
from tile_analysis.ide.usages.meanings import Scope
from tile_analysis.ide.usages.search import is_jit_function
from tile_analysis.ide.usages.uses import Uses
from tile_analysis.syntax.imports import module_name
from tile_analysis.text.spans import Location, Span


class EntryKind(Enum):
    JIT_FUNCTION = auto()
    FUNCTION = auto()
    METHOD = auto()
    SCRIPT = auto()  # One statement at the top level of a file.


class Address(NamedTuple):
    """What finds an entry's code again, even after edits above it."""

    path: str
    function: str  # Its name after those of the classes and the functions around it. Empty for a script.
    near: int  # The line that it was on.


class Entry(NamedTuple):
    """A function or a statement of a script, as the hierarchy lists it."""

    name: str
    kind: EntryKind
    extent: Location
    word: Location  # What to select. It lies inside `extent`.
    address: Address


class Edge(NamedTuple):
    """A caller or a callee, and the places of the calls, which are in the caller."""

    entry: Entry
    calls: list[Location]


class CallHierarchy:
    """Answers one request, from one revision of a project."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._uses = Uses(project)

    def entries_at(self, path: str, line: int, column: int) -> list[Entry]:
        return list(map(self._of_function, self._uses.functions_at(path, line, column)))

    def incoming(self, address: Address) -> list[Edge]:
        scope = self._scope_at(address)
        callers = self._uses.callers(scope.function) if scope and scope.function else {}
        edges = []
        for caller, words in callers.items():
            entry = self._of_function(caller.function) if caller.function else self._of_script(caller)
            edges.append(self._edge(entry, words))
        return edges

    def outgoing(self, address: Address) -> list[Edge]:
        scope = self._scope_at(address)
        callees = self._uses.callees(scope) if scope else {}
        return [self._edge(self._of_function(callee), words) for callee, words in callees.items()]

    def _edge(self, entry: Entry, words: list[Span]) -> Edge:
        return Edge(entry, list(map(self._uses.located, words)))

    def _scope_at(self, address: Address) -> Scope | None:
        module = self._project.module(address.path)
        if module is None:
            return None
        if not address.function:
            above = [index for index in module.indexes if module.first_lines[index.chunk] <= address.near]
            return Scope(above[-1], None) if above else None
        named = [function for function in module.definitions if _qualified_name(function) == address.function]
        nearest = min(named, key=lambda one: abs(self._uses.located(one.span).line - address.near), default=None)
        return Scope(nearest.index, nearest) if nearest else None

    def _of_function(self, function: Definition) -> Entry:
        kind = EntryKind.METHOD if function.class_name else EntryKind.FUNCTION
        if is_jit_function(self._project, function):
            kind = EntryKind.JIT_FUNCTION
        name = ".".join(filter(None, (function.class_name, function.name)))
        word = self._uses.located(function.span)
        address = Address(word.path, _qualified_name(function), word.line)
        return Entry(name, kind, extent=self._uses.located(extent_of(function)), word=word, address=address)

    def _of_script(self, scope: Scope) -> Entry:
        chunk = scope.owner.chunk
        extent = self._uses.located(chunk.span(chunk.statements[0]))
        start = extent._replace(end_line=extent.line, end_column=extent.column)
        address = Address(chunk.path, function="", near=extent.line)
        return Entry(module_name(chunk.path), EntryKind.SCRIPT, extent=extent, word=start, address=address)


def _qualified_name(function: Definition) -> str:
    outer = _qualified_name(function.outer) if function.outer else ""
    return ".".join(filter(None, (outer, function.class_name, function.name)))
