"""Checking one file after another in one process, with the help of the cache."""

import time
from collections import deque
from dataclasses import replace
from itertools import product

from tile_analysis import limits
from tile_analysis.check.diagnostics import Diagnostic
from tile_analysis.check.files import FileReport, check_file
from tile_analysis.check.routes import Occurrence
from tile_analysis.check.slow_checks import run_slow_checks
from tile_analysis.db.project import Project
from tile_analysis.rules.registry import RULE_BY_CODE, RULES
from tile_analysis.text.normalize import normalize
from tile_analysis.verify.smt import Answer
from tile_server.cli.tasks import FileTask, Fixed, Outcome
from tile_server.solver.engine import solve
from tile_server.workspace.cache.answers import RecordingFiles, Replay
from tile_server.workspace.cache.results import FileResult, ResultEntry, result_of
from tile_server.workspace.cells.notebook_file import NotebookFile, parse_notebook
from tile_server.workspace.failures import unchecked
from tile_server.workspace.files import decode, is_notebook, may_concern_triton, read_bytes, read_source
from tile_server.workspace.project_context import ProjectContext
from tile_server.workspace.settings import Settings

_FIX_ROUNDS = 10
_EFFORT_OF_A_KERNEL = 4000
_FILES_WITH_RESULTS = 8
# z3 stops counting a problem's work well before this, so it has given up after so long only by the clock.
_SLOW_PROBLEM_SECONDS = 2.0


class FileChecker:
    """Checks files of one command. They share a project, so that a helper's file is parsed once."""

    def __init__(self, files: ProjectContext) -> None:
        self._files, self._recorder = files, RecordingFiles(files)
        self._project = Project(self._recorder, is_batch=True)
        self._recent: deque[str] = deque()
        self._replay, self._replayed_view = Replay(files), files.view
        self._was_solver_starved = False

    def known_outcome(self, task: FileTask) -> Outcome | None:
        """The outcome if it takes no check: the file is unreadable, has nothing to do with kernels, or is cached."""
        if task.is_excluded:
            return Outcome(task, [])
        if task.data is not None:
            return None
        try:
            notebook = _notebook_of(task)
            self._enter(task, notebook.script if notebook else None)
            text = notebook.script if notebook else self._text_of(task)
            if not self._is_worth_checking(task, text):
                return Outcome(task, [])
            self._files.current_index()  # Now, so that no worker has to.
            if self._files.view is not self._replayed_view:
                self._replay, self._replayed_view = Replay(self._files), self._files.view
            result = _entry_of(task).look_up(self._replay)
            return None if result is None or _may_be_fixed(task, result) else _outcome(task, text, result, notebook)
        except Exception as failure:
            return _failed(task, failure)

    def effort(self, task: FileTask) -> int:
        """Guess how long a check takes, as a number of characters of plain code."""
        text = self._files.read(task.path) or ""
        return len(text) + _EFFORT_OF_A_KERNEL * text.count(".jit")

    def check(self, task: FileTask) -> Outcome:
        """Check one file, and work out its fixes if they are wanted. Any failure becomes a diagnostic."""
        try:
            notebook = _notebook_of(task)
            text = notebook.script if notebook else self._text_of(task)
            self._enter(task, text)
            if not self._is_worth_checking(task, text):
                return Outcome(task, [])
            answers = self._recorder.start()
            report = self._report(task)
            self._recorder.stop()
            if task.settings.cache_dir and task.data is None and not self._was_solver_starved:
                answers.partial = self._project.partial_reads()
                result = _entry_of(task).store(report, answers)
            else:
                result = result_of(report, task.wants_summaries)
            if _may_be_fixed(task, result):
                return replace(self._fixed(task, report, result), notebook=notebook)
            return _outcome(task, text, result, notebook)
        except Exception as failure:
            return _failed(task, failure)
        finally:
            self._let_go(task.path)

    def _is_worth_checking(self, task: FileTask, text: str) -> bool:
        return may_concern_triton(text) or self._files.leads_to_kernels(task.path)

    def _text_of(self, task: FileTask) -> str:
        if task.data is not None:
            return decode(task.data)
        text = self._files.earlier_texts.get(task.path)
        return read_source(task.path) if text is None else text

    def _enter(self, task: FileTask, text: str | None) -> None:
        self._files.buffers = self._files.earlier_texts | ({} if text is None else {task.path: text})
        self._files.enter(task.path, task.settings)

    def _report(self, task: FileTask) -> FileReport:
        self._project.refresh()
        report = check_file(self._project, task.path, task.options, RULES)
        assert report is not None
        run_slow_checks(report, self._solve, wants_verdicts=task.wants_summaries)
        return report

    def _solve(self, problem: str) -> Answer:
        """Solve a problem, and notice if z3 has run out of time only because the machine was busy or asleep."""
        started, worked = time.monotonic(), time.process_time()
        answer = solve(problem)
        if answer == Answer() and time.monotonic() - started > _SLOW_PROBLEM_SECONDS > time.process_time() - worked:
            self._was_solver_starved = True
        return answer

    def _let_go(self, path: str) -> None:
        """Keep the results of the last few files, since the next ones are their neighbours and have a use for them."""
        self._recent.append(path)
        if len(self._recent) > _FILES_WITH_RESULTS:
            self._project.drop_results(self._recent.popleft())
        if self._was_solver_starved:  # Later files must not build on what it has missed.
            solve.cache_clear()
            self._project, self._was_solver_starved = Project(self._recorder, is_batch=True), False

    def _fixed(self, task: FileTask, report: FileReport, result: FileResult) -> Outcome:
        """Apply the safe fixes in memory. One fault can hide the next, so this goes on until nothing is left to fix."""
        from tile_analysis.ide.quick_fixes import safe_fixes
        from tile_server.workspace.dependents import Dependents

        old, unfixed = report.module.text, result
        total, dependents = 0, Dependents(task.path, self._files)
        for _ in range(_FIX_ROUNDS):
            edits, mended = safe_fixes(report, task.settings.apply(result.diagnostics), dependents.allow)
            if not edits:
                break
            self._enter(task, report.module.edited(edits))
            report = self._report(task)
            result = result_of(report, task.wants_summaries)
            total += mended
        if task.write_obstacle or not total:
            return replace(_outcome(task, old, unfixed), has_withheld_fixes=total > 0)
        return replace(_outcome(task, report.module.text, result), fixed=Fixed(old, report.module.text, total))


