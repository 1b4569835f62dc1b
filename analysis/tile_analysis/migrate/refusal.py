"""Why a kernel is left as it is."""

import ast
from typing import NamedTuple

from tile_analysis.text.spans import Span


class Refusal(NamedTuple):
    span: Span
    reason: str


class CannotConvert(Exception):
    def __init__(self, node: ast.AST, reason: str) -> None:
        super().__init__(reason)
        self.node = node
