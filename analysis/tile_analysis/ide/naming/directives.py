"""Completion in a `# tile-lsp:` comment: the directive, and the codes to ignore."""

import re
from collections.abc import Collection

from tile_analysis.check.diagnostics import kernel_findings
from tile_analysis.ide.completion_items import Completion, CompletionKind
from tile_analysis.ide.naming.run_comments import run_comment_completions
from tile_analysis.lookup.cursor import Cursor
from tile_analysis.rules.registry import RULES
from tile_analysis.syntax.chunks import Chunk
from tile_analysis.syntax.suppressions import suppressions

_DIRECTIVE = re.compile(r"#\s*tile-lsp:(?P<space>\s*)(?P<rest>[^#]*)\Z")
_IGNORE = re.compile(r"ignore(?P<file>-file)?\s*\[(?P<listed>(?:[\w\s-]*,)*)\s*(?P<typed>[\w-]*)")
_RUN = re.compile(r"run\s(?P<entries>.*)")
_DIRECTIVES = {
    "run": ("run ", "The inputs for a run of the function below"),
    "ignore": ("ignore[", "Silence some codes on this statement"),
    "ignore-file": ("ignore-file[", "Silence some codes in this file"),
}


def is_in_list_of_codes(line_before: str) -> bool:
    directive = _DIRECTIVE.search(line_before)
    return directive is not None and _IGNORE.fullmatch(directive["rest"]) is not None


def directive_completions(cursor: Cursor) -> list[Completion]:
    """For a cursor in a comment. Nothing in one that is not ours."""
    directive = _DIRECTIVE.search(cursor.line_before)
    if directive is None:
        return []
    rest = directive["rest"]
    if re.fullmatch(r"[\w-]*", rest):
        space = "" if directive["space"] else " "
        return [
            Completion(name, CompletionKind.KEYWORD, meaning, typed=rest, inserted=space + text)
            for name, (text, meaning) in _DIRECTIVES.items()
        ]
    if ignore := _IGNORE.fullmatch(rest):
        reported = _codes_in_file(cursor) if ignore["file"] else _codes_on_statement(cursor, directive.start())
        return _codes(cursor, ignore, reported)
    if run := _RUN.fullmatch(rest):
        return run_comment_completions(cursor, run["entries"])
    return []


def _codes(cursor: Cursor, ignore: re.Match[str], reported: Collection[str]) -> list[Completion]:
    after = cursor.span.fragment.lines[cursor.span.line - 1][len(cursor.line_before) :]
    listed = re.findall(r"[\w-]+", ignore["listed"]) + re.findall(r",\s*([\w-]+)", after.partition("]")[0])
    where = "Reported in this file" if ignore["file"] else "Reported here"
    found = []
    for rule in sorted(RULES, key=lambda rule: rule.code not in reported):
        if rule.code not in listed:
            markdown = f"{where}.\n\n{rule.page.explanation}" if rule.code in reported else rule.page.explanation
            found.append(
                Completion(rule.code, CompletionKind.STRING, rule.page.summary, markdown, typed=ignore["typed"])
            )
    return found


def _codes_by_line(cursor: Cursor) -> set[tuple[str, str]]:
    """The code of each finding of the last check, with the source of each line that could silence it."""
    report = cursor.report
    findings = [*report.findings, *(found for kernel in report.kernels for found in kernel_findings(report, kernel))]
    found = set()
    for finding in findings:
        for span in (finding.span, *finding.calls):
            if span.fragment.path == report.module.path and span.line <= len(span.fragment.lines):
                found.add((finding.code, _without_comment(span.fragment.lines[span.line - 1])))
    return found


def _without_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _codes_in_file(cursor: Cursor) -> set[str]:
    return {code for code, _ in _codes_by_line(cursor)}


def _codes_on_statement(cursor: Cursor, comment_start: int) -> set[str]:
    """Lines are matched by their text, since the comment may have moved them since the last check."""
    lines, number = list(cursor.span.fragment.lines), cursor.span.line
    lines[number - 1] = cursor.line_before[:comment_start] + "# tile-lsp: ignore"
    covered: set[str] = set()
    for comment in suppressions(Chunk(cursor.span.fragment.path, "\n".join(lines))):
        if comment.span.line == number:
            covered.update(map(_without_comment, lines[comment.first_line - 1 : comment.last_line]))
    return {code for code, line in _codes_by_line(cursor) if line and line in covered}
