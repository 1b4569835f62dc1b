"""The one form of text that the analysis reads."""

import re

_UNPARSABLE = re.compile("[\0\ud800-\udfff]")


def normalize(text: str) -> str:
    """Drop a byte-order mark and unify line ends. Characters that `ast` refuses keep their column."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() and "\0" not in text else _UNPARSABLE.sub("\ufffd", text)
