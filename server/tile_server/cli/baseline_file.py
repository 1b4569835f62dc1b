"""The file in which a baseline is stored.

It is a JSON object from keys (see `fingerprints`) to entries, with `format` and `version` last. So every entry is
one line that ends in a comma, and any choice of lines from two branches is a valid file again.
"""

import json
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.model.findings import Severity
from tile_server.cli.errors import CannotRun
from tile_server.workspace.files import Unreadable, read_bytes
from tile_server.workspace.writing import create_file, replace_contents

FORMAT, VERSION = "tile-lsp baseline", 1
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|={7}|>{7}|\|{7}).*$", re.MULTILINE)


class Entry(NamedTuple):
    """One recorded finding. Only its key and its severity decide what it matches."""

    path: str
    function: str
    code: str
    severity: Severity


def read_baseline(path: str) -> dict[str, Entry]:
    """The entries by their fingerprints. Raises `CannotRun`."""
    if not os.path.lexists(path):
        raise CannotRun(f"{path}: no such baseline; record one with --write-baseline")
    data = _bytes_of(path)
    if _CONFLICT_MARKER.search(data):
        raise CannotRun(f"{path} has a merge conflict; keep the lines of both sides, or run --write-baseline again")
    return _parsed(path, data)


def read_to_replace(path: str) -> dict[str, Entry]:
    """The entries of a file that is about to be written, of both sides if it has a conflict. Raises `CannotRun`."""
    if not os.path.isdir(os.path.dirname(path) or os.curdir):
        raise CannotRun(f"{path} cannot be written: there is no such folder")
    data = _bytes_of(path) if os.path.lexists(path) else b""
    return _parsed(path, _CONFLICT_MARKER.sub(b"", data)) if data.strip() else {}


def _bytes_of(path: str) -> bytes:
    if not os.path.isfile(path):
        raise CannotRun(f"{path} is no baseline: it is not a regular file")
    try:
        data = read_bytes(path, limits.BASELINE_BYTES)
    except Unreadable as failure:
        raise CannotRun(f"{path} cannot be read: {failure}") from None
    if len(data) > limits.BASELINE_BYTES:
        raise CannotRun(f"{path} is no baseline: it is larger than {limits.BASELINE_BYTES:,} bytes")
    return data


def _parsed(path: str, data: bytes) -> dict[str, Entry]:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as failure:
        raise CannotRun(f"{path} is no baseline: it is not valid JSON ({failure})") from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise CannotRun(f'{path} is no baseline: it lacks "format": "{FORMAT}"')
    if (version := document.pop("version", None)) != VERSION:
        advice = "; upgrade tile-lsp" if isinstance(version, int) and version > VERSION else ""
        raise CannotRun(f"{path} has version {version!r:.20}, and this tile-lsp reads version {VERSION}{advice}")
    entries = {}
    for fingerprint, fields in document.items():
        match fields:
            case {"path": str(own), "function": str(function), "code": str(code), "severity": str(severity)} if (
                severity in list(Severity)
            ):
                entries[fingerprint] = Entry(own, function, code, Severity(severity))
            case _:
                raise CannotRun(f"{path}: the entry {fingerprint!r:.40} needs a path, function, code and severity")
    return entries


def write_baseline(path: str, entries: Mapping[str, Entry]) -> None:
    """Write the whole file or nothing, in an order that no moved line changes. Raises `CannotRun`."""
    ordered = sorted(entries.items(), key=lambda pair: (pair[1], pair[0]))
    lines = [f"  {json.dumps(fingerprint)}: {json.dumps(entry._asdict())},\n" for fingerprint, entry in ordered]
    data = f'{{\n{"".join(lines)}  "format": "{FORMAT}",\n  "version": {VERSION}\n}}\n'.encode()
    try:
        if os.path.lexists(path):
            replace_contents(path, data)
        else:
            create_file(path, data)
    except OSError as failure:
        raise CannotRun(f"{path} cannot be written: {failure.strerror or failure}") from None
