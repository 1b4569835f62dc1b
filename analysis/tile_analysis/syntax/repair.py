"""Turn a chunk that Python rejects into one that it accepts, losing only the damaged statements.

Each damaged statement is replaced in place, so every other statement keeps its position. The replacement
binds the names that the statement seems to bind to `DAMAGED`, which the interpreters read as unknown.
"""

import ast
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from parso.python.tokenize import PythonToken, tokenize_lines
from parso.utils import PythonVersionInfo

from tile_analysis.syntax.trees import DAMAGED, parse

_GRAMMAR = PythonVersionInfo(3, 11)
_MOST_REPAIRS = 50
_FIRST_WORD = re.compile(r"\s*(?:async\s+)?(\w+|@)?")
_BLOCK_WORDS = {"if", "elif", "else", "for", "while", "with", "try", "except", "finally", "def", "class"}
# What must come before and after a clause for it to parse alone.
_PRELUDES = {"elif": "if 1: pass\n", "else": "if 1: pass\n", "except": "try: pass\n", "finally": "try: pass\n"}
_SEQUELS = {"try": "\nfinally: pass", "@": "\ndef f(): pass"}


@dataclass(frozen=True)
class Damage:
    """A statement that does not parse. Lines count from 1 within the chunk."""

    line: int
    end_line: int
    reason: str


def repair(text: str) -> tuple[ast.Module, list[Damage]]:
    lines = text.split("\n")
    damages: list[Damage] = []
    row = 0
    while row < len(lines):
        if _is_blank(lines[row]):
            row += 1
            continue
        end = _balanced_end(lines, row)
        reason = _fault_in(lines[row:end])
        if reason is not None:
            end = _damaged_end(lines, row)
            damages.append(Damage(row + 1, end, _fault_in(lines[row:end]) or reason))
            opens_block = end < len(lines) and _indent(_next_code(lines, end)) > _indent(lines[row])
            lines[row:end] = [_stand_in(lines[row:end], opens_block), *[""] * (end - row - 1)]
        row = end
    return _mend_layout(lines, damages), damages


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _indent(line: str) -> int:
    return len(_margin(line).expandtabs())


def _first_word(line: str) -> str:
    match = _FIRST_WORD.match(line)
    return (match and match[1]) or ""


def _next_code(lines: list[str], row: int) -> str:
    return next((lines[each] for each in range(row, len(lines)) if not _is_blank(lines[each])), "")


def _tokens(lines: list[str], row: int = 0) -> Iterator[PythonToken]:
    rest = (lines[each] + "\n" for each in range(row, len(lines)))
    return (token for token in tokenize_lines(rest, version_info=_GRAMMAR) if token.string)


def _balanced_end(lines: list[str], row: int) -> int:
    """The row after the logical line that starts at `row`."""
    for token in _tokens(lines, row):
        if token.type.name == "NEWLINE":
            return row + token.start_pos[0]
    return len(lines)


def _fault_in(statement: list[str]) -> str | None:
    """Why one logical line does not parse alone, or None if it does."""
    source, word = "\n".join(statement).lstrip(), _first_word(statement[0])
    before, after = _PRELUDES.get(word, ""), _SEQUELS.get(word, "")
    attempts = [f"{before}{source}\n pass{after}", f"{before}{source}{after}"]
    if word == "match":
        attempts.append(f"{source}\n case _: pass")
    elif word == "case":
        attempts += [f"match 1:\n {source}\n  pass", f"match 1:\n {source}"]
    reasons = []
    for attempt in attempts:
        try:
            parse(attempt)
        except SyntaxError as error:
            reasons.append(re.sub(r" \(detected at line \d+\)| on line \d+", "", error.msg))
        else:
            return None
    return reasons[0 if word in _BLOCK_WORDS else 1]


def _damaged_end(lines: list[str], row: int) -> int:
    """The row after a damaged statement. Brackets cannot be trusted there, so indentation decides."""
    end, is_header = row + 1, _first_word(lines[row]) in _BLOCK_WORDS
    for each in range(row + 1, len(lines)):
        if is_header and lines[end - 1].split("#")[0].rstrip().endswith(":"):
            return end
        if _is_blank(lines[each]):
            continue
        closes = lines[each].lstrip()[0] in ")]}"
        if _indent(lines[each]) <= _indent(lines[row]) and not closes:
            break
        if is_header and not closes and not lines[end - 1].split("#")[0].rstrip().endswith((",", "(", "[", "\\")):
            break
        end = each + 1
    return end


