"""Finishing a half-typed name, so that its statement parses and the name's role can be read off the tree."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from tile_analysis.db.modules import Module
from tile_analysis.ide.flow.places import Place
from tile_analysis.ide.typing_state import TypingState
from tile_analysis.lookup.cursor import Cursor
from tile_analysis.syntax.trees import parse

STAND_IN = "__being_typed__"
_WORD_AT_END = re.compile(r"(?<![\w.])(?:[^\W\d]\w*)?\Z")
_STARTS_ITEM = re.compile(r"[\[{(,](?:\s|#[^\n]*\n)*\Z")
_LONGEST_LOOK_BACK = 400


class HalfTyped(NamedTuple):
    """A place where a name may be being typed, as the first thing after a bracket or a comma."""

    before: str  # The chunk's text up to the name and its quote.
    typed: str
    after: str  # From the end of the name and its quote.
    closers: str
    is_quoted: bool
    is_keyword: bool  # It is in `dict(`, with no quote.


def half_typed(cursor: Cursor, state: TypingState) -> HalfTyped | None:
    """The name at the cursor, if it starts an item of a list, a dict or a subscript, or is the key of a lookup."""
    quote, closers = state.open_text[:1], state.closers
    word = _WORD_AT_END.search(cursor.line_before)
    if not closers or word is None or (state.in_string and state.open_text[1:] != word[0]):
        return None
    before = cursor.before[: len(cursor.before) - len(quote + word[0])]
    if not _STARTS_ITEM.search(before[-_LONGEST_LOOK_BACK:]):
        return None
    callee = state.call.callee if state.call and state.is_direct else ""
    is_keyword = callee == "dict" and not quote
    if callee and not is_keyword and not callee.endswith((".get", ".pop", ".setdefault")):
        return None
    after = re.sub(rf"\A\w*{quote}{'?' * len(quote)}", "", cursor.span.fragment.text[len(cursor.before) :], count=1)
    return HalfTyped(before, typed=word[0], after=after, closers=closers, is_quoted=bool(quote), is_keyword=is_keyword)


def _endings(half: HalfTyped) -> Iterator[str]:
    """The texts that may follow the name, those that change least first."""
    rest_of_line, newline, below = half.after.partition("\n")
    value = ""
    if half.is_keyword:
        value = "=0"
    elif half.closers[0] == "}":
        value = ": 0"
    yield half.after if rest_of_line.lstrip().startswith((":", "=")) else value + half.after
    for rest in dict.fromkeys([half.after, newline + below]):
        for count in range(len(half.closers) + 1):
            for separator in ("", ",", ":"):
                yield value + half.closers[:count] + separator + rest
    # The editor has closed some of the brackets.
    closed = sum(map(rest_of_line.count, ")]}")) - sum(map(rest_of_line.count, "([{"))
    yield value + rest_of_line + half.closers[max(closed, 0) :] + newline + below
    yield value + half.closers + ": pass\n"


def _parses(text: str) -> bool:
    try:
        parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def mended(cursor: Cursor, half: HalfTyped) -> tuple[Module, Place] | None:
    """The file with a stand-in for the name and its brackets closed, and the stand-in's string or keyword."""
    start = half.before + (STAND_IN if half.is_keyword else f'"{STAND_IN}"')
    endings = list(dict.fromkeys(_endings(half)))
    sound = next((ending for ending in endings if _parses(start + ending)), None)
    # If none will do, another statement is damaged too, and the chunk's own repair has to deal with that.
    worth_trying = endings[:1] + endings[-2:-1] if sound is None else [sound]
    for tried in worth_trying:
        old = cursor.report.module
        pieces = (start + tried if chunk is cursor.span.fragment else chunk.text for chunk in old.first_lines)
        module = Module(old.path, "".join(pieces), old)
        if place := _stand_in_of(module):
            return module, place
    return None


def _stand_in_of(module: Module) -> Place | None:
    for index in module.indexes:
        if STAND_IN not in index.chunk.text:
            continue
        for node in index.nodes:
            match node:
                case ast.Constant(value=name) | ast.keyword(arg=name) if name == STAND_IN:
                    return Place(index, node)
    return None
