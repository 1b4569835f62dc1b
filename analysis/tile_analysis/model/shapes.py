"""Tile shapes, whose sizes are terms."""

from collections.abc import Callable
from typing import NamedTuple

from tile_analysis.model.terms import ONE, Kind, Term, constant


class Size(NamedTuple):
    """An integer known at compile time: its value under the launch, and the same in the kernel's own names."""

    term: Term
    spelling: Term

    @staticmethod
    def of(number: int) -> "Size":
        term = constant(number)
        return Size(term, term)

    @property
    def value(self) -> int | None:
        return self.term.value

    def combine(self, other: "Size", operation: Callable[[Term, Term], Term]) -> "Size":
        return Size(operation(self.term, other.term), operation(self.spelling, other.spelling))

    def __str__(self) -> str:
        return "?" if self.spelling.mentions(Kind.OPAQUE) else str(self.spelling)

    def explained(self) -> str:
        """`BLOCK (32)`"""
        if self.term == self.spelling or self.term.mentions(Kind.OPAQUE):
            return str(self)
        return str(self.term) if str(self) == "?" else f"{self} ({self.term})"


Shape = tuple[Size, ...]
UNIT = Size(ONE, ONE)
MOST_ELEMENTS = 2**20


def element_count(shape: Shape) -> Size:
    count = UNIT
    for size in shape:
        count = count.combine(size, Term.__mul__)
    return count


def shape_text(shape: Shape | None) -> str:
    return "[...]" if shape is None else f"[{', '.join(map(str, shape))}]"
