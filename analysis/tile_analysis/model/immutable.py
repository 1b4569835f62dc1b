"""Small values that are made by the million."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(definition: Class) -> Class:
    """A hashable dataclass that only mypy keeps frozen: Python's own check triples the cost of making one."""
    return dataclass(slots=True, unsafe_hash=True)(definition)  # type: ignore[return-value]
