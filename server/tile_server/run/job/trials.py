"""A trial: what has come of one launch under one config. `bench` makes them."""

from dataclasses import dataclass, field
from typing import Any

from tile_server.run.job.buffers import Buffers
from tile_server.run.job.launches import Launch
from tile_server.run.job.messages import ConfigRow, Fault, Output
from tile_server.run.job.tracing import Region, Tracer


@dataclass(eq=False)
class Trial:
    """What came of one launch under one config."""

    launch: Launch
    row: ConfigRow
    faults: list[Fault] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    printed: str = ""
    obstacle: str | None = None  # Why it did not run to its end, where that is no fault of the kernel's.
    is_tuned_away: bool = False  # It failed in a way that makes an autotuner go on to the next config.
    broke_the_gpu: bool = False
    compiled: Any = None
    tracer: Tracer | None = None
    results: Buffers | None = None  # Once it has run to its end.
    has_written: bool = False

    @property
    def has_tf32(self) -> bool:
        return self.compiled is not None and "tf32" in self.compiled.asm["ttir"]

    @property
    def regions(self) -> list[Region]:
        """Its tensors as the trace saw them. There are none if it was not traced."""
        return self.tracer.regions if self.tracer else []

    def concluded(self) -> "Trial":
        """Put its verdict in its row."""
        self.row["ok"] = not (self.faults or self.obstacle)
        self.row["message"] = self.faults[0]["message"] if self.faults else self.obstacle
        return self


def best_of(trials: list[Trial]) -> Trial:
    """The one that a report shows: a faulty one, or else the fastest. One that an autotuner would skip comes last."""
    return min(trials, key=lambda own: (own.is_tuned_away, not own.faults, not own.row["ok"], own.row["time_ms"] or 0))
