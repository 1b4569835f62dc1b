"""Changes to a file's text."""

from collections.abc import Iterable
from typing import NamedTuple

from tile_analysis.text.spans import Span


class Edit(NamedTuple):
    """Replaces a span. A line break in the text is `\\n`, and becomes the file's own where the edit is applied."""

    span: Span
    text: str


def edited(span: Span, edits: Iterable[Edit] = ()) -> str:
    """The whole text of a span, after any edits inside it that do not overlap."""
    data = span.fragment.text.encode()
    starts = [0, *(at + 1 for at, byte in enumerate(data) if byte == ord("\n"))]

    def offsets(each: Span) -> tuple[int, int]:
        return starts[each.line - 1] + each.column, starts[each.end_line - 1] + each.end_column

    (done, end), parts = offsets(span), []
    for edit in sorted(edits, key=lambda each: offsets(each.span)):
        start, stop = offsets(edit.span)
        parts += [data[done:start], edit.text.encode()]
        done = stop
    return b"".join([*parts, data[done:end]]).decode()
