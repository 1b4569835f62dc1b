"""What a command is to do with each file, and what comes of it."""

import argparse
import os
import sys
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.check.diagnostics import Diagnostic
from tile_analysis.check.options import Options
from tile_analysis.check.routes import Occurrence
from tile_analysis.check.summaries import KernelSummary
from tile_analysis.model.findings import Code, Severity
from tile_server.cli.errors import CannotRun
from tile_server.cli.inputs import require_paths, resolver_for
from tile_server.workspace.cells.notebook_file import NotebookFile
from tile_server.workspace.discovery import discover
from tile_server.workspace.files import is_notebook
from tile_server.workspace.links import why_not_followed
from tile_server.workspace.settings import Settings

_FLAGS = (
    "triton_version",
    "profile",
    "target",
    "strict_regions",
    "exclude",
    "python",
    "select",
    "ignore",
    "per_file_ignores",
    "respect_gitignore",
    "cache_dir",
)


@dataclass(frozen=True)
class FileTask:
    """One file to check, with all that a worker process needs to know."""

    shown: str  # The path as the user wrote it.
    path: str
    settings: Settings
    wants_summaries: bool
    data: bytes | None = None  # The bytes of standard input, if that is the file.
    wants_fixes: bool = False
    wants_hints: bool = True
    is_excluded: bool = False  # Standard input under an excluded name is not checked, but `--fix` still passes it on.
    write_obstacle: str | None = None  # Why the file must not be rewritten.

    @property
    def options(self) -> Options:
        """The check's options. It is *brief* if nothing will show where a kernel leaves the verified subset."""
        options = self.settings.options
        is_hint = self.settings.severities.get(Code.OUTSIDE_SUBSET, Severity.HINT) is Severity.HINT
        is_listed = Code.OUTSIDE_SUBSET in self.settings.enabled and (self.wants_hints or not is_hint)
        has_regions = options.subset_profile or options.regions or options.strict_regions
        return replace(options, is_brief=not (is_listed or has_regions or self.wants_summaries))


class Setup(NamedTuple):
    """One Triton version with one target."""

    triton_version: str
    target: str


class Identity(NamedTuple):
    """What tells an occurrence from the others, wherever its lines move. See `fingerprints`."""

    # The fault's fingerprint, and a key for each further place of the route. Any of them makes the occurrence known.
    keys: tuple[str, ...]
    path: str  # Of the file in which the fault lies, from the top of its project.
    function: str

    @property
    def fingerprint(self) -> str:
        return self.keys[0]


class Fixed(NamedTuple):
    """A file's text before and after its safe fixes, and how many diagnostics they mend."""

    old: str
    new: str
    mended: int


@dataclass(frozen=True)
class Outcome:
    """What checking one file gave. It holds no trees or traces, so that a worker can send it back cheaply."""

    task: FileTask
    diagnostics: list[Diagnostic]
    lines: dict[int, str] = field(default_factory=dict)  # Those on which diagnostics start.
    kernels: int = 0
    summaries: list[KernelSummary] = field(default_factory=list)
    fixed: Fixed | None = None  # The diagnostics are then those of the new text, which is not yet written.
    has_withheld_fixes: bool = False  # Because of the task's `write_obstacle`.
    text: str | None = None  # What was checked, if it has diagnostics.
    notebook: NotebookFile | None = None  # Likewise. The lines of the diagnostics are those of its script.
    occurrences: dict[Diagnostic, list[Occurrence]] = field(default_factory=dict)  # See `occurrences_of`.
    identities: dict[Occurrence, Identity] = field(default_factory=dict)  # If the command needs them.
    setups: dict[Diagnostic, list[Setup]] = field(default_factory=dict)  # If the command checks several.

    def occurrences_of(self, diagnostic: Diagnostic) -> list[Occurrence]:
        """The routes to a diagnostic's fault. There is at least one."""
        return self.occurrences.get(diagnostic) or [Occurrence(diagnostic)]

    @property
    def all_occurrences(self) -> list[Occurrence]:
        return [occurrence for diagnostic in self.diagnostics for occurrence in self.occurrences_of(diagnostic)]

    @property
    def fault_count(self) -> int:
        """How many errors and warnings it has."""
        return sum(diagnostic.severity is not Severity.HINT for diagnostic in self.diagnostics)


class TaskMaker:
    """Makes a command's tasks, each with the settings of its folder."""

    def __init__(self, arguments: argparse.Namespace, **overruled_flags: str | None) -> None:
        flags = {name: getattr(arguments, name, None) for name in _FLAGS} | overruled_flags
        flags |= {name: ",".join(value) for name, value in flags.items() if isinstance(value, list)}  # If repeated.
        if arguments.region:
            flags["regions"] = dict(region.partition("=")[::2] for region in arguments.region)
        if arguments.jobs is not None and arguments.jobs < 1:
            raise CannotRun(f"--jobs must be at least 1, got {arguments.jobs}")
        self._arguments, self._resolver = arguments, resolver_for(flags)

    def settings_of(self, path: str) -> Settings:
        settings = self._resolver.for_folder(os.path.dirname(os.path.abspath(path)))
        return replace(settings, cache_dir=None) if self._arguments.no_cache else settings

    def named(self) -> list[FileTask]:
        """A task for each file that the command line names, or that lies in a folder which it names."""
        arguments = self._arguments
        require_paths(path for path in arguments.paths if path != "-")
        tasks: dict[str, FileTask] = {}
        for found in discover(arguments.paths, self._resolver, with_notebooks=arguments.command == "check"):
            if found == "-":
                name = arguments.stdin_filename or "-"
                data = _standard_input(limits.NOTEBOOK_BYTES if is_notebook(name) else limits.FILE_BYTES)
                task = self.for_file(name, data)
            else:
                task = self.for_file(found)
            if not (arguments.force_exclude and task.settings.excludes(task.path)):
                tasks.setdefault(task.path, task)
            elif task.data is not None:
                tasks.setdefault(task.path, replace(task, is_excluded=True))
        return list(tasks.values())

    def for_file(self, shown: str, data: bytes | None = None) -> FileTask:
        if is_notebook(shown):
            obstacle: str | None = "it is a notebook; apply the fixes in an editor"
        else:
            obstacle = why_not_followed(shown, self._arguments.paths, self._resolver) if data is None else None
        wants_summaries = self._arguments.command == "inspect"
        path = os.path.abspath(shown)
        return FileTask(shown, path, self.settings_of(path), wants_summaries, data, write_obstacle=obstacle)


@cache  # A command may check it under several setups.
def _standard_input(most_bytes: int) -> bytes:
    if sys.stdin is None:
        raise CannotRun("standard input is closed")
    return sys.stdin.buffer.read(most_bytes + 1)
