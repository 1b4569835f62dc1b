"""Findings as users get them: in this file, once each, unless a comment silences them."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tile_analysis.check.both_ends import brought_home
from tile_analysis.check.checks import one_for_each_place
from tile_analysis.check.files import FileReport
from tile_analysis.check.judgements import slow_findings
from tile_analysis.check.kernels import KernelReport
from tile_analysis.check.silencing import is_silenced
from tile_analysis.model.findings import Cure, Finding, Note, Severity
from tile_analysis.text.file_names import distinct_file_name
from tile_analysis.text.spans import Location, Span, locate


class Related(NamedTuple):
    """Another place that bears on a diagnostic, which an editor links to."""

    location: Location
    message: str


@dataclass(frozen=True)
class Diagnostic:
    """A finding with its lines worked out and its notes put into words."""

    location: Location
    severity: Severity
    code: str
    headline: str
    label: str = ""
    notes: tuple[str, ...] = ()
    help: str = ""
    related: tuple[Related, ...] = ()
    other_end: Location | None = None  # Where the fault is, if this is a launch or a call in another file.

    @property
    def message(self) -> str:
        """All of it as one text, for a client that has no place for the parts."""
        lines = [
            self.headline,
            self.label,
            *(f"note: {note}" for note in self.notes),
            self.help and f"help: {self.help}",
        ]
        return "\n".join(filter(None, lines))

    @property
    def message_beside_links(self) -> str:
        """The message without the notes that `related` has, for a client that shows those too."""
        linked = {related.message for related in self.related}
        return replace(self, notes=tuple(note for note in self.notes if note not in linked)).message


def diagnostics(report: FileReport) -> list[Diagnostic]:
    """All that there is to say about a file so far, from top to bottom."""
    shown = _merged(report, [finding for finding in all_findings(report) if not is_silenced(report, finding)])
    placed = [diagnostic_of(report, finding) for finding in shown]
    return sorted(placed, key=lambda diagnostic: (diagnostic.location, diagnostic.code))


def all_findings(report: FileReport) -> list[Finding]:
    """The file's findings so far, each at a place in this file. The silenced ones are among them."""
    findings = list(brought_home(report.module.path, report.findings))
    for kernel in report.kernels:
        findings += kernel_findings(report, kernel)
    for check in report.checks:
        if check.after_others and report.options.selects(check.code):
            findings += list(check.after_others(report, findings))
    return findings


def kernel_findings(report: FileReport, kernel: KernelReport) -> list[Finding]:
    """One kernel's findings, those of the slow checks included, each at a place in this file."""
    findings = sorted([*kernel.findings, *slow_findings(kernel)], key=lambda finding: finding.severity.rank)
    # Block pointers are going away once per kernel, not once per use.
    retiring = [finding for finding in findings if finding.subject_of(Cure.MIGRATE) is not None]
    others = [finding for finding in findings if finding.subject_of(Cure.MIGRATE) is None]
    return list(brought_home(report.module.path, _one_for_each_cause(report, others) + retiring[:1], kernel.sites))


def _one_for_each_cause(report: FileReport, findings: list[Finding]) -> list[Finding]:
    """The first finding of each cause, with a note for each other place. One that a comment silences stays apart."""
    kept: list[Finding] = []
    first_of: dict[tuple[str, Hashable], int] = {}
    for finding in findings:
        cause = finding.code, finding.cause
        if finding.cause is None or is_silenced(report, finding):
            kept.append(finding)
        elif cause not in first_of:
            first_of[cause] = len(kept)
            kept.append(finding)
        else:
            first, note = kept[first_of[cause]], Note("the same goes for {place}", finding.span)
            if finding.span != first.span and note not in first.notes:
                kept[first_of[cause]] = replace(first, notes=(*first.notes, note))
    return kept


def _merged(report: FileReport, findings: list[Finding]) -> Iterator[Finding]:
    """The findings of each code, as its rule merges those that several launches or configs have in common."""
    by_code: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity.rank):
        by_code.setdefault(finding.code, []).append(finding)
    merges = {check.code: check.merge for check in report.checks}
    for code, own in by_code.items():
        yield from merges.get(code, one_for_each_place)(own)


def place_of(report: FileReport, span: Span) -> Location:
    return locate(span, report.first_lines.get(span.fragment, 1))


def of_file(report: FileReport, path: str) -> str:
    """What follows a line's number, as " of utils.py". The name fits no other file that the check has read."""
    if path == report.module.path:
        return ""
    return f" of {distinct_file_name(path, [report.module.path, *report.files.modules])}"


def note_text(report: FileReport, note: Note) -> str:
    """The note with its `{place}` filled in, as "line 7" or "line 7 of utils.py"."""
    if note.span is None:
        return note.text
    location = place_of(report, note.span)
    before, _, after = note.text.rpartition("{place}")
    return f"{before}line {location.line}{of_file(report, location.path)}{after}"


def diagnostic_of(report: FileReport, finding: Finding) -> Diagnostic:
    notes, related = [], []
    for note in (*(Note("in the call at {place}", call) for call in reversed(finding.calls)), *finding.notes):
        notes.append(note_text(report, note))
        if note.span is not None:
            related.append(Related(place_of(report, note.span), notes[-1]))
    return Diagnostic(
        location=place_of(report, finding.span),
        severity=finding.severity,
        code=finding.code,
        headline=finding.message,
        label=finding.label,
        notes=tuple(notes),
        help=finding.help,
        related=tuple(related),
        other_end=finding.other_end and place_of(report, finding.other_end),
    )
