"""A confinement as bubblewrap's mount options."""

import contextlib
import os
from pathlib import Path

from agent_server.policy.paths import is_within
from agent_server.workspace.sandbox import listeners
from agent_server.workspace.sandbox.backend import Confinement

_EMPTIED = ("/run", "/var/tmp")
_REPLACED = (*_EMPTIED, "/tmp", "/dev")
_KEPT_IN_RUN = ("/run/current-system", "/run/opengl-driver")  # NixOS keeps programs there


def options(confinement: Confinement) -> list[str]:
    temporary = str(confinement.temporary)
    words = ["--ro-bind", "/", "/", "--bind", "/proc", "/proc", "--dev-bind", "/dev", "/dev"]
    words += ["--bind", temporary, "/tmp"]
    for folder in filter(os.path.isdir, _EMPTIED):
        words += ["--tmpfs", folder]
    returning = [
        path
        for path in confinement.visible
        if is_within(os.path.dirname(path), _REPLACED) and not is_within(path, confinement.writable)
    ]
    returning += filter(os.path.exists, _KEPT_IN_RUN)
    mounts = dict.fromkeys(returning, "--ro-bind")
    mounts |= dict.fromkeys([temporary, *confinement.writable], "--bind")
    mounts |= dict.fromkeys(confinement.read_only, "--ro-bind")
    sockets = (
        path
        for path in listeners.socket_files()
        if (is_within(path, mounts) or not is_within(path, _REPLACED)) and _is_socket(path)
    )
    hidden = {*confinement.hidden, *sockets}
    # A mount point cannot be renamed, even when it is covered, as these will be. Uncovered, they
    # would make moving a file out of such a folder fail as if it crossed file systems.
    if not mounts.keys() >= set(confinement.pinned):
        for path in confinement.pinned:
            words += ["--ro-bind", path, path]
    covered: list[str] = []
    uncovered = [*confinement.writable, *confinement.read_only]
    for path in sorted({*mounts, *hidden}):  # a folder before what is in it
        if path not in hidden:
            words += [mounts[path], path, path]
        elif os.path.isdir(path):
            words += ["--perms", "0" if path in confinement.sealed else "0555", "--tmpfs", path]
            covered.append(path)
        elif not is_within(path, covered) or is_within(path, uncovered):
            words += ["--ro-bind", os.devnull, path]  # without device rights, it cannot be opened
    return words


def identities(words: list[str], confinement: Confinement) -> tuple[object, ...]:
    """Replacing a file takes the mount off it, so a view holds only while this stays the same."""
    changing = {"/", "/proc", "/dev", "/tmp", *_EMPTIED, str(confinement.temporary)}
    changing.update(confinement.visible, confinement.writable, confinement.pinned)
    found: list[object] = [*words]
    for path in {word: None for word in words if word.startswith("/")}:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            found.append((status.st_ino, path in changing or status.st_ctime_ns))
    return tuple(found)


def _is_socket(path: str) -> bool:
    with contextlib.suppress(OSError):
        return Path(path).is_socket()
    return False
