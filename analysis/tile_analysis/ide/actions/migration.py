"""Every block pointer of one kernel into plain pointers with masks, or into tensor descriptors."""

import ast
from collections.abc import Iterator

from tile_analysis.ide.actions.action import Action, Purpose
from tile_analysis.ide.cursor import Cursor
from tile_analysis.launch.globals import GlobalValues
from tile_analysis.migrate.kernels import migrate_kernel
from tile_analysis.migrate.refusal import Refusal


def actions(cursor: Cursor) -> Iterator[Action]:
    statement = next((each for each in cursor.nodes if isinstance(each, ast.stmt)), None)
    if not (cursor.kernel and isinstance(statement, ast.Assign) and "make_block_ptr" in ast.unparse(statement)):
        return
    # The project that made the report belongs to another thread, and may have moved on.
    report, definition, world = cursor.report, cursor.kernel.definition, GlobalValues(cursor.report.files.project())
    plain = migrate_kernel(report, definition, world)
    if isinstance(plain, Refusal) or not plain.edits:
        return
    yield Action("Convert this kernel's block pointers to plain pointers", Purpose.REWRITE, plain.edits)
    other = migrate_kernel(report, definition, world, wants_descriptors=True)
    if not isinstance(other, Refusal) and other.descriptors:
        title = "Convert this kernel's block pointers to tensor descriptors"
        if other.obstacles:
            title = f"Convert to tensor descriptors ({', '.join(other.descriptors)}), and the rest to plain pointers"
        yield Action(title, Purpose.REWRITE, other.edits)
