"""`tl.load(block, boundary_check=(0,))` into `tl.load(block, boundary_check=(0, 1), padding_option="zero")`."""

from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose, call_at, with_keyword
from tile_analysis.ide.cursor import Cursor
from tile_analysis.model.accesses import Effect
from tile_analysis.model.findings import Code, Finding
from tile_analysis.text.edits import Edit


def actions(cursor: Cursor, finding: Finding) -> Iterator[Action]:
    call = call_at(cursor, finding.span) if finding.code is Code.OUT_OF_BOUNDS else None
    made = (each for run in cursor.runs for each in run.trace.accesses if each.span == finding.span)
    access = next((each for each in made if not all(axis.checked for axis in each.axes)), None)
    if call is None or access is None or len(call.args) > 2:
        return
    axes, given = tuple(range(len(access.axes))), {each.arg: each.value for each in call.keywords}
    edits = [Edit(finding.span.fragment.span(given["boundary_check"]), str(axes))] if "boundary_check" in given else []
    missing = [f"boundary_check={axes}"] * (not edits)
    missing += ['padding_option="zero"'] * (access.effect is Effect.READ and "padding_option" not in given)
    added = with_keyword(finding.span, call, ", ".join(missing))
    if added or not missing:
        yield Action("Check every axis", Purpose.FIX, [*edits, *([added] if added and missing else [])])
