"""What is at a path, as raw bytes and a mode: reading that, and making it so again."""

import os
import stat
from pathlib import Path

from agent_server.facts.types import Version
from agent_server.workspace import disk
from agent_server.workspace.undo.vault import MAX_FILE_BYTES, key_of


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
    except (FileNotFoundError, NotADirectoryError):
        return None
    data = content(path, mode)
    return {"mode": mode, "key": "unknown" if data is None else key_of(data)}


def same(one: Version | None, other: Version | None) -> bool:
    """In kind and content. Permissions are weighed apart from those."""
    if one is None or other is None:
        return one is other
    return one["key"] == other["key"] and stat.S_IFMT(one["mode"]) == stat.S_IFMT(other["mode"])


def remove(path: str, version: Version) -> None:
    (os.rmdir if stat.S_ISDIR(version["mode"]) else os.unlink)(path)


def put(path: str, version: Version, data: bytes) -> None:
    """Anything of another kind has been removed by now."""
    mode = version["mode"]
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if stat.S_ISLNK(mode):
        Path(path).unlink(missing_ok=True)
        os.symlink(data, os.fsencode(path))
        return
    if stat.S_ISDIR(mode):
        os.makedirs(path, exist_ok=True)
    else:
        os.close(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600))
        os.chmod(path, stat.S_IMODE(mode) | stat.S_IWUSR)
        disk.replace(Path(path), data)
    os.chmod(path, stat.S_IMODE(mode))
