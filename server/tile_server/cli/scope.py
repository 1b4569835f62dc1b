"""Which files a check takes, and their outcomes today and at an earlier revision."""

import argparse
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tile_server.cli.batch import check_all, roots_of
from tile_server.cli.errors import CannotRun
from tile_server.cli.setups import makers_for, merged
from tile_server.cli.tasks import FileTask, Outcome
from tile_server.workspace.files import is_notebook, relative_path
from tile_server.workspace.project_context import ProjectContext

if TYPE_CHECKING:
    from tile_server.cli.revisions import Changes


class Scope:
    """The work that the flags of one `check` ask for."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self._makers = arguments, makers_for(arguments)
        wants_fixes = arguments.fix or arguments.diff
        if wants_fixes and len(self._makers) > 1:
            raise CannotRun("--fix and --diff take one Triton version and one target")
        self.changes: Changes | None = None
        self._tasks = [replace(task, wants_fixes=wants_fixes) for task in self._makers[0].named()]
        if arguments.since is not None:
            self._narrow_to_changes(arguments.since)
        elif arguments.dependents:
            self._add_affected({task.path: "" for task in self._tasks if not is_notebook(task.path)})

    def _narrow_to_changes(self, revision: str) -> None:
        from tile_server.cli.revisions import changes_since  # A plain check does not pay for importing `subprocess`.

        self.changes = changes_since(revision, self._arguments.paths)
        self._tasks = [task for task in self._tasks if task.path in self.changes.earlier_bytes]
        self._add_affected(self.changes.earlier_texts)

    def _add_affected(self, earlier_texts: Mapping[str, str]) -> None:
        """Add the users of what has changed, wherever they are. They were not named, so they are never fixed."""
        from tile_server.workspace.affected_files import affected_files

        maker, named = self._makers[0], self._arguments.paths
        folders = tuple(os.path.join(os.path.abspath(path), "") for path in named if os.path.isdir(path))
        taken = {task.path for task in self._tasks}
        deleted = {path for path in earlier_texts if path.startswith(folders) and not os.path.lexists(path)}
        changed = {path: text for path, text in earlier_texts.items() if path in taken | deleted}
        is_relative = not any(map(os.path.isabs, named))
        for path in affected_files(ProjectContext(roots_of(named)), changed, maker.settings_of):
            task = maker.for_file(relative_path(path) if is_relative else path)
            if path not in taken and not task.settings.excludes(path):
                self._tasks.append(task)

    def outcomes(self) -> list[Outcome]:
        return self._checked(self._tasks, {})

    def outcomes_under_every_caller(self) -> list[Outcome]:
        """The outcomes that the files have when each is checked without the others, as a hook may do."""
        return self._checked([replace(task, wants_fixes=False) for task in self._tasks], {}, traces_every_caller=True)

    def earlier_outcomes(self, outcomes: Iterable[Outcome]) -> list[Outcome]:
        """Those at the revision, of each file that has diagnostics today, or lies on the route to one."""
        assert self.changes is not None
        earlier_bytes, old_paths = self.changes.earlier_bytes, {new: old for old, new in self.changes.renamed.items()}
        tasks = []
        for today_s_path in _files_on_routes(outcomes):
            path = old_paths.get(today_s_path, today_s_path)
            data = earlier_bytes.get(path) if is_notebook(path) else None
            tasks.append(replace(self._makers[0].for_file(today_s_path), path=path, data=data))
        return self._checked(tasks, self.changes.earlier_texts, traces_every_caller=True)

    def _checked(
        self, tasks: Sequence[FileTask], earlier_texts: Mapping[str, str], traces_every_caller: bool = False
    ) -> list[Outcome]:
        arguments, runs = self._arguments, []
        # The summary counts the hints that are not shown.
        wants_hints = arguments.hints or arguments.format in ("text", "concise")
        for maker in self._makers:
            own = [replace(task, settings=maker.settings_of(task.path), wants_hints=wants_hints) for task in tasks]
            runs.append(check_all(own, arguments.paths, arguments.jobs, earlier_texts, traces_every_caller))
        return merged(runs)


def _files_on_routes(outcomes: Iterable[Outcome]) -> list[str]:
    """The files that have these diagnostics, their other ends, or a place that leads to one."""
    paths = []
    for outcome in outcomes:
        for occurrence in outcome.all_occurrences:
            places = (occurrence.diagnostic.other_end, *occurrence.route)
            paths += [outcome.task.path, *(place.path for place in places if place)]
    return list(dict.fromkeys(paths))
