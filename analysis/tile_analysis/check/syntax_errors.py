"""Statements of a kernel that Python itself rejects."""

import re
from collections.abc import Iterator

from tile_analysis.index.definitions import Definition
from tile_analysis.model.findings import Code, Finding, Severity
from tile_analysis.text.spans import Span

# How the Lean model of the verified subset spells what Python spells otherwise.
_LEAN_SPELLINGS = (
    (r"^\s*\w+\.static_range\s+\w+\s+in\b", "write `for i in tl.static_range(N):`"),
    (r"^\s*\w+\.for\b", "write `for i in range(N):`"),
    (r"^\s*\w+\.if\b|^\s*if\b[^:]*\{", "write `if c:`"),
    (r"^\s*[\w, ]+:=", "write `x = e`"),
    (r"\$\(", "pass the value as a parameter of the kernel"),
    (r":\s*List\s+Nat\b", "write a tuple, as in `boundary_check=(0,)`"),
)


def syntax_errors(definition: Definition) -> Iterator[Finding]:
    chunk = definition.chunk
    for damage in chunk.damages:
        text = chunk.lines[damage.line - 1]
        start = len(text) - len(text.lstrip())
        span = Span(chunk, damage.line, start, damage.line, max(len(text.rstrip().encode()), start))
        if definition.contains(span):
            advice = next((advice for pattern, advice in _LEAN_SPELLINGS if re.search(pattern, text[:500])), "")
            yield Finding(Code.SYNTAX_ERROR, Severity.ERROR, span, damage.reason, help=advice)
