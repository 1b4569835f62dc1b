"""Bounds on the work spent on one input. docs/limits.md says what happens past each."""

FILE_BYTES = 5_000_000
KERNEL_STEPS = 50_000
UNROLLED_PASSES = 256
CALL_DEPTH = 40
CONSTANT_BITS = 4096
SEQUENCE_LENGTH = 4096
TERM_WEIGHT = 4000
CONDITION_WEIGHT = 1000
SPECIALIZATIONS = 256
PYTHON_FRAMES = 4000
HOST_STEPS = 200_000
HOST_CALL_DEPTH = 12


class LimitExceeded(Exception):
    """Ends the analysis of one kernel. The argument says which limit was passed."""
