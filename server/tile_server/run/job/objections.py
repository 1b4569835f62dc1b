"""What Triton has against a launch, as a field of its fault. No other module reads Triton's messages for that."""

import re

from tile_server.run.job.compiling import causes_of
from tile_server.run.job.messages import Fault, Objection

_BY_EXCEPTION: dict[str, Objection] = {
    "CompileTimeAssertionFailure": "static-assert",
    "OutOfResources": "resources",
    "PTXASError": "assembler",
}
# For these, Triton raises only Python's own exceptions.
_BY_WORDS: dict[str, Objection] = {
    r"power of (2|two)|Input shapes should have|greater than the start|must be >= 16|at least 16 bytes": "tile-size",
    r"NoneType": "none-argument",
}


def with_objection(fault: Fault, failure: BaseException) -> Fault:
    """The fault that an exception has given, with its objection if it has a known one."""
    for cause in causes_of(failure):
        if objection := _BY_EXCEPTION.get(type(cause).__name__):
            return {**fault, "objection": objection}
    for words, objection in _BY_WORDS.items():
        if re.search(words, fault["message"]):
            return {**fault, "objection": objection}
    return fault
