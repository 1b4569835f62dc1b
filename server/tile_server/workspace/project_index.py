"""The Python files of one project and their imports, kept in step with the disk and the editor."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice

from tile_analysis import limits
from tile_server.workspace.cache.scans import Scans
from tile_server.workspace.discovery import SourceTree, is_source_folder
from tile_server.workspace.files import Stamp, stamp_of
from tile_server.workspace.import_index import ImportIndex, scan_of
from tile_server.workspace.projects import PACKAGING_FILES, SearchArea
from tile_server.workspace.settings import Settings

# Is told how many of how many files have been read, or how many of 0 have been listed. It may raise, and the next scan
# then goes on from there.
OnProgress = Callable[[int, int], None]
_DOTTED_WORD = re.compile(r"[\w.]+")


class ProjectIndex(ImportIndex):
    """The index of the files in one search area that neither the settings nor git leave out."""

    def __init__(self, area: SearchArea, settings: Settings, scans: Scans) -> None:
        super().__init__()
        self._area, self._settings, self._scans = area, settings, scans
        self._versions: dict[str, str | Stamp] = {}  # What each file was indexed from: a buffer's text, or a stamp.
        self._buffered: set[str] = set()
        self._is_saved = False
        self.updates = 0  # How many texts it has taken.
        self._updated_at: dict[str, int] = {}
        self._dotted_words: dict[str, str] = {}
        self.distrust_disk()

    def distrust_disk(self) -> None:
        self._tree = SourceTree(self._area.folder, self._settings_of, self._area.only_subfolders)
        self._on_disk: dict[str, Stamp | None] | None = None
        self._packaged: list[str] | None = None

    def packaged_folders(self) -> list[str]:
        """The folders near the top that have a pyproject.toml or the like, such as `python` and `packages/ops`."""
        if self._packaged is None:
            is_open = self._area.only_subfolders is None
            self._packaged = list(self._packaged_under(self._area.folder, depth=2)) if is_open else []
        return self._packaged

    def update(self, buffers: Mapping[str, str], on_progress: OnProgress) -> None:
        """Bring the index up to date."""
        buffered = {path for path in buffers if path in (self._on_disk or ()) or self._would_hold(path)}
        on_disk, due = self._on_disk, buffered | self._buffered
        if on_disk is None:
            on_disk = {}
            for path in islice(self._tree.python_files(), limits.PROJECT_FILES):
                on_progress(len(on_disk), 0)
                on_disk[path] = stamp_of(path)
            due.update(on_disk, self._versions)
        self._buffered |= buffered  # So that they are due next time, should this update be cut short.
        versions = {path: buffers[path] if path in buffered else on_disk.get(path) for path in sorted(due)}
        outdated = [path for path, version in versions.items() if version != self._versions.get(path)]
        for done, path in enumerate(outdated):
            on_progress(done, len(outdated))
            self._take(path, versions[path])
        self._on_disk, self._buffered = on_disk, buffered
        if not self._is_saved:  # Later changes are few, and not worth writing all the scans again.
            self._is_saved = True
            self._scans.save()

    def updated_since(self, updates: int) -> list[str]:
        """The files whose texts may have changed since `updates` had this value."""
        return [path for path, count in self._updated_at.items() if count > updates]

    def dotted_words(self, path: str, read: Callable[[str], str | None]) -> str:
        """The distinct words of a file on disk, such as `ops.scan`, which are kept until its stamp changes.

        A file that imports its whole package is searched for every name of that. These are far shorter than its text.
        """
        if path not in self._dotted_words:
            self._dotted_words[path] = " ".join(set(_DOTTED_WORD.findall(read(path) or "")))
        return self._dotted_words[path]

    def _take(self, path: str, version: str | Stamp | None) -> None:
        self._dotted_words.pop(path, None)
        self.updates = self._updated_at[path] = self.updates + 1
        if version is None:
            del self._versions[path]
            self.remove(path)
        else:
            self.put(path, scan_of(version) if isinstance(version, str) else self._scans.of_file(path, version))
            self._versions[path] = version

    def _settings_of(self, folder: str) -> Settings:
        return self._settings

    def _would_hold(self, path: str) -> bool:
        return path.endswith(".py") and self._tree.would_hold(path)

    def _packaged_under(self, parent: str, depth: int) -> Iterator[str]:
        names = []
        with suppress(OSError), os.scandir(parent) as entries:
            names = sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
        for name in names:
            folder = os.path.join(parent, name)
            if os.path.isfile(os.path.join(folder, "__init__.py")) or not is_source_folder(parent, name):
                continue
            if any(os.path.isfile(os.path.join(folder, marker)) for marker in PACKAGING_FILES):
                if self._tree.would_hold(folder, is_folder=True):
                    yield folder
            elif depth > 1:
                yield from self._packaged_under(folder, depth - 1)
