"""Cut a file into top-level chunks, even when a bracket or a string is left open."""

import re

_TOKEN = re.compile(
    r"""
      (?P<long>\"\"\"|''')
    | "(?:[^"\\\n]|\\.)*"? | '(?:[^'\\\n]|\\.)*'?
    | \#[^\n]*
    | \\\n
    | (?P<open>[(\[{]) | (?P<close>[)\]}])
    | (?P<margin>\n(?=[^\s\#)\]}]))
    """,
    re.VERBOSE | re.DOTALL,
)
_LONG_BODY = {
    quotes: re.compile(rf"(?:[^\\{quotes[0]}]|\\.|(?!{quotes}).)*+{quotes}", re.S) for quotes in ('"""', "'''")
}
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b")
_DEFINITION = re.compile(r"(?:async\s+)?def\s|class\s")
# No bracket can hold these, so they start a chunk even when one seems open.
_SURE_START = re.compile(r"^(?:(?:async\s+)?def\s|class\s|import\s|from\s+\S+\s+import\s|@\w)", re.MULTILINE)
_BLOCK = re.compile(r"@|(?:async|def|class|if|for|while|with|try|match)\b")
_INDENTED = re.compile(r"\n[ \t]+(?=[^\s#])")
_DIRECTIVE = re.compile(r"#\s*tile-lsp:[^\n\"']*\n")
_MOST_STRING_GUESSES = 8
_MOST_STRAY_LINES = 8


def split_chunks(text: str) -> list[str]:
    """Return pieces that join to `text`: one top-level statement each, with its decorators and trailing comments."""
    unterminated: set[int] = set()
    while True:
        cuts, suspect = _find_cuts(text, unterminated)
        if suspect is None or len(unterminated) == _MOST_STRING_GUESSES:
            cuts = [_above_directives(text, cut) for cut in _without_strays(text, cuts)]
            return [text[start:end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True) if start < end]
        unterminated.add(suspect)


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


def _find_cuts(text: str, unterminated: set[int]) -> tuple[list[int], int | None]:
    """Return where chunks start and, if the file ends inside a string, the likeliest string to be half typed."""
    cuts, depth, position = [0], 0, 0
    decorating = text.startswith("@")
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
            is_decorator = text.startswith("@", position)
            if not (decorating and (is_decorator or _DEFINITION.match(text, position))):
                cuts.append(position)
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
