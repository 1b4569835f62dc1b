"""A cell's IPython as plain Python, with every line and every column of Python left in its place."""

import re

_CELL_MAGIC = re.compile(r"%%(\w*)")
_RUN_THEIR_CELL = {"time", "timeit", "capture", "prun", "debug"}
_TIMED = re.compile(r"%(?:time|timeit|prun)(?:\s+-[nrp]\s*\d+|\s+-[tcqo])*\s+(?=[^\s#%!-])(?!(?:for|while|if|with)\b)")
_DEFINES_NAMES = re.compile(r"%(?:run|load|store|pylab)\b")
_ASSIGNED = re.compile(r"([\w.]+(?:\s*,\s*[\w.]+)*)\s*=\s*[%!]")
_ESCAPED = re.compile(r"[%!?]|[\w.*]+\?\??\s*$")
_TOKEN = re.compile(
    r"""
      \"\"\"(?:[^\\]|\\.)*?(?:\"\"\"|\Z) | '''(?:[^\\]|\\.)*?(?:'''|\Z)
    | "(?:[^"\\\n]|\\.)*"? | '(?:[^'\\\n]|\\.)*'?
    | \#[^\n]* | \\\n
    | (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<end>\n)
    """,
    re.VERBOSE | re.DOTALL,
)
_CONTINUED_LINES = re.compile(r"(?:[^\n]*\\\n)*[^\n]*\n")


def as_python(source: str) -> str:
    """Each line of `source` ends with \\n."""
    first = next((line for line in source.split("\n") if line.strip() and not line.lstrip().startswith("#")), "")
    magic = _CELL_MAGIC.match(first)
    # An indented cell would continue the last block of the cell before it.
    if first[:1].isspace() or (magic and magic[1] not in _RUN_THEIR_CELL):
        return "\n" * source.count("\n")
    pieces, start = [], 0
    while start < len(source):
        line = source[start : source.index("\n", start)]
        indent, statement = line[: len(line) - len(line.lstrip())], line.lstrip()
        stand_in = _stand_in(statement, indent)
        if stand_in is None:
            end = _end_of_statement(source, start)
            piece = source[start:end]
            if timed := _TIMED.match(statement):
                piece = indent + "if 1:".ljust(timed.end()) + piece[len(indent) + timed.end() :]
        else:
            continued = _CONTINUED_LINES.match(source, start)
            end = continued.end() if continued else len(source)
            piece = indent + stand_in + "\n" * source.count("\n", start, end)
        pieces.append(piece)
        start = end
    return "".join(pieces)


def _stand_in(statement: str, indent: str) -> str | None:
    """What takes the place of a magic or a shell command; None for Python, timed or not."""
    if _TIMED.match(statement):
        return None
    if _DEFINES_NAMES.match(statement) and not indent:
        return "if 0: from _ipython_ import *"  # Any name may be defined from here on.
    if assigned := _ASSIGNED.match(statement):
        return f"{assigned[1]} = {', '.join(['globals().get(0)'] * (assigned[1].count(',') + 1))}"
    return "pass" if _ESCAPED.match(statement) else None


def _end_of_statement(source: str, start: int) -> int:
    """Inside brackets or a string, a line that starts with % or != is Python."""
    depth = 0
    for token in _TOKEN.finditer(source, start):
        depth += {"open": 1, "close": -1}.get(token.lastgroup or "", 0)
        if token.lastgroup == "end" and depth <= 0:
            return token.end()
    return len(source)
