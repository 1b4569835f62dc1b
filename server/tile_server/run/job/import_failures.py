"""The top-level statements that fail on import, and which of them is to blame for a missing name."""

import ast
import re
from typing import NamedTuple

from tile_server.run.job.exceptions import described
from tile_server.run.job.toplevel import names_assigned

_MISSING_NAME = re.compile(r"(\w+)'? is not defined|module '[\w.]+' has no attribute '(\w+)'")


class Mishap(NamedTuple):
    """A top-level statement that failed. That matters only if the kernel needs what it binds."""

    path: str
    statement: ast.stmt
    failure: BaseException

    @property
    def missing_name(self) -> str:
        """What an earlier failure may have left unbound."""
        match = re.match(r"(?:name|cannot import name|.*module '.*' has no attribute) '(\w+)'", str(self.failure))
        return match[1] if match else ""

    def text(self, home: str) -> str:
        parts = re.split(r"[\\/]", self.path)[-2 if self.path.endswith("__init__.py") else -1 :]
        file = "" if self.path == home else f" of {'/'.join(parts)}"
        one_line = " ".join(described(self.failure).split())
        return f"line {self.statement.lineno}{file} failed with {one_line}"


class ImportFailures:
    """All that has gone wrong on import so far. `home` is the file that a message need not name."""

    def __init__(self, home: str) -> None:
        self._home = home
        self.mishaps: list[Mishap] = []
        self.lost_names: set[str] = set()  # What the skipped statements would have bound.

    def why_missing(self, message: str) -> str | None:
        """If an error says that a name is missing, the failure on import that has left it so."""
        match = _MISSING_NAME.search(message)
        return self.blame(next(filter(None, match.groups()))) if match else None

    def notes(self) -> list[str]:
        """The failures that no other failure, and no skipped launch, explains."""
        lost = self.lost_names.union(*(names_assigned(mishap.statement) for mishap in self.mishaps))
        own = [mishap for mishap in self.mishaps if mishap.missing_name not in lost]
        return [f"On import, {mishap.text(self._home)}. The rest went on." for mishap in own[:3]]

    def blame(self, name: str) -> str | None:
        """Why a global is not bound: follow missing names back to the first statement that failed."""
        wanted, blamed = name, None
        for mishap in reversed(self.mishaps):
            if wanted in names_assigned(mishap.statement):
                blamed = mishap
                wanted = mishap.missing_name
        return blamed and blamed.text(self._home)
