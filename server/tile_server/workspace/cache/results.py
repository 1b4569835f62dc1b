"""Each file's final diagnostics, kept for as long as all that its check asked gets the same answer.

recorder = RecordingFiles(files)  # The `Files` of the `Project`.
entry = ResultEntry(settings.cache_dir, path, options)
files.enter(path, settings)
result = entry.look_up(Replay(files))
if result is None:
    answers = recorder.start()
    project.refresh()
    report = check_file(project, path, options, RULES)
    recorder.stop()
    run_slow_checks(report, solve)
    result = entry.store(report, answers)
shown = settings.apply(result.diagnostics)
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

from tile_analysis.check.diagnostics import Diagnostic, diagnostics
from tile_analysis.check.files import FileReport
from tile_analysis.check.judgements import slow_findings
from tile_analysis.check.options import Options
from tile_analysis.check.routes import Occurrence, occurrences
from tile_analysis.check.summaries import KernelSummary, summaries
from tile_analysis.limits import reason_for
from tile_analysis.model.findings import Code
from tile_server.workspace.cache.answers import Answers, Replay
from tile_server.workspace.cache.fingerprint import program_fingerprint
from tile_server.workspace.cache.folder import CacheFolder
from tile_server.workspace.cache.json_values import from_json, to_json


@dataclass(frozen=True)
class FileResult:
    """What a check comes to. `Settings.apply` has not seen the diagnostics yet."""

    diagnostics: list[Diagnostic]
    kernels: int
    summaries: list[KernelSummary]
    occurrences: list[list[Occurrence]]  # Of each diagnostic.


def result_of(report: FileReport, wants_summaries: bool = False) -> FileResult:
    shown = diagnostics(report)
    return FileResult(
        diagnostics=shown,
        kernels=len(report.own_kernels),
        summaries=summaries(report) if wants_summaries else [],
        occurrences=occurrences(report, shown),
    )


class ResultEntry:
    """The place in the cache of one file under some options. With no `cache_dir`, it is empty and stays so.

    It holds the last two results, since people go back and forth: between branches, or a file and its whole folder.
    """

    def __init__(self, cache_dir: str | None, path: str, options: Options, wants_summaries: bool = False) -> None:
        self._folder = _folder_at(cache_dir) if cache_dir else None
        self._path, self._options, self._wants_summaries = path, options, wants_summaries

    def look_up(self, replay: Replay) -> FileResult | None:
        """The result that a check would give now, if it is known. The replay's files must have entered this one."""
        if self._folder is None:
            return None
        for key in self._keys():
            match self._folder.get(key):
                case [list(rows), dict(partial), stored]:
                    with suppress(TypeError, ValueError, AttributeError, LookupError, RecursionError):
                        if (renewed := replay.renewed(self._path, rows, partial)) is not None:
                            result = from_json(FileResult, stored)
                            if renewed is not rows:  # The next run then need not parse the changed files.
                                self._folder.put(key, [renewed, partial, stored])
                            return result
        return None

    def store(self, report: FileReport, answers: Answers) -> FileResult:
        """Return a report's result, and keep it unless another try might give a better one. Any thread may call this.

        The report must be from `check_file`, and its slow checks must have run to their end with a healthy solver.
        """
        result = result_of(report, self._wants_summaries)
        if self._folder and answers.is_consistent and not _has_passing_failure(report):
            latest, earlier = self._keys()
            self._folder.copy(latest, earlier)
            stored = to_json(result)
            # A result that names a file has its line numbers, which any edit there may shift.
            text = json.dumps(stored, ensure_ascii=False)
            partial = {path: read for path, read in answers.partial.items() if not _is_named(path, text)}
            self._folder.put(latest, [answers.as_json(), partial, stored])
        return result

    def _keys(self) -> list[str]:
        parts = [program_fingerprint(), self._path, _spelt(self._options), self._wants_summaries]
        return [json.dumps([*parts, age]) for age in ("latest", "earlier")]


@cache
def _folder_at(path: str) -> CacheFolder:
    return CacheFolder(path)


@lru_cache(maxsize=64)
def _spelt(options: Options) -> str:
    return json.dumps(to_json(options))


def _is_named(path: str, json_text: str) -> bool:
    name = path.replace("\\", "/").rpartition("/")[2]
    return json.dumps(name, ensure_ascii=False)[1:-1] in json_text


def _has_passing_failure(report: FileReport) -> bool:
    """Whether we have failed, or run out of memory, even if a comment or a setting hides that."""
    findings = list(report.findings)
    for kernel in report.kernels:
        findings += [*kernel.findings, *slow_findings(kernel)]
    lack_of_memory = reason_for(MemoryError())
    return any(finding.code == Code.INTERNAL_ERROR or lack_of_memory in finding.message for finding in findings)
