"""The Triton version that the user has installed, read from metadata: no interpreter is started."""

import glob
import os
import re
import sys
from collections.abc import Iterator

from tile_analysis.model.dialects import NEWEST, OLDEST
from tile_server.workspace.files import ancestors

_DISTRIBUTION = re.compile(r"(?:pytorch_)?triton(?:_(?:rocm|windows|xpu|nightly))?-3\.(\d+)[.+-].*(?:dist|egg)-info")


def installed_minor(folder: str, python: str | None) -> int | None:
    """Of the first environment that there is: the chosen interpreter's, the project's, the active one, our own."""
    for site_folders in _environments(folder, python):
        if site_folders:
            minors = (_DISTRIBUTION.fullmatch(name) for site in site_folders for name in _entries(site))
            minor = next((int(match[1]) for match in minors if match), None)
            return None if minor is None else max(OLDEST, min(minor, NEWEST))
    return None


def _environments(folder: str, python: str | None) -> Iterator[list[str]]:
    if python:
        interpreter_folder = os.path.dirname(os.path.abspath(python))
        yield _site_folders(os.path.dirname(interpreter_folder)) or _site_folders(interpreter_folder)
    for parent in (folder, *ancestors(folder)):
        yield from (_site_folders(os.path.join(parent, name)) for name in (".venv", "venv"))
        if any(os.path.exists(os.path.join(parent, name)) for name in ("pyproject.toml", ".git")):
            break
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        yield _site_folders(os.environ[variable]) if os.environ.get(variable) else []
    yield [each for each in sys.path if each]


def _site_folders(prefix: str) -> list[str]:
    patterns = ("lib/python3*/site-packages", "Lib/site-packages", "lib/python3*/dist-packages")
    return [found for pattern in patterns for found in sorted(glob.glob(os.path.join(glob.escape(prefix), pattern)))]


def _entries(folder: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if "triton" in name)
    except OSError:
        return []


def own_version() -> str:
    from importlib import metadata  # Slow to import, and `check` rarely needs it.

    return metadata.version("triton-tile-lsp")
