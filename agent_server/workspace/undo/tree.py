"""One look at a folder tree: the state of every entry that is not ignored."""

import os
import stat
import time
from collections.abc import Container
from typing import NamedTuple

from agent_server.errors import Failure
from agent_server.policy.paths import GENERATED
from agent_server.workspace import ignores

_MAX_ENTRIES = 300_000
_MAX_SECONDS = 10

# Mode, size, and the times of the last write and of the last change of any kind.
Status = tuple[int, int, int, int]


class Tree(NamedTuple):
    entries: dict[str, Status]  # by path from the root
    skipped: dict[str, int]  # ignored or unreadable, with their inodes


def look(root: str, known: Container[str], excluded: Container[str]) -> Tree:
    """`known` paths are taken whatever the ignore files say now, which also saves asking them."""
    tree = Tree({}, {})
    deadline, cut = time.monotonic() + _MAX_SECONDS, len(os.path.join(root, ""))
    rules = ignores.Rules()
    pending = [root]
    while pending:
        folder = pending.pop()
        if len(tree.entries) > _MAX_ENTRIES or time.monotonic() > deadline:
            raise Failure(f"{root} is too large to watch")
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            tree.skipped[folder[cut:]] = 0
            continue
        prefix = os.path.join(folder, "")[cut:]
        try:
            for entry in os.scandir(descriptor):  # by descriptor, so no stat walks the whole path
                name = prefix + entry.name
                if name not in known and _leaves_out(entry, folder, rules, excluded):
                    tree.skipped[name] = entry.inode()
                    continue
                try:
                    status = entry.stat(follow_symlinks=False)
                except OSError:
                    tree.skipped[name] = 0
                    continue
                mode = status.st_mode
                if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                    tree.entries[name] = (
                        mode,
                        status.st_size,
                        status.st_mtime_ns,
                        status.st_ctime_ns,
                    )
                elif stat.S_ISDIR(mode):
                    tree.entries[name] = mode, 0, 0, 0
                    pending.append(os.path.join(folder, entry.name))
        finally:
            os.close(descriptor)
    return tree


def _leaves_out(
    entry: os.DirEntry[str], folder: str, rules: ignores.Rules, excluded: Container[str]
) -> bool:
    path = os.path.join(folder, entry.name)
    if entry.name == ".git" or entry.name in GENERATED or path in excluded:
        return True
    return rules.ignore(path, entry.is_dir(follow_symlinks=False))