def _notebook_of(task: FileTask) -> NotebookFile | None:
    if not is_notebook(task.path):
        return None
    return parse_notebook(read_bytes(task.path, limits.NOTEBOOK_BYTES) if task.data is None else task.data)


def _entry_of(task: FileTask) -> ResultEntry:
    return ResultEntry(task.settings.cache_dir, task.path, task.options, task.wants_summaries)


def _may_be_fixed(task: FileTask, result: FileResult) -> bool:
    """Whether fixes are wanted, and there may be some. Those take a report, which the cache does not have."""
    shown = task.settings.apply(result.diagnostics) if task.wants_fixes else []
    return any(RULE_BY_CODE[diagnostic.code].safe_fixes for diagnostic in shown)


def _outcome(task: FileTask, text: str, result: FileResult, notebook: NotebookFile | None = None) -> Outcome:
    shown = task.settings.apply(result.diagnostics)
    lines = dict(enumerate(normalize(text).split("\n"), 1)) if shown else {}
    return Outcome(
        task=task,
        diagnostics=shown,
        lines={diagnostic.location.line: lines.get(diagnostic.location.line, "") for diagnostic in shown},
        kernels=result.kernels,
        summaries=[replace(kernel, path=task.shown) for kernel in result.summaries],
        text=text if shown else None,
        notebook=notebook if shown else None,
        occurrences=_occurrences(result, task.settings),
    )


def _occurrences(result: FileResult, settings: Settings) -> dict[Diagnostic, list[Occurrence]]:
    """Those that the settings leave, with the severities that are set, by their diagnostics."""
    found: dict[Diagnostic, list[Occurrence]] = {}
    for diagnostic, occurrences in zip(result.diagnostics, result.occurrences, strict=True):
        for shown, occurrence in product(settings.apply([diagnostic]), occurrences):
            for own in settings.apply([occurrence.diagnostic]):
                found.setdefault(shown, []).append(replace(occurrence, diagnostic=own))
    return found


def _failed(task: FileTask, failure: Exception) -> Outcome:
    return Outcome(task, task.settings.apply([unchecked(task.path, failure)]))
