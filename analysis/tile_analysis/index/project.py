"""The files of a project, and a cache that recomputes a result only when something that it read has changed."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast

from tile_analysis.index.definitions import Binding
from tile_analysis.index.modules import Module

T = TypeVar("T")
_Question = tuple[Any, ...]  # A method of `Project` that reads the world, then its arguments.
_MOST_MODULES = 200


class Files(Protocol):
    """The only way from the analysis to the world."""

    def read(self, path: str) -> str | None:
        """The text of a file, from the editor if it is open there; None if it cannot be had."""

    def resolve(self, importer: str, module: str, level: int) -> str | None:
        """The file of the project that `from <level dots><module> import ...` means, if any."""


@dataclass
class _Entry:
    result: object
    answers: dict[_Question, object]
    verified: int


@dataclass(frozen=True)
class Snapshot:
    """The files that one revision read, from which another thread can make a project of its own."""

    modules: Mapping[str, Module] = field(default_factory=dict)
    imports: Mapping[tuple[str, str, int], str | None] = field(default_factory=dict)

    def read(self, path: str) -> str | None:
        return self.modules[path].text if path in self.modules else None

    def resolve(self, importer: str, module: str, level: int) -> str | None:
        return self.imports.get((importer, module, level))

    def project(self, *changed: Module) -> "Project":
        modules = {**self.modules, **{each.path: each for each in changed}}
        return Project(Snapshot(modules, self.imports), modules)


class Project:
    """Not thread-safe: one thread owns it."""

    def __init__(self, files: Files, parsed: Mapping[str, Module] | None = None) -> None:
        self._files = files
        self._revision = 0
        self._modules = dict(parsed or {})
        self._imports: dict[tuple[str, str, int], str | None] = {}
        self._current: dict[str, Module | None] = {}
        self._entries: dict[str, dict[Hashable, _Entry]] = {}
        self._recording: list[dict[_Question, object]] = []

    def refresh(self) -> None:
        """Start a new revision: files are read again when next needed, and stay fixed until the next call."""
        while len(self._modules) > _MOST_MODULES:
            self.forget(next(iter(self._modules)))
        self._revision += 1
        self._current, self._imports = {}, {}

    def forget(self, path: str) -> None:
        self._modules.pop(path, None)
        self._entries.pop(path, None)

    def drop_results(self, path: str) -> None:
        """Keep only the parse of a file that will not be checked again."""
        self._entries.pop(path, None)

    def sweep(self, path: str) -> None:
        """Drop the results for `path` that this revision has not used."""
        entries = self._entries.get(path, {})
        self._entries[path] = {key: entry for key, entry in entries.items() if entry.verified == self._revision}

    def module(self, path: str) -> Module | None:
        if path not in self._current:
            text, module = self._files.read(path), self._modules.pop(path, None)
            if text is not None:
                self._modules[path] = module if module and module.text == text else Module(path, text, module)
            self._current[path] = self._modules.get(path)
        return self._current[path]

    def snapshot(self) -> Snapshot:
        """Of what this revision has read."""
        return Snapshot({path: module for path, module in self._current.items() if module}, dict(self._imports))

    def bindings(self, path: str, name: str) -> tuple[Binding, ...] | None:
        """The statements that bind a global; None if functions change it or the file cannot be read."""
        return self._ask(Project._bindings, path, name)

    def resolve(self, importer: str, module: str, level: int) -> str | None:
        return self._ask(Project._resolve, importer, module, level)

    def global_names(self, path: str) -> tuple[str, ...]:
        return self._ask(Project._global_names, path)

    def has_text(self, path: str, text: str) -> bool:
        return self._ask(Project._has_text, path, text)

    def changes_attribute(self, path: str, name: str) -> bool:
        return self._ask(Project._changes_attribute, path, name)

    def distrust(self) -> None:
        """What is being computed depends on more than its key and the files, so it must not outlive this revision."""
        self._ask(Project._current_revision)

    def _current_revision(self) -> int:
        return self._revision

    def _bindings(self, path: str, name: str) -> tuple[Binding, ...] | None:
        module = self.module(path)
        return None if module is None or name in module.volatile else module.bindings.get(name, ())

    def _resolve(self, importer: str, module: str, level: int) -> str | None:
        path = self._imports[importer, module, level] = self._files.resolve(importer, module, level)
        return path

    def _global_names(self, path: str) -> tuple[str, ...]:
        module = self.module(path)
        return tuple(module.bindings) if module else ()

    def _changes_attribute(self, path: str, name: str) -> bool:
        module = self.module(path)
        return module is not None and name in module.changed_attributes

    def _has_text(self, path: str, text: str) -> bool:
        module = self.module(path)
        return module is not None and text in module.text

    def _ask(self, method: Callable[..., T], *arguments: object) -> T:
        answer = method(self, *arguments)
        if self._recording:
            self._recording[-1][method, *arguments] = answer
        return answer

    def cached(self, path: str, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute` may depend only on `key` and on what it asks this project."""
        entry = self._entries.setdefault(path, {}).get(key)
        if entry is None or not self._is_valid(entry):
            self._recording.append({})
            try:
                result = compute()
            finally:
                answers = self._recording.pop()
                if self._recording:
                    self._recording[-1].update(answers)
            entry = self._entries[path][key] = _Entry(result, answers, self._revision)
        elif self._recording:
            self._recording[-1].update(entry.answers)
        return cast(T, entry.result)

    def _is_valid(self, entry: _Entry) -> bool:
        if entry.verified != self._revision:
            if any(method(self, *arguments) != answer for (method, *arguments), answer in entry.answers.items()):
                return False
            entry.verified = self._revision
        return True
