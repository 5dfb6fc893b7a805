"""What is at a path, as raw bytes and a mode: reading that, and making it so again."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from agent_server.facts.types import Version
from agent_server.workspace import disk
from agent_server.workspace.undo.vault import MAX_FILE_BYTES, key_of

UNKNOWN = "unknown"  # the key of a content that was not read


def content(path: str, mode: int) -> bytes | None:
    """A link's content is its target. None if it is too large, or cannot be read."""
    try:
        if stat.S_ISLNK(mode):
            return os.readlink(os.fsencode(path))
        if not stat.S_ISREG(mode):
            return b"" if stat.S_ISDIR(mode) else None
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read() if os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES else None
    except OSError:
        return None


def current(path: str) -> Version | None:
    try:
        mode = os.lstat(path).st_mode
    except OSError as error:
        absent = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
        return None if absent else {"mode": 0, "key": UNKNOWN}
    data = content(path, mode)
    return {"mode": mode, "key": UNKNOWN if data is None else key_of(data)}


def same(one: Version | None, other: Version | None) -> bool:
    """In kind and content. Permissions are weighed apart from those."""
    if one is None or other is None:
        return one is other
    return one["key"] == other["key"] and stat.S_IFMT(one["mode"]) == stat.S_IFMT(other["mode"])


def remove(path: str, version: Version) -> None:
    with _writable(os.path.dirname(path)):
        (os.rmdir if stat.S_ISDIR(version["mode"]) else os.unlink)(path)


def put(path: str, version: Version, data: bytes) -> None:
    """Anything of another kind has been removed by now."""
    mode, folder = version["mode"], os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    with _writable(folder):
        if stat.S_ISLNK(mode):
            Path(path).unlink(missing_ok=True)
            os.symlink(data, os.fsencode(path))
        elif stat.S_ISDIR(mode):
            os.makedirs(path, exist_ok=True)
            os.chmod(path, stat.S_IMODE(mode))
        else:  # never in place, which would also change whatever is hard-linked to it now
            disk.swap_in(Path(path), data, stat.S_IMODE(mode))


@contextlib.contextmanager
def _writable(folder: str) -> Iterator[None]:
    if os.access(folder, os.W_OK):
        yield
        return
    mode = stat.S_IMODE(os.stat(folder).st_mode)
    os.chmod(folder, mode | stat.S_IWUSR)
    try:
        yield
    finally:
        os.chmod(folder, mode)
