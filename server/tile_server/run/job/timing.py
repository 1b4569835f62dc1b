"""Timing a launch on the GPU as `triton.testing.do_bench` does, but with the arguments put back before each run."""

import statistics
from collections.abc import Callable
from typing import Any

_WARM_UP_MS, _MEASURED_MS = 25, 100
_FEWEST_RUNS, _MOST_RUNS = 5, 2000


def timed(driver: Any, launch: Callable[[], object], restore: Callable[[], object]) -> tuple[float, float, float]:
    """The 20th percentile, the median and the 80th, in milliseconds."""
    gpu, cache = driver.get_device_interface(), driver.get_empty_cache_for_benchmark()

    def measure(count: int) -> tuple[list[float], float]:
        """Each launch's time, and that of one whole round."""
        starts, ends = ([gpu.Event(enable_timing=True) for _ in range(count)] for _ in range(2))
        beginning = gpu.Event(enable_timing=True)
        beginning.record()
        for start, end in zip(starts, ends, strict=True):
            restore()
            driver.clear_cache(cache)  # The GPU is busy with this while Python prepares the launch.
            start.record()
            launch()
            end.record()
        gpu.synchronize()
        times = [start.elapsed_time(end) for start, end in zip(starts, ends, strict=True)]
        return times, beginning.elapsed_time(ends[-1]) / count

    round_ms = max(measure(_FEWEST_RUNS)[1], _MEASURED_MS / _MOST_RUNS)
    measure(max(1, int(_WARM_UP_MS / round_ms)))
    times, _ = measure(max(_FEWEST_RUNS, int(_MEASURED_MS / round_ms)))
    low, *_, high = statistics.quantiles(times, n=5, method="inclusive")
    return low, statistics.median(times), high
