"""The actions for one place."""

from collections.abc import Iterator, Sequence

from tile_analysis.check.diagnostics import Diagnostic, kernel_findings
from tile_analysis.ide.actions import (
    atomic_add,
    barriers,
    boundary_check,
    constexprs,
    expand_dims,
    keep_result,
    migration,
    moved_function,
    padding,
    suppress,
    transpose,
)
from tile_analysis.ide.actions.action import Action
from tile_analysis.ide.cursor import Cursor, located

_FIXES = (
    padding.actions,
    boundary_check.actions,
    barriers.actions,
    keep_result.actions,
    atomic_add.actions,
    transpose.actions,
    constexprs.actions,
    moved_function.actions,
    suppress.actions,
)


def offered(cursor: Cursor, shown: Sequence[Diagnostic]) -> Iterator[tuple[Action, Diagnostic | None]]:
    """`shown` are the diagnostics that the request is about."""
    report, waiting = cursor.report, {(each.location, each.code): each for each in shown}
    findings = [*report.findings, *(each for kernel in report.kernels for each in kernel_findings(report, kernel))]
    for finding in findings if waiting else ():
        place = located(report, finding.span)
        if diagnostic := waiting.pop((place, finding.code), None):
            there = Cursor(report, place.line, place.column)
            yield from ((action, diagnostic) for fix in _FIXES for action in fix(there, finding))
    # The tree of a damaged kernel has stand-ins, whose text is not the file's.
    if cursor.kernel and not cursor.kernel.definition.chunk.damages:
        yield from ((action, None) for rewrite in (expand_dims, migration) for action in rewrite.actions(cursor))
