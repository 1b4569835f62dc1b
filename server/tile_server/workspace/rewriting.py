"""Replacing a source file's text, so that no reader ever sees half of it."""

import contextlib
import errno
import io
import os
import stat
import tempfile
import tokenize


def rewrite_source(path: str, old: str, new: str) -> None:
    """Keep the encoding, the byte-order mark, the permissions and any symbolic link. Raises `OSError`."""
    path = os.path.realpath(path)
    with open(path, "rb") as file:
        data, status = file.read(), os.fstat(file.fileno())
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        is_same, written = old.encode(encoding) == data, new.encode(encoding)
    except (SyntaxError, UnicodeError):
        is_same, written = False, b""
    if not is_same:
        raise OSError("it has changed since it was read, or its encoding would not keep its bytes")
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
