"""Replacing a source file's text, so that no reader ever sees half of it."""

import contextlib
import difflib
import errno
import io
import os
import re
import stat
import tempfile
import tokenize


def encoded_like(data: bytes, old: str, new: str) -> bytes:
    """`new` in the encoding of `data`, which must be `old`. Raises `OSError`."""
    with contextlib.suppress(SyntaxError, UnicodeError):
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        if old.encode(encoding) == data:
            return new.encode(encoding)
    raise OSError("it has changed since it was read, or its encoding would not keep its bytes")


def diff(path: str, old: str, new: str, data: bytes | None = None) -> bytes:
    """Of the bytes, read from `path` unless given, so that `patch` takes it in any encoding. Raises `OSError`."""
    if data is None:
        with open(path, "rb") as file:
            data = file.read()
    # `splitlines` would also split at a lone carriage return, which `patch` does not.
    before, after = (re.findall(rb"[^\n]*\n|[^\n]+", each) for each in (data, encoded_like(data, old, new)))
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, os.fsencode(path), os.fsencode(path))
    return b"".join(each if each.endswith(b"\n") else each + b"\n\\ No newline at end of file\n" for each in lines)


def rewrite_source(path: str, old: str, new: str) -> None:
    """Keep the encoding, the byte-order mark, the permissions and any symbolic link. Raises `OSError`."""
    path = os.path.realpath(path)
    with open(path, "rb") as file:
        data, status = file.read(), os.fstat(file.fileno())
    written = encoded_like(data, old, new)
    if not os.access(path, os.W_OK):  # Renaming over a read-only file would succeed.
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    handle, temporary = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".tile-lsp-")
    try:
        with os.fdopen(handle, "wb") as output:
            output.write(written)
            output.flush()
            os.fsync(handle)
        if hasattr(os, "chown"):
            with contextlib.suppress(PermissionError):
                os.chown(temporary, status.st_uid, status.st_gid)
        os.chmod(temporary, stat.S_IMODE(status.st_mode))
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
