"""`# tile-lsp: ignore[code]` comments, and the lines that each covers."""

import ast
import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

from tile_analysis.syntax.chunks import Chunk
from tile_analysis.syntax.trees import Function, first_line, inner_statements
from tile_analysis.text.memos import once_per_object

# An open string runs to the end, so that nothing is scanned twice.
_STRING_OR_COMMENT = re.compile(
    "|".join(
        [
            *(rf"{mark * 3}(?:[^\\{mark}]|\\.|{mark}(?!{mark * 2}))*+(?:{mark * 3})?" for mark in "\"'"),
            *(rf"{mark}(?:[^\\{mark}\n]|\\.)*+{mark}?" for mark in "\"'"),
            r"(#[^\n]*)",
        ]
    ),
    re.DOTALL,
)
_IGNORE = re.compile(r"#\s*tile-lsp:\s*ignore(?:\s*\[([^\]]*)\]|(?![\w\[-]|\s*\[))")


@dataclass(frozen=True)
class Suppression:
    first_line: int
    last_line: int
    codes: frozenset[str] | None  # None stands for every code.

    def covers(self, line: int, code: str) -> bool:
        return self.first_line <= line <= self.last_line and (self.codes is None or code in self.codes)


@once_per_object
def suppressions(chunk: Chunk) -> list[Suppression]:
    if "tile-lsp:" not in chunk.text:
        return []
    extents = sorted(
        _extent(node, chunk.lines) for top in chunk.statements for node in ast.walk(top) if isinstance(node, ast.stmt)
    )
    found, line, counted = [], 1, 0
    ends = list(accumulate((each[1] for each in extents), max))
    for match in _STRING_OR_COMMENT.finditer(chunk.text):
        if directive := _IGNORE.search(match[1] or ""):
            line, counted = line + chunk.text.count("\n", counted, match.start()), match.start()
            codes = None if directive[1] is None else frozenset(re.findall(r"[^\s,]+", directive[1]))
            # On a line of its own, the comment speaks of the next statement.
            at = bisect_left(ends, line)
            first, _, last = extents[at] if at < len(extents) else (line, line, line)
            found.append(Suppression(min(first, line), last, codes))
    return found


def _extent(statement: ast.stmt, lines: list[str]) -> tuple[int, int, int]:
    """The first line of a statement, the last that may carry its comment, and the last that the comment covers."""
    first, last = first_line(statement), statement.end_lineno or statement.lineno
    body = next(inner_statements(statement), None)
    if body is None:
        return first, last, last
    header_end = max(first_line(body) - 1, statement.lineno)
    while header_end > statement.lineno and lines[header_end - 1].lstrip()[:1] in ("", "#"):
        header_end -= 1
    return first, header_end, last if isinstance(statement, Function) else header_end
