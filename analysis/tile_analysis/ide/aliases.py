"""What a file calls `triton.language`. None of this needs the line at hand to parse."""

import ast

from tile_analysis.index.definitions import Definition
from tile_analysis.index.modules import Module
from tile_analysis.index.project import Snapshot
from tile_analysis.launch.globals import GlobalValues
from tile_analysis.migrate.vocabulary import Vocabulary
from tile_analysis.syntax.trees import scope_statements


def imported(module: Module, definition: Definition) -> dict[str, str]:
    """From each name that an import binds, and that the function does not hide, to its dotted path."""
    blocks = [index.chunk.statements for index in module.indexes if "import" in index.chunk.text]
    blocks += [definition.outer.node.body] if definition.outer else []
    paths = {}
    for statement in (each for block in blocks for each in scope_statements(block)):
        for alias in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
            if isinstance(statement, ast.ImportFrom):
                paths[alias.asname or alias.name] = f"{'.' * statement.level}{statement.module}.{alias.name}"
            else:
                top = alias.name.partition(".")[0]
                paths[alias.asname or top] = alias.name if alias.asname else top
    return {name: path for name, path in paths.items() if name not in definition.local_bindings}


def path_of(module: Module, definition: Definition, dotted: str) -> str | None:
    first, dot, rest = dotted.partition(".")
    path = imported(module, definition).get(first)
    return path and path + dot + rest


def spelling(module: Module, definition: Definition, name: str) -> str | None:
    """How the function can write one member of `triton.language`, if the names of its file allow any way."""
    return Vocabulary(definition, GlobalValues(Snapshot().project(module))).spelling(name)
