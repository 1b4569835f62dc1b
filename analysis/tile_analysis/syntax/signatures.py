"""Matching a call's arguments to a function's parameters, by Python's rules."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tile_analysis.syntax.trees import parameter_defaults

T = TypeVar("T")


@dataclass
class Matched(Generic[T]):
    named: dict[str, T] = field(default_factory=dict)
    rest: list[T] = field(default_factory=list)  # Positional arguments beyond the named parameters.
    unexpected: dict[str, T] = field(default_factory=dict)
    doubled: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


class Signature:
    def __init__(self, arguments: ast.arguments) -> None:
        self.positional = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
        self.keyword_only = [each.arg for each in arguments.kwonlyargs]
        self.names = self.positional + self.keyword_only
        self.star = arguments.vararg.arg if arguments.vararg else None
        self.double_star = arguments.kwarg.arg if arguments.kwarg else None
        self.defaults = parameter_defaults(arguments)

    def match(self, positional: Sequence[T], keywords: Mapping[str, T]) -> Matched[T]:
        matched = Matched(dict(zip(self.positional, positional, strict=False)), [*positional[len(self.positional) :]])
        for name, value in keywords.items():
            if name in matched.named:
                matched.doubled.append(name)
            elif name in self.names:
                matched.named[name] = value
            else:
                matched.unexpected[name] = value
        matched.missing = [name for name in self.names if name not in matched.named and name not in self.defaults]
        return matched
