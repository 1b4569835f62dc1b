"""Every block pointer of one kernel into plain pointers with masks."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tile_analysis.ide.actions.action import Action, Purpose
from tile_analysis.ide.cursor import Cursor
from tile_analysis.index.project import Project
from tile_analysis.launch.globals import GlobalValues
from tile_analysis.migrate.kernels import migrate_kernel
from tile_analysis.migrate.refusal import Refusal
from tile_analysis.text.edits import Edit


@dataclass(frozen=True)
class _OneFile:
    text: str

    def read(self, path: str) -> str:
        return self.text

    def resolve(self, importer: str, module: str, level: int) -> None:
        return None


def actions(cursor: Cursor) -> Iterator[Action]:
    statement = next((each for each in cursor.nodes if isinstance(each, ast.stmt)), None)
    if not (cursor.kernel and isinstance(statement, ast.Assign) and "make_block_ptr" in ast.unparse(statement)):
        return
    # The project that made the report belongs to another thread, and may have moved on.
    original, checked = cursor.kernel.definition, cursor.report.module
    project = Project(_OneFile(checked.text))
    module = project.module(checked.path)
    assert module is not None
    copy = module.indexes[[each.chunk for each in checked.indexes].index(original.chunk)]
    definition = next(each for each in copy.definitions.values() if each.span[1:] == original.span[1:])
    outcome = migrate_kernel(definition, GlobalValues(project))
    if outcome and not isinstance(outcome, Refusal):
        edits = [Edit(span._replace(fragment=original.chunk), text) for span, text in outcome]
        yield Action("Convert this kernel's block pointers to plain pointers", Purpose.REWRITE, edits)
