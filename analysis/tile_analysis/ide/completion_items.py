"""The items of a completion list."""

from enum import StrEnum
from typing import NamedTuple


class CompletionKind(StrEnum):
    """What kind of thing a completion is, which decides its icon."""

    FUNCTION = "function"
    METHOD = "method"
    VALUE = "value"
    VARIABLE = "variable"
    KEYWORD = "keyword"
    STRING = "string"


class Completion(NamedTuple):
    """One item of the list."""

    label: str
    kind: CompletionKind
    detail: str = ""  # Its parameters or its type.
    markdown: str = ""
    # A name in a string or a comment replaces what is `typed` of it, which an editor would not take for one word.
    typed: str | None = None
    inserted: str = ""  # If that is not the label.
