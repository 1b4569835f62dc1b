"""How one execution is made, and what all those of a job share."""

import time
from dataclasses import dataclass, field
from typing import Literal

from tile_server.run.job.allocating import Allocations
from tile_server.run.job.channel import Channel
from tile_server.run.job.coverage import Coverage
from tile_server.run.job.devices import Machine
from tile_server.run.job.inputs import Transform
from tile_server.run.job.loading import Sources
from tile_server.run.job.messages import Fault, Request
from tile_server.run.job.text import place_of


@dataclass(frozen=True)
class Manner:
    """The defaults are those of a plain run."""

    config: int | None = None  # The kernel's only config, counted from 0 and round and round. None is all of them.
    most_configs: int | None = None  # Of all.
    runs: bool = True  # Or else only the examined launch is compiled.
    is_brief: bool = False  # Nothing is summarised or timed, and with no GPU only the compiler's front end is run.
    is_variation: bool = False  # We have changed a first call's inputs. If they cannot be made, nothing is called.
    seconds: float | None = None  # For each launch in the interpreter.
    poisons_empty: bool = True  # Or else `torch.empty` gives zeros.
    lane_poison: float | None = None
    transform: Transform | None = None  # Of each input tensor.
    widened_tile: str | None = None  # A constexpr that is doubled.
    gradients: Literal["random", "ones", "expanded"] = "random"  # What comes into a `backward`.
    wants_backward: bool = False  # Even if the examined launch is in the `forward`.


@dataclass
class Workshop:
    """What the executions of one job share."""

    request: Request
    channel: Channel
    machine: Machine
    sources: Sources
    allocations: Allocations
    coverage: Coverage = field(default_factory=Coverage)

    def announce(self, manner: Manner, stage: str, **details: object) -> None:
        """Tell the client of a stage, unless the execution is a brief one among many."""
        if not manner.is_brief:
            self.channel.send(stage=stage, **details)

    def place_of(self, fault: Fault) -> str:
        """Such as " at line 7", with the file's name if that is not the one which the user has asked for."""
        return place_of(fault, self.request["path"])

    def seconds_left(self, share: float) -> float:
        """Of this share of the timeout."""
        return self.channel.started + share * self.request["timeout"] - time.monotonic()
