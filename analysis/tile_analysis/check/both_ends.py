"""A fault has two ends: the line that Triton trips over, and the launch or the call that leads there.

They may be in different files. Each file then shows the fault at its own end, with a note that leads to the other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tile_analysis.model.findings import Finding, Note, Severity
from tile_analysis.text.spans import Span


def brought_home(path: str, findings: Sequence[Finding], sites: Sequence[Span] = ()) -> Iterator[Finding]:
    """Move each fault in another file to the last place of this one on the way there.

    A hint there is dropped, unless it is about a launch of a kernel of this file.
    `sites` are the launches of the kernel that the findings are about, if they are about one.
    """
    ends = [finding.span if _is_in(path, finding.span) else _end_in(path, finding, sites) for finding in findings]
    # What goes wrong with no help from this file is not the fault of its calls.
    regardless = {_fault(finding) for finding, end in zip(findings, ends, strict=True) if end is None}
    for finding, end in zip(findings, ends, strict=True):
        if end == finding.span:
            yield finding
        elif end is not None and (finding.severity is not Severity.HINT or _is_of_kernel_in(path, finding)):
            is_at_caller = any(note.is_caller and note.span == end for note in finding.notes)
            if not (is_at_caller and _fault(finding) in regardless):
                yield _moved(finding, end)


def _is_in(path: str, span: Span | None) -> bool:
    return span is not None and span.fragment.path == path


def _is_of_kernel_in(path: str, finding: Finding) -> bool:
    return any(note.is_kernel and _is_in(path, note.span) for note in finding.notes)


def _fault(finding: Finding) -> tuple[Span, str, Severity]:
    return finding.span, finding.code, finding.severity


def _end_in(path: str, finding: Finding, sites: Sequence[Span]) -> Span | None:
    """The innermost call of a helper in this file, or else the launch, or a call that leads to it, or the kernel."""
    launched_at = [note.span for note in finding.notes if note.span in sites] or sites
    callers = [note.span for note in finding.notes if note.is_caller]
    kernels = [note.span for note in finding.notes if note.is_kernel]
    places = (*reversed(finding.calls), *launched_at, *callers, *kernels)
    return next((span for span in places if _is_in(path, span)), None)


def _moved(finding: Finding, end: Span) -> Finding:
    notes = [Note("the fault is at {place}", finding.span)]
    notes += [note for note in finding.notes if note.span != end]
    calls = tuple(span for span in finding.calls if _is_in(end.fragment.path, span) and span != end)
    # A helper's fault is one of the kernel that calls it. A launch only leads to a fault that has its own place.
    other_end = None if end in finding.calls else _end_in_kernel_file(finding)
    return replace(finding, span=end, notes=tuple(notes), calls=calls, other_end=other_end)


def _end_in_kernel_file(finding: Finding) -> Span:
    """Where the kernel's own file shows the fault: at its place, or at the innermost call there that leads to it."""
    places = (*finding.calls, finding.span)
    return next(span for span in reversed(places) if _is_in(places[0].fragment.path, span))
