"""Changes to a file's text."""

from collections.abc import Iterable
from typing import NamedTuple

from tile_analysis.text.spans import Span


class Edit(NamedTuple):
    """Replaces a span. A line break in the text is `\\n`, and becomes the file's own where the edit is applied."""

    span: Span
    text: str


def edited(span: Span, edits: Iterable[Edit]) -> str:
    """The text of a span, after edits inside it that do not overlap."""
    parts = []
    for place, text in sorted(edits, key=lambda each: each.span[1:]):
        parts += [span._replace(end_line=place.line, end_column=place.column).text, text]
        span = span._replace(line=place.end_line, column=place.end_column)
    return "".join([*parts, span.text])
