"""The files of a workspace, with the project and the installed packages around the one that is being checked."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from tile_analysis import limits
from tile_analysis.db.files import Import
from tile_analysis.syntax.imports import imports_in
from tile_server.workspace.cache.scans import Scans
from tile_server.workspace.environment import Environments
from tile_server.workspace.files import WorkspaceFiles
from tile_server.workspace.import_graph import ImportGraph
from tile_server.workspace.project_index import OnProgress, ProjectIndex
from tile_server.workspace.projects import SearchArea, search_area
from tile_server.workspace.settings import Settings


def _ignore_progress(done: int, total: int) -> None:
    """The default. A lambda could not be sent to a worker process."""


class ProjectContext(WorkspaceFiles):
    """The analysis's `Files` for a whole project.

    It remembers which files exist and what they import. Call `distrust_disk` when that may have changed, and `enter`
    before each check. No answer depends on what has been asked before.
    """

    def __init__(self, roots: Sequence[str] = (), reported: Collection[str] = ()) -> None:
        """`reported` are the files whose diagnostics the user gets together. Replace it, and never change it."""
        super().__init__(roots)
        self.reported = reported
        # Of a command that checks an earlier revision: the files that differed. One that did not exist is empty.
        self.earlier_texts: dict[str, str] = {}
        # Whether a caller's file traces its own calls, though the kernel's file is reported and traces some of them.
        self.traces_every_caller = False
        self.on_progress: OnProgress = _ignore_progress
        self.updates_index = True  # Otherwise it is taken as it stands, even if empty.
        # All that the answers about imports depend on, besides the disk and the buffers' texts. Compare it by identity.
        self.view: object = None
        self._indexes: dict[object, ProjectIndex] = {}
        self._scans: dict[tuple[str | None, str], Scans] = {}  # The indexes of one area share them.
        self._areas: dict[tuple[str, ...], SearchArea] = {}  # By folder and roots.
        self._environments = Environments()
        self._is_file: dict[str, bool] = {}
        self._entered = ""
        self._top = ""  # Of the entered file's project.
        self._index: ProjectIndex | None = None
        self._is_index_current = False
        self._installed: list[str] = []
        self._unsaved: set[str] = set()  # The buffers that have no file yet.
        self._names: dict[str, set[str]] = {}  # By folder.
        self._found: dict[tuple[str, str], str | None] = {}  # By folder and module.
        self._resolved: dict[Import, str | None] = {}
        self._search_paths: dict[str, list[str]] = {}
        self._graph: ImportGraph | None = None
        self._graph_basis: object = None  # What it was made from.

    def distrust_disk(self) -> None:
        """Look at the disk again when next asked. Only the files that have changed are read again."""
        self._areas, self._environments, self._is_file = {}, Environments(), {}
        self.view, self._graph, self._is_index_current = None, None, False
        for index in self._indexes.values():
            index.distrust_disk()

    def enter(self, path: str, settings: Settings) -> None:
        """Answer for this file's project from now on, under the current buffers and roots."""
        self._entered, self._index, self._is_index_current, self._installed = path, None, False, []
        if os.path.isabs(path):
            self._enter_project(path, settings)
            self._installed = self._environments.packages(os.path.dirname(path), settings.runner.python)
        self._unsaved = {path for path in self.buffers if not self._is_on_disk(path)}
        view = self._index, self._installed, self._unsaved, list(self.roots)
        if view != self.view:
            self.view = view
            self._resolved, self._search_paths, self._names, self._found = {}, {}, {}, {}

    def _enter_project(self, path: str, settings: Settings) -> None:
        place = os.path.dirname(path), *self.roots
        if place not in self._areas:
            self._areas[place] = search_area(path, self.roots)
        area = self._areas[place]
        key = area, settings.exclude, settings.exclude and settings.root, settings.respects_gitignore
        if key not in self._indexes:
            stored_at = settings.cache_dir, area.folder
            self._indexes[key] = ProjectIndex(area, settings, self._scans.setdefault(stored_at, Scans(*stored_at)))
        self._top, self._index = area.folder, self._indexes[key]

    def current_index(self) -> ProjectIndex | None:
        """The index of the project that was entered. The first call reads the files that the cache lacks."""
        if self._index and self.updates_index and not self._is_index_current:
            self._index.update(self.buffers, self.on_progress)
            self._is_index_current = True
        return self._index

    def _current_graph(self) -> ImportGraph | None:
        index = self.current_index()
        if index is None:
            return None
        reported = () if self.traces_every_caller else self.reported
        basis = self.view, index.changes, reported
        if self._graph is None or basis != self._graph_basis:
            self._graph, self._graph_basis = ImportGraph(index, self._module_file, reported), basis
        return self._graph

    def importers(self, path: str, name: str) -> tuple[str, ...]:
        graph = self._current_graph()
        return graph.importers(path, name, self._words_of) if graph else ()

    def _words_of(self, path: str) -> str:
        if path in self.buffers or self._index is None:
            return self.read(path) or ""
        return self._index.dotted_words(path, self.read)

    def is_reported(self, path: str) -> bool:
        return path in self.reported and not self.traces_every_caller

    def leads_to_kernels(self, path: str) -> bool:
        graph = self._current_graph()
        if graph is None or self._index is None:
            return False
        if path in self._index.imports or path != self._entered:
            return graph.leads_to_kernels(path)
        # A file that is named or open is checked even if the project leaves it out.
        return any(map(graph.leads_to_kernels, graph.files_imported(path, imports_in(self.read(path) or ""))))

    def resolve(self, importer: str, module: str, level: int) -> str | None:
        path = self._module_file(importer, module, level)
        return path if path is None or self._is_worth_reading(path) else None

    def _module_file(self, importer: str, module: str, level: int) -> str | None:
        key = os.path.dirname(importer), module, level
        if key not in self._resolved:
            self._resolved[key] = super().resolve(importer, module, level) or self._installed_module(module, level)
        return self._resolved[key]

    def _installed_module(self, module: str, level: int) -> str | None:
        if level or module.partition(".")[0] in sys.stdlib_module_names:
            return None
        return self.find(module, self._installed)

    def _is_worth_reading(self, path: str) -> bool:
        """Whether to follow an import. The long files of a framework are many, and have nothing to do with kernels."""
        if "-packages" not in path or not any(path.startswith(folder + os.sep) for folder in self._installed):
            return True
        if "-packages" in self._top and path.startswith(self._top + os.sep):  # It is the package being checked.
            return True
        text = self.read(path) or ""
        return len(text) <= limits.INSTALLED_FILE_BYTES or "triton" in text

    def search_path(self, importer: str, level: int) -> Iterator[str]:
        if level:
            return super().search_path(importer, level)
        folder = os.path.dirname(importer)
        if folder not in self._search_paths:
            self._search_paths[folder] = self._folders_searched(importer)
        return iter(self._search_paths[folder])

    def _folders_searched(self, importer: str) -> list[str]:
        """The usual folders, with the project's packaged ones before the first that lies outside the project."""
        usual = list(super().search_path(importer, 0))
        packaged = self._index.packaged_folders() if self._index else []
        top = os.path.join(self._top, "")
        inside = list(takewhile(lambda folder: os.path.join(folder, "").startswith(top), usual))
        added = [place for folder in packaged for place in (folder, os.path.join(folder, "src"))]
        return list(dict.fromkeys([*inside, *added, *usual]))

    def find(self, module: str, folders: Iterable[str]) -> str | None:
        """As in `WorkspaceFiles`. Most folders lack even the module's first name, which their listing shows at once."""
        first = module.partition(".")[0]
        for folder in folders:
            if not first or first in self._names_in(folder):
                if (folder, module) not in self._found:
                    self._found[folder, module] = super().find(module, [folder])
                if found := self._found[folder, module]:
                    return found
        return None

    def _names_in(self, folder: str) -> set[str]:
        """The names of the modules and packages that a folder may hold, saved or not."""
        if folder not in self._names:
            top = os.path.join(folder, "")
            names = [path.removeprefix(top).partition(os.sep)[0] for path in self._unsaved if path.startswith(top)]
            with suppress(OSError, ValueError):
                names += os.listdir(folder or os.curdir)
            self._names[folder] = {name.removesuffix(".py") for name in names}
        return self._names[folder]

    def _exists(self, path: str) -> bool:
        return path in self.buffers or self._is_on_disk(path)

    def _is_on_disk(self, path: str) -> bool:
        if path not in self._is_file:
            self._is_file[path] = os.path.isfile(path)
        return self._is_file[path]
