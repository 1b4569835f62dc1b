"""Finding the jit function under a kernel's decorators, and its place."""

from types import ModuleType
from typing import Any

import triton

_MOST_LAYERS = 16


def layers_of(kernel: object) -> list[Any]:
    """From the outermost decorator down to the jit function; empty if there is none at the bottom."""
    layers = [kernel]
    while not isinstance(layers[-1], triton.JITFunction):
        members = getattr(layers[-1], "__dict__", None)
        inner = [members[name] for name in ("fn", "__wrapped__", "kernel") if name in members] if members else []
        if not inner or len(layers) > _MOST_LAYERS or isinstance(layers[-1], ModuleType):
            return []
        layers.append(inner[0])
    return layers


def def_line(function: Any) -> int:
    """Where the `def` of a jit function is. Its `src` starts there."""
    return int(function.starting_line_number + len(function.raw_src) - function.src.rstrip("\n").count("\n") - 1)
