"""Where the imports of a project's files lead: back to a file's importers, and on to kernels."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

from tile_analysis.syntax.imports import Imported, module_name
from tile_server.workspace.files import ancestors
from tile_server.workspace.import_index import ImportIndex

Resolve = Callable[[str, str, int], str | None]


class ImportGraph:
    """An index with its imports resolved, as far as questions need. It holds until the files change."""

    def __init__(self, index: ImportIndex, resolve: Resolve, reported: Collection[str]) -> None:
        self._index, self._resolve, self._reported = index, resolve, reported
        self._whole_importers: dict[str, list[tuple[str, bool]]] = {}
        self._leading: dict[str, bool] = {}

    def importers(self, path: str, name: str, words_of: Callable[[str], str]) -> tuple[str, ...]:
        """See `Files.importers`. `words_of` gives a text that has each of a file's names, dotted as it is there."""
        found = set()
        for importer in self._index.mentioning(name):
            named = (item for item in self._index.imports[importer] if item.name == name)
            if any(path in (item.module, self._resolve(importer, item.module, item.level)) for item in named):
                found.add(importer)
        for importer, spelling in self._reaching_module(path, name):
            if importer not in found and spelling in words_of(importer):
                found.add(importer)
        return tuple(sorted(found - {path}))

    def _reaching_module(self, path: str, name: str) -> Iterator[tuple[str, str]]:
        """The files that import the module whole, or a package above it, each with the text that a use would have."""
        for importer, is_star in self._importing_whole(path):
            yield importer, "" if is_star else name  # A star passes the name on to other files without spelling it.
        for folder in ancestors(path):
            package = os.path.join(folder, "__init__.py")
            if package != path and package in self._index.imports:
                spelling = f"{module_name(path)}.{name}"
                yield from ((importer, spelling) for importer, _ in self._importing_whole(package))

    def _importing_whole(self, module: str) -> list[tuple[str, bool]]:
        """The files that have all of a module's members within reach, each with whether that is by a star."""
        if module not in self._whole_importers:
            word, found = module_name(module), set()
            for importer in self._index.mentioning(word):
                for item in self._index.imports[importer]:
                    if any(self._resolve(importer, name, item.level) == module for name in _modules_given(item, word)):
                        found.add((importer, item.name == "*"))
            self._whole_importers[module] = sorted(found)
        return self._whole_importers[module]

    @cached_property
    def _unreported_kernel_files(self) -> set[str]:
        return {path for path in self._index.kernel_files if path not in self._reported}

    def leads_to_kernels(self, start: str) -> bool:
        """See `Files.leads_to_kernels`. The answer holds for the files on the way too, and is kept for them."""
        if not self._unreported_kernel_files:
            return False
        imported_by: dict[str, str | None] = {start: None}
        pending = [start]
        for path in pending:
            if self._leading.get(path) or path in self._unreported_kernel_files:
                on_the_way: str | None = path
                while on_the_way is not None:
                    self._leading[on_the_way], on_the_way = True, imported_by[on_the_way]
                return True
            for found in self.files_imported(path, () if path in self._leading else self._index.imports.get(path, ())):
                if found not in imported_by:
                    imported_by[found] = path
                    pending.append(found)
        self._leading |= dict.fromkeys(pending, False)
        return False

    def files_imported(self, path: str, imports: Iterable[Imported]) -> Iterator[str]:
        for item in imports:
            for module in (item.module, item.as_module):
                if found := self._resolve(path, module, item.level):
                    yield found


def _modules_given(item: Imported, word: str) -> Iterator[str]:
    """The dotted names ending in `word` of the modules whose members an import puts within reach."""
    if item.name == word:
        yield item.as_module
    elif item.name == "*" and item.module.rpartition(".")[2] in (word, ""):
        yield item.module
    elif not item.name:
        parts = item.module.split(".")
        yield from (".".join(parts[: at + 1]) for at, part in enumerate(parts) if part == word)
