"""What the evaluation of host code finds."""

from dataclasses import dataclass

from tile_analysis.index.definitions import Definition
from tile_analysis.model.findings import Finding, Note
from tile_analysis.model.launches import Specialization
from tile_analysis.text.spans import Span


@dataclass(frozen=True)
class Case:
    """One launch under one autotune config."""

    specialization: Specialization
    config: Note | None = None
    may_be_pruned: bool = False


@dataclass(frozen=True)
class Launch:
    kernel: Definition
    site: Span | None  # None if no launch is in sight, and the cases come from the decorators alone.
    callers: tuple[Span, ...]  # The calls that lead to the site, innermost first.
    cases: tuple[Case, ...]
    subscript: Span | None = None  # The `kernel[grid]` that is called.
    path: tuple[Definition, ...] = ()  # The functions that lead to the site, outermost first.
    given: Note | None = None  # The values that the outermost function was taken to be called with, if any.


@dataclass(frozen=True)
class HostResult:
    launches: tuple[Launch, ...]
    findings: tuple[Finding, ...]
    skipped: frozenset[Span]  # The sites that it may reach, behind a test that cannot be followed.
    is_cut_short: bool
    # A private wrapper's launches with any arguments, where all its callers are in sight and make them too.
    wider: tuple[Launch, ...] = ()
