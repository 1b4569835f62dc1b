"""The actions for one place."""

from collections.abc import Collection, Iterator, Sequence

from tile_analysis.check.diagnostics import Diagnostic
from tile_analysis.ide.actions import expand_dims, fixes, migration, run_comment
from tile_analysis.ide.actions.action import Action, Purpose
from tile_analysis.ide.cursor import Cursor

_REWRITES = (expand_dims.actions, migration.actions, run_comment.actions)


def offered(
    cursor: Cursor,
    purposes: Collection[Purpose],
    here: Sequence[Diagnostic],
    everywhere: Sequence[Diagnostic],
    others_allow: fixes.OthersAllow = lambda _: True,
) -> Iterator[tuple[Action, Diagnostic | None]]:
    """`here` are the diagnostics that the request is about, and `everywhere` all those of the file."""
    if Purpose.FIX in purposes:
        yield from fixes.fixes_for(cursor.report, here)
    if Purpose.FIX_ALL in purposes and (safe := fixes.safe_fixes(cursor.report, everywhere, others_allow)).edits:
        yield Action("Apply tile-lsp's safe fixes", Purpose.FIX_ALL, safe.edits), None
    # The tree of a damaged kernel has stand-ins, whose text is not the file's.
    if Purpose.REWRITE in purposes and cursor.kernel and not cursor.kernel.definition.chunk.damages:
        yield from ((action, None) for rewrite in _REWRITES for action in rewrite(cursor))
