"""The quick fixes of some diagnostics, and those among them that may be applied unseen."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tile_analysis.check.diagnostics import Diagnostic, all_findings
from tile_analysis.check.files import FileReport
from tile_analysis.fixes import suppress
from tile_analysis.fixes.action import Action
from tile_analysis.lookup.cursor import Cursor, located
from tile_analysis.lookup.places import is_damaged
from tile_analysis.model.findings import Finding
from tile_analysis.rules.registry import RULE_BY_CODE
from tile_analysis.text.edits import Edit

OthersAllow = Callable[[Action], bool]  # Whether the project's other files would not notice it.


class SafeFixes(NamedTuple):
    """The edits of all the safe fixes that can be applied together."""

    edits: list[Edit]
    mended: int  # How many diagnostics they are for.


def fixes_for(
    report: FileReport, shown: Sequence[Diagnostic], only_safe: bool = False
) -> Iterator[tuple[Action, Diagnostic]]:
    """Each diagnostic's actions, as its rule gives them. `only_safe` leaves out the fixes that are never safe."""
    for cursor, finding, diagnostic in findings_behind(report, shown):
        rule = RULE_BY_CODE[finding.code]
        fixes = list(rule.safe_fixes if only_safe else (*rule.safe_fixes, *rule.fixes))
        if finding.other_end is not None:  # What is to mend lies in another file, which offers that itself.
            fixes = []
        if not only_safe:
            fixes.append(suppress.actions)
        for fix in fixes:
            for action in fix(cursor, finding):
                yield action, diagnostic


def findings_behind(report: FileReport, shown: Sequence[Diagnostic]) -> Iterator[tuple[Cursor, Finding, Diagnostic]]:
    """One finding for each diagnostic, with a cursor at its start."""
    waiting = {(diagnostic.location, diagnostic.code): diagnostic for diagnostic in shown}
    if not waiting:
        return
    for finding in all_findings(report):
        place = located(report, finding.span)
        if diagnostic := waiting.pop((place, finding.code), None):
            yield Cursor(report, place.line, place.column), finding, diagnostic


def safe_fixes(report: FileReport, shown: Sequence[Diagnostic], others_allow: OthersAllow) -> SafeFixes:
    """Gather the safe fixes. They may share an edit, such as an import. One that collides waits for the next time."""
    edits: dict[Edit, None] = {}
    mended = 0
    for action, _ in fixes_for(report, shown, only_safe=True):
        is_sound = not any(is_damaged(edit.span.fragment) for edit in action.edits)
        is_free = not any(_collide(one, other) for one in action.edits for other in edits)
        if action.is_safe and is_sound and is_free and others_allow(action):
            edits |= dict.fromkeys(action.edits)
            mended += 1
    return SafeFixes(list(edits), mended)


def _collide(one: Edit, other: Edit) -> bool:
    """Whether two different edits overlap or touch, so that their order would matter."""
    first, second = one.span, other.span
    if one == other or first.fragment is not second.fragment:
        return False
    return first.start <= second.end and second.start <= first.end
