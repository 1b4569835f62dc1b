"""`# tile-lsp: ignore[code]` comments, and the lines that each covers."""

import ast
import re
from dataclasses import dataclass

from tile_analysis.syntax.chunks import Chunk
from tile_analysis.syntax.trees import Function, inner_statements

_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|.)*?"""|\'\'\'(?:\\.|.)*?\'\'\'|"(?:\\.|[^"\n])*"|'(?:\\.|[^'\n])*'|(\#[^\n]*)''', re.DOTALL
)
_IGNORE = re.compile(r"#\s*tile-lsp:\s*ignore(?:\s*\[([^\]]*)\]|(?![\w\[-]|\s*\[))")


@dataclass(frozen=True)
class Suppression:
    first_line: int
    last_line: int
    codes: frozenset[str] | None  # None stands for every code.

    def covers(self, line: int, code: str) -> bool:
        return self.first_line <= line <= self.last_line and (self.codes is None or code in self.codes)


def suppressions(chunk: Chunk) -> list[Suppression]:
    if "tile-lsp:" not in chunk.text:
        return []
    extents = sorted(_extent(node) for top in chunk.statements for node in ast.walk(top) if isinstance(node, ast.stmt))
    found = []
    for match in _STRING_OR_COMMENT.finditer(chunk.text):
        if directive := _IGNORE.search(match[1] or ""):
            line = chunk.text.count("\n", 0, match.start()) + 1
            codes = None if directive[1] is None else frozenset(re.findall(r"[^\s,]+", directive[1]))
            # On a line of its own, the comment speaks of the next statement.
            first, _, last = next((each for each in extents if each[1] >= line), (line, line, line))
            found.append(Suppression(min(first, line), last, codes))
    return found


def _extent(statement: ast.stmt) -> tuple[int, int, int]:
    """The first line of a statement, the last that may carry its comment, and the last that the comment covers."""
    last = statement.end_lineno or statement.lineno
    body = next(inner_statements(statement), None)
    if body is None:
        return statement.lineno, last, last
    own = [child for child in ast.iter_child_nodes(statement) if not isinstance(child, ast.stmt | ast.excepthandler)]
    header_end = max([statement.lineno, *(getattr(node, "end_lineno", 0) for part in own for node in ast.walk(part))])
    if isinstance(statement, Function):
        first = min(each.lineno for each in (statement, *statement.decorator_list))
        # A signature's closing bracket may stand on a line of its own.
        return first, header_end + (statement.lineno < header_end < body.lineno - 1), last
    return statement.lineno, header_end, header_end
