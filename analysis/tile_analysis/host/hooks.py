"""What the host interpreter tells the layer above it about launches."""

from collections.abc import Sequence
from typing import NamedTuple

from tile_analysis.host.values import Arguments, Kernel
from tile_analysis.model.values import Value
from tile_analysis.symbolic.names import Name
from tile_analysis.text.spans import Span


class LaunchCall(NamedTuple):
    """A launch as host code makes it, before its arguments are bound to the kernel's parameters."""

    kernel: Kernel
    grid: Value
    arguments: Arguments
    subscript: Span | None = None  # The `kernel[grid]` that is called, or the `warmup` whose result is.
    is_warmup: bool = False  # It only compiles the kernel.


class Recorded(NamedTuple):
    """How much an interpreter has recorded so far."""

    launches: int = 0
    findings: int = 0


class LaunchHooks:
    """The interpreter calls these at `Host.span`. As they are they do nothing, which suits the evaluation of a global.

    `launch/interpreter.py` overrides them to bind and record launches.
    """

    def on_launch(self, call: LaunchCall) -> None:
        """A kernel is launched or warmed up."""

    def on_call_without_grid(self, kernel: Kernel) -> None:
        """A kernel is called as a plain function is."""

    def on_kernel_handed_over(self, kernel: Kernel) -> None:
        """A kernel is passed to unseen code, which may launch it."""

    def on_attribute_of_none(self) -> None:
        """An attribute of None is taken, which raises. A check goes on, since unseen code may have set the value."""

    def on_passes_done(self, start: Recorded, made: Sequence[Name]) -> None:
        """The launches since `start` are those of a loop that is not unrolled. Each pass has `made` anew."""

    def recorded(self) -> Recorded:
        return Recorded()

    def discard_since(self, earlier: Recorded) -> None:
        """Forget what has been recorded since then: the code will be evaluated again in another way."""
