"""Python's own settings, for a process that checks."""

import gc
import sys

from tile_analysis.model import limits


def tune_for_checking() -> None:
    sys.setrecursionlimit(limits.PYTHON_FRAMES)
    # Trees and terms are many, small and long-lived. By default a third of the time goes to looking for cycles in them.
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    # A request passes through three threads, and waits this long at each while a proof is running.
    sys.setswitchinterval(0.001)
