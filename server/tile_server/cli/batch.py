"""Checking many files: those that the cache knows at once, and the others in several processes when that pays."""

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tile_server.cli.file_checks import FileChecker
from tile_server.cli.progress import Progress
from tile_server.cli.tasks import FileTask, Outcome
from tile_server.cli.workers import checked_by_workers, worthwhile_processes
from tile_server.workspace.process import tune_for_checking
from tile_server.workspace.project_context import ProjectContext


def roots_of(named: Sequence[str]) -> list[str]:
    """The folders that are projects unless they lie in one: the current one, and those on the command line."""
    return [os.getcwd(), *(os.path.abspath(path) for path in named if os.path.isdir(path))]


def check_all(
    tasks: Sequence[FileTask],
    named: Sequence[str],
    processes: int | None,
    earlier_texts: Mapping[str, str] | None = None,
    traces_every_caller: bool = False,
) -> list[Outcome]:
    """Check the files in at most this many processes, by default one for each core. The order is kept.

    `named` are the paths on the command line. `earlier_texts` stand in for the files at those paths.
    A fault that has its ends in two of the files is in both outcomes: see `once_each`.
    """
    files = ProjectContext(roots_of(named), reported=frozenset(task.path for task in tasks))
    files.earlier_texts, files.traces_every_caller = dict(earlier_texts or {}), traces_every_caller
    tune_for_checking(is_interactive=False)
    with Progress(len(tasks)) as progress:
        by_path = {outcome.task.path: progress.count(outcome) for outcome in _outcomes(tasks, files, processes)}
    gc.freeze()  # Taking the caches apart at exit would add a sixth to the time.
    return [by_path[task.path] for task in tasks]


def once_each(outcomes: list[Outcome]) -> list[Outcome]:
    """Leave out the launch's end of each fault whose other end is reported too."""
    places = {(found.location, found.code, found.severity) for outcome in outcomes for found in outcome.diagnostics}
    distinct = []
    for outcome in outcomes:
        kept = [found for found in outcome.diagnostics if (found.other_end, found.code, found.severity) not in places]
        distinct.append(replace(outcome, diagnostics=kept))
    return distinct


def _outcomes(tasks: Sequence[FileTask], files: ProjectContext, most_processes: int | None) -> Iterator[Outcome]:
    """The outcome of each task, in any order."""
    checker = FileChecker(files)
    efforts: list[tuple[FileTask, int]] = []
    for task in tasks:
        if outcome := checker.known_outcome(task):
            yield outcome
        else:
            efforts.append((task, checker.effort(task)))
    processes = worthwhile_processes(efforts, most_processes)
    if processes > 1:
        yield from checked_by_workers(efforts, files, processes)
    else:
        yield from (checker.check(task) for task, _ in efforts)
