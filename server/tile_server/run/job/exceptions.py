"""An exception as a report gives it."""

import traceback
from collections.abc import Container

from tile_server.run.job.messages import Fault


def described(failure: BaseException) -> str:
    return f"{type(failure).__name__}: {failure}".removesuffix(": ")[:1000]


def fault_of(failure: BaseException, paths: Container[str]) -> Fault:
    """An exception, at the innermost line of the user's."""
    own = [frame for frame in traceback.extract_tb(failure.__traceback__) if frame.filename in paths]
    path, line = (own[-1].filename, own[-1].lineno) if own else (None, None)
    return Fault(kind="error", message=described(failure), path=path, line=line)
