"""Cut a file into top-level chunks, even when a bracket or a string is left open."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<long>\"\"\"|''')
    | "(?:[^"\\\n]|\\.)*"? | '(?:[^'\\\n]|\\.)*'?
    | \#[^\n]*
    | \\\n
    | (?P<open>[(\[{]) | (?P<close>[)\]}])
    | (?P<margin>\n(?=\f*[^\s\#)\]}]))
    """,
    re.VERBOSE | re.DOTALL,
)
_LONG_BODY = {
    quotes: re.compile(rf"(?:[^\\{quotes[0]}]|\\.|(?!{quotes}).)*+{quotes}", re.S) for quotes in ('"""', "'''")
}
# Python does not count a form feed as indentation.
_DECORATOR = re.compile(r"\f*@")
_CLAUSE = re.compile(r"\f*(?:else|elif|except|finally)\b")
_DEFINITION = re.compile(r"\f*(?:(?:async\s+)?def|class)\s")
# No bracket can hold these, so they start a chunk even when one seems open.
_SURE_START = re.compile(r"^\f*(?:(?:async\s+)?def\s|class\s|import\s|from\s+\S+\s+import\s|@\w)", re.MULTILINE)
_BLOCK = re.compile(r"\f*(?:@|(?:async|def|class|if|for|while|with|try|match)\b)")
_INDENTED = re.compile(r"\n[ \t]+(?=[^\s#])")
_DIRECTIVE = re.compile(r"#\s*tile-lsp:[^\n\"']*\n")
_MOST_STRING_GUESSES = 8
_MOST_STRAY_LINES = 8
_LOOKAHEAD_CUTS = 4


class Split(NamedTuple):
    text: str
    pieces: list[str]  # They join to the text: one top-level statement each, with its decorators and trailing comments.
    cuts: list[int]  # As the scanner found them; empty if it had to guess where a string ends.


def split(text: str, previous: Split | None = None) -> Split:
    """With `previous`, only the part that differs is scanned."""
    cuts = previous and _moved_cuts(text, previous)
    unterminated: set[int] = set()
    while not cuts:
        found, suspect = _find_cuts(text, unterminated)
        if suspect is None or len(unterminated) == _MOST_STRING_GUESSES:
            cuts = found
        else:
            unterminated.add(suspect)
    starts = [_above_directives(text, cut) for cut in _without_strays(text, cuts)]
    pieces = [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True) if start < end]
    return Split(text, pieces, [] if unterminated else cuts)


def _shared_length(one: str, other: str) -> int:
    """Of their starts. Comparing halves keeps the work out of Python."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def _moved_cuts(text: str, previous: Split) -> list[int] | None:
    """The scanner knows nothing at a cut but the text after it, so it can start at one and stop at another."""
    old, shift = previous.cuts, len(text) - len(previous.text)
    if not old:
        return None
    start = _shared_length(text, previous.text)
    end = len(text) - _shared_length(text[start:][::-1], previous.text[start:][::-1])
    # Whether a line is a cut can depend on the few that follow it.
    kept = old[: max(bisect_left(old, start) - _LOOKAHEAD_CUTS, 1)]
    known = set(old)
    cuts, suspect = _find_cuts(text, set(), kept[-1], lambda cut: cut >= end and cut - shift in known)
    if suspect is not None:
        return None
    is_met = len(cuts) > 1 and cuts[-1] >= end and cuts[-1] - shift in known
    rest = old[bisect_right(old, cuts[-1] - shift) :] if is_met else []
    return [*kept, *cuts[1:], *(each + shift for each in rest)]


def _without_strays(text: str, cuts: list[int]) -> list[int]:
    """A line at the margin in the middle of a function must not cut off the rest of its body."""
    kept: list[int] = []
    for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True):
        if not _BLOCK.match(text, start) and _has_indented_statement(text, start, end):
            blocks = [at for at in range(len(kept))[-_MOST_STRAY_LINES:] if _BLOCK.match(text, kept[at])]
            if blocks:
                del kept[blocks[-1] + 1 :]
                continue
        kept.append(start)
    return kept


def _has_indented_statement(text: str, start: int, end: int) -> bool:
    """Whether a line is indented with no bracket or string open."""
    depth, position = 0, start
    while indented := _INDENTED.search(text, position, end):
        token = _TOKEN.search(text, position, indented.start() + 1)
        if token is None:
            if depth == 0:
                return True
            position = indented.end()
            continue
        position, depth = token.end(), depth + {"open": 1, "close": -1}.get(token.lastgroup or "", 0)
        if token.lastgroup == "long":
            body = _LONG_BODY[token.group()].match(text, position, end)
            position = body.end() if body else end
    return False


def _above_directives(text: str, cut: int) -> int:
    """A `# tile-lsp:` comment goes with the statement below it."""
    while cut and _DIRECTIVE.fullmatch(text, above := text.rfind("\n", 0, cut - 1) + 1, cut):
        cut = above
    return cut


def _find_cuts(
    text: str, unterminated: set[int], position: int = 0, is_last: Callable[[int], bool] = lambda cut: False
) -> tuple[list[int], int | None]:
    """Return where chunks start and, if the file ends inside a string, the likeliest string to be half typed."""
    cuts, depth = [position], 0
    decorating = bool(_DECORATOR.match(text, position))
    swallowing: int | None = None
    while token := _TOKEN.search(text, position):
        position, kind = token.end(), token.lastgroup
        if kind == "open":
            depth += 1
        elif kind == "close":
            depth = max(0, depth - 1)
        elif kind == "margin":
            if (depth and not _SURE_START.match(text, position)) or _CLAUSE.match(text, position):
                continue
            is_decorator = bool(_DECORATOR.match(text, position))
            if not (decorating and (is_decorator or _DEFINITION.match(text, position))):
                cuts.append(position)
                if is_last(position):
                    break
            depth, decorating = 0, is_decorator
        elif kind == "long" and token.start() not in unterminated:
            body = _LONG_BODY[token.group()].match(text, position)
            if body is None:
                return cuts, token.start() if swallowing is None else swallowing
            if swallowing is None and _opens_docstring(text, token.start()):
                swallowing = token.start() if _SURE_START.search(text, position, body.end()) else None
            position = body.end()
    return cuts, None


def _opens_docstring(text: str, position: int) -> bool:
    return not text[text.rfind("\n", 0, position) + 1 : position].strip()
