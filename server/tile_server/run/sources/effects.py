"""Whether a run needs an import for what it changes, though the run reads no name from it."""

import ast
from collections.abc import Container

from tile_server.run.sources.changes import Change, changes_in, changes_on_import, globals_changed_by, with_definitions
from tile_server.run.sources.imports import Import
from tile_server.run.sources.outlines import Outline
from tile_server.run.sources.shelf import Shelf

_MOST_SEARCHED = 300  # Files that are read only to see what importing them changes.


class Effects:
    def __init__(
        self, shelf: Shelf, loaded: Container[str], used: Container[tuple[str, str]], strings: set[str]
    ) -> None:
        """The run's files, the globals that it reads in each, and its strings. All three grow as it is traced."""
        self._shelf, self._loaded, self._used, self._strings = shelf, loaded, used, strings
        self._changes: dict[str, list[Change]] = {}
        self._by_call: dict[tuple[str, str], tuple[set[str], list[Change]]] = {}

    def of_import(self, importer: Outline, found: Import, seen: set[str]) -> bool:
        """Whether the files that only this import would load, those in `seen` aside, change what the run depends on."""
        for path in self._shelf.files_run_by(importer.path, found):
            if path in seen or path in self._loaded or len(seen) >= _MOST_SEARCHED:
                continue
            seen.add(path)
            if (outline := self._shelf.outline(path)) is None:
                continue
            if path not in self._changes:
                self._changes[path] = changes_on_import(outline)
            if any(self._matters(outline, change) for change in self._changes[path]):
                return True
            if any(self.of_import(outline, inner, seen) for inner in outline.imports):
                return True
        return False

    def _matters(self, outline: Outline, change: Change) -> bool:
        origin = self._shelf.origin(outline.path, change.dotted, change.source.level)
        if origin is None:
            return change.affects_any_run(self._strings)
        home, name = origin
        functions = [statement for statement in home.lazy.get(name, ()) if isinstance(statement, ast.FunctionDef)]
        if not (functions and change.is_call):
            return (home.path, name) in self._used
        if (home.path, name) not in self._by_call:
            code = with_definitions(home, functions)
            self._by_call[home.path, name] = globals_changed_by(code), changes_in(home, code)
        changed_globals, changes = self._by_call[home.path, name]
        if any(
            (home.path, changed) in self._used and changed not in home.imported_names for changed in changed_globals
        ):
            return True
        return any(inner.affects_any_run(self._strings) for inner in changes)