def _stand_in(statement: list[str], opens_block: bool) -> str:
    """One line that takes the place of a damaged statement."""
    words = [token.string for token in _tokens(statement) if token.type.name != "NEWLINE"]
    margin, word = _margin(statement[0]), _first_word(statement[0])
    body = "" if opens_block else " pass"
    if word == "@":
        return f"{margin}@{DAMAGED}"
    if word in ("def", "class") and len(words) > 1 and _is_name(words[1]):
        parameters = "".join(f"{name}, " for name in _parameter_names(words[2:])) + f"*{DAMAGED}"
        return f"{margin}{word} {words[1]}({parameters if word == 'def' else DAMAGED}):{body}"
    if word == "for":
        targets = _names(words[: words.index("in")] if "in" in words else words)
        return f"{margin}for {', '.join(targets) or DAMAGED} in {DAMAGED}():{body}"
    if word in ("else", "finally", "except", "try"):
        return f"{margin}{word}:{body}"
    if word in _BLOCK_WORDS or opens_block:
        return f"{margin}{'elif' if word == 'elif' else 'if'} {DAMAGED}:{body}"
    if word == "return":
        return f"{margin}return {DAMAGED}"
    if word in ("import", "from"):
        return f"{margin}from {DAMAGED} import *"
    targets = _assigned_names(words, len(statement) > 1)
    return f"{margin}{', '.join(targets)}, = {DAMAGED}" if targets else f"{margin}{DAMAGED}"


def _is_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def _names(words: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(_is_name, words)))


def _parameter_names(words: list[str]) -> list[str]:
    return _names([word for before, word in pairwise(words) if before not in (".", ":", "=")])


def _assigned_names(words: list[str], spans_lines: bool) -> list[str]:
    signs = [at for at, word in enumerate(words) if word.endswith("=") and word not in ("==", "!=", "<=", ">=")]
    if not signs:
        # A lone name is an assignment whose `=` is not typed yet.
        return _names(words) if all(word in (",", ":") or _is_name(word) for word in words) else []
    if spans_lines:
        # The lines swallowed with it may be statements of their own.
        return _names([*_targets(words[: signs[0]]), *(words[at - 1] for at in signs[1:] if words[at - 2] not in ",(")])
    return _names(_targets(words[: signs[0]]))


def _targets(words: list[str]) -> list[str]:
    if "." in words[: words.index(":") if ":" in words else None]:
        return []  # A call with a keyword argument, or an attribute.
    return words[: words.index(":")] if ":" in words else words


def _mend_layout(lines: list[str], damages: list[Damage]) -> ast.Module:
    """Mend what no single statement shows: a wrong indentation, a missing body, a clause out of place."""
    for _ in range(_MOST_REPAIRS):
        try:
            return parse("\n".join(lines))
        except SyntaxError as error:
            header = re.search(r"expected an indented block .* on line (\d+)", error.msg)
            row = min(int(header[1]) if header else error.lineno or 1, len(lines)) - 1
            while row and _is_blank(lines[row]):
                row -= 1
            end = _balanced_end(lines, row)
            is_new = all(damage.line != row + 1 for damage in damages)
            if is_new:
                damages.append(Damage(row + 1, end, re.sub(r" on line \d+", "", error.msg)))
            lines[row:end] = [_relaid(lines, row, end, header is not None, is_new), *[""] * (end - row - 1)]
    return parse(f"from {DAMAGED} import *")


def _relaid(lines: list[str], row: int, end: int, lacks_body: bool, first_try: bool) -> str:
    if lacks_body:
        return _stand_in(lines[row:end], opens_block=False)
    if not first_try or not row:
        return ""
    earlier = [line for line in lines[:row] if not _is_blank(line)]
    following = _next_code(lines, end)
    if _first_word(lines[row]) in _BLOCK_WORDS and _indent(following) > _indent(lines[row]):
        enclosing = next((line for line in reversed(earlier) if _indent(line) <= _indent(lines[row])), "")
        return f"{_margin(enclosing)}if {DAMAGED}:"
    neighbour = following if _indent(following) else earlier[-1] if earlier else ""
    return _margin(neighbour) + _stand_in(lines[row:end], opens_block=False).lstrip()
