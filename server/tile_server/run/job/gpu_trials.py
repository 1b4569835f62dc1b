"""A trial on the GPU: one launch for its results, and more for its time."""

from collections.abc import Sequence

import torch

from tile_server.run.job.buffers import Buffers, LaunchedTensor
from tile_server.run.job.compiling import (
    is_tuned_away,
)
from tile_server.run.job.devices import Machine
from tile_server.run.job.exceptions import described
from tile_server.run.job.messages import placeless_fault
from tile_server.run.job.outputs import guard_faults
from tile_server.run.job.timing import timed
from tile_server.run.job.tracing import Tracer
from tile_server.run.job.trials import Trial

_GPU_ADVICE = "Run it with `--device cpu` to find the line."


def launch_once(
    machine: Machine, trial: Trial, tensors: list[LaunchedTensor], addressed: Sequence[torch.Tensor]
) -> None:
    """Launch on copies of the tensors. `addressed` are those that the kernel may reach by a raw address."""
    buffers = Buffers(tensors, machine.device, addressed)
    try:
        trial.launch.with_arguments(buffers.in_place_of(trial.launch.bound.arguments)).start()
        machine.driver.get_device_interface().synchronize()
    except Exception as failure:
        _note_gpu_failure(trial, failure)
        return
    buffers.addressed.set_writes_aside()
    trial.results = buffers
    is_traced = trial.tracer is not None and trial.tracer.is_complete
    trial.has_written |= bool(buffers.changed_storages()) or not is_traced
    trial.faults += guard_faults(buffers)


def time_launch(machine: Machine, trial: Trial, results: Buffers, tracer: Tracer | None) -> None:
    """Time it on the results' own memory, which the last of its launches leaves as the first did."""
    in_place = [key for key in results.changed_storages() if key not in results.poisoned]
    launch = trial.launch.with_arguments(results.in_place_of(trial.launch.bound.arguments))
    try:
        low, median, high = timed(machine.driver, launch.start, lambda: results.restore(in_place))
    except Exception as failure:
        _note_gpu_failure(trial, failure)
        return
    results.addressed.restore()
    trial.row["time_ms"], trial.row["spread_ms"] = median, [low, high]
    if tracer and median > 0:
        trial.row["gb_per_s"] = tracer.moved_bytes() / median / 1e6 or None
    if tracer and tracer.finished_programs and median > 0:
        operations = tracer.finished_operations * tracer.program_count / tracer.finished_programs
        trial.row["tflop_per_s"] = operations / median / 1e9 or None


def _note_gpu_failure(trial: Trial, failure: Exception) -> None:
    trial.is_tuned_away = is_tuned_away(failure)
    trial.broke_the_gpu = not trial.is_tuned_away  # After a fault, every call to the GPU fails.
    message = described(failure).partition("\n")[0].rstrip(".")
    is_stray = "illegal memory" in message or "misaligned" in message
    if is_stray and not trial.faults:
        message += f". {_GPU_ADVICE}"
    trial.faults.append(placeless_fault("stray" if is_stray else "error", message))
