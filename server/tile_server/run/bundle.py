"""The job's modules and one request, as a single script."""

import ast
import pprint
from importlib.resources import files

from tile_server.run.job.messages import Request

_OURS = ("tile_server.", "tile_analysis.")
_HEADER = '''"""One run of one kernel, written by tile-lsp. It needs only Triton, torch and numpy.

`python JOB.py` prints the report, and `python JOB.py --json` prints it as JSON. REQUEST has the inputs and the source.
"""
'''
_INFINITY = 'inf = float("inf")'  # That is how `pprint` spells it.
_BEFORE_ANY_IMPORT = """
import os
import sys

# Python puts the working folder, or the script's, first. A `copy.py` there must not stand in for Python's own.
if __name__ == "__main__" and sys.path[0] in ("", os.path.dirname(os.path.realpath(sys.argv[0]))):
    del sys.path[0]
"""


def _include(module: str, done: dict[str, str]) -> None:
    """Add a module's text to `done`, after those that it imports. In one namespace, those imports are not needed."""
    package, _, name = module.rpartition(".")
    if module in done:
        return
    text = files(package).joinpath(f"{name}.py").read_text(encoding="utf-8")
    lines = text.split("\n")
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith(_OURS):
            _include(node.module, done)
            del lines[node.lineno - 1 : node.end_lineno]
    done[module] = f"\n# {'-' * 40} {name}\n" + "\n".join(lines)


def job_modules() -> tuple[list[str], list[str]]:
    """The texts of the job's modules: those that need only the standard library, and the rest."""
    done: dict[str, str] = {}
    _include("tile_server.run.job.channel", done)
    count = len(done)
    _include("tile_server.run.job.main", done)
    texts = list(done.values())
    return texts[:count], texts[count:]


def is_job(start: bytes) -> bool:
    """Whether a file that starts with these bytes is one that `bundled` gave."""
    return start.startswith(_HEADER.partition("\n")[0].encode()) and b"\nREQUEST = {" in start


def bundled(request: Request) -> str:
    """The script that carries out a request.

    The channel opens before torch and Triton are imported, so that the job can report that they are missing.
    """
    light, heavy = job_modules()
    literal = pprint.pformat(request, width=160, sort_dicts=False)
    return "".join(
        [
            _HEADER,
            f"\n{_INFINITY}\nREQUEST = {literal}\n",
            _BEFORE_ANY_IMPORT,
            *light,
            '\n\nif __name__ == "__main__":\n    CHANNEL = open_channel(REQUEST)\n',
            *heavy,
            '\n\nif __name__ == "__main__":\n    CHANNEL.finish(execute(REQUEST, CHANNEL))\n',
        ]
    )
