"""A file as a list of parsed chunks, each reused for as long as its text stays the same."""

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tile_analysis.syntax.trees import DAMAGED, parse
from tile_analysis.text.spans import Fragment

if TYPE_CHECKING:
    from tile_analysis.syntax.repair import Damage


class Chunk(Fragment):
    """One top-level statement. Its tree counts lines from the chunk's start."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(path, text)
        self.statements: list[ast.stmt] = []
        self.damages: Sequence[Damage] = ()
        self.is_lost = False  # It is nested too deeply to parse, or is beyond repair.
        try:
            self._parse()
        except (RecursionError, MemoryError, SyntaxError):
            self.is_lost = True
            self.statements = parse(f"from {DAMAGED} import *").body  # It may bind any name.

    def _parse(self) -> None:
        try:
            self.statements = parse(self.text).body
        except SyntaxError:
            from tile_analysis.syntax.repair import repair  # Sound files do not pay for importing parso.

            tree, self.damages = repair(self.text)
            self.statements = tree.body


def parse_chunks(path: str, pieces: Sequence[str], previous: Sequence[Chunk] = ()) -> list[Chunk]:
    reusable: dict[str, list[Chunk]] = {}
    for chunk in reversed(previous):
        reusable.setdefault(chunk.text, []).append(chunk)
    return [reusable[piece].pop() if reusable.get(piece) else Chunk(path, piece) for piece in pieces]
