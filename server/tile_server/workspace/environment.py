"""The user's interpreter, Triton version and GPU, all read from files: no program is started."""

import contextlib
import glob
import os
import re
import shutil
import sys
from collections.abc import Iterator

from tile_analysis.model.dialects import NEWEST, OLDEST
from tile_server.workspace.files import ancestors

_DISTRIBUTION = re.compile(r"(?:pytorch_)?triton(?:_(?:rocm|windows|xpu|nightly))?-3\.(\d+)[.+-].*(?:dist|egg)-info")
# AMD, WSL and Windows.
_OTHER_GPU_FILES = ("/dev/kfd", "/usr/lib/wsl/lib/libcuda.so.1", r"C:\Windows\System32\nvcuda.dll")


def installed_minor(folder: str, python: str | None) -> int | None:
    """Of the first environment that there is: the chosen interpreter's, the project's, the active one, our own."""
    for site_folders in _environments(folder, python):
        if site_folders:
            minor = _minor_in(site_folders)
            return None if minor is None else max(OLDEST, min(minor, NEWEST))
    return None


def _minor_in(site_folders: list[str]) -> int | None:
    minors = (_DISTRIBUTION.fullmatch(name) for site in site_folders for name in _entries(site))
    return next((int(match[1]) for match in minors if match), None)


def interpreter_for(folder: str, python: str | None) -> str:
    """In the same order. Our own environment may be a private one, so it counts only if it has Triton."""
    places = ("bin/python", "Scripts/python.exe", "python.exe")
    candidates = (os.path.join(prefix, place) for prefix in _prefixes(folder) for place in places)
    own = sys.executable if _minor_in(sys.path) else shutil.which("python3") or sys.executable
    return python or next(filter(os.path.isfile, candidates), own)


def gpu_name() -> str | None:
    """A guess from the driver's files. Only the job knows whether torch can use the card."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if not (glob.glob("/dev/nvidia[0-9]*") or any(map(os.path.exists, _OTHER_GPU_FILES))):
        return None
    for path in sorted(glob.glob("/proc/driver/nvidia/gpus/*/information")):
        with contextlib.suppress(OSError), open(path, errors="replace") as file:
            if match := re.search(r"Model:\s*(.+)", file.read()):
                return match[1].strip()
    return "GPU"


def _environments(folder: str, python: str | None) -> Iterator[list[str]]:
    if python:
        interpreter_folder = os.path.dirname(os.path.abspath(python))
        yield _site_folders(os.path.dirname(interpreter_folder)) or _site_folders(interpreter_folder)
    yield from map(_site_folders, _prefixes(folder))
    yield [each for each in sys.path if each]


def _prefixes(folder: str) -> Iterator[str]:
    for parent in (folder, *ancestors(folder)):
        yield from (os.path.join(parent, name) for name in (".venv", "venv"))
        if any(os.path.exists(os.path.join(parent, name)) for name in ("pyproject.toml", ".git")):
            break
    yield from filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))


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
