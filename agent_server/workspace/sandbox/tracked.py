"""Hide files that git tracks in such a way that it never takes them for deleted."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from agent_server.policy.operands import resolve
from agent_server.policy.paths import is_within
from agent_server.policy.shell import Command
from agent_server.workspace.git import blob_ids
from agent_server.workspace.sandbox.repositories import index_version

_MAX_PIECES = 200  # each is a mount, and so slows every command


class Tracked:
    """Asks git again only when the paths or an index have changed."""

    def __init__(self, env: Mapping[bytes, bytes]) -> None:
        self._env = env
        self._known: dict[str, tuple[object, dict[str, str]]] = {}

    def among(self, paths: Iterable[str], checkouts: set[str]) -> dict[str, str]:
        """The blob ids of the files at or under these paths."""
        groups: dict[str, list[str]] = {}
        for path in sorted(paths):
            if holders := [each for each in checkouts if is_within(path, [each])]:
                groups.setdefault(max(holders, key=len), []).append(path)
        found: dict[str, str] = {}
        for checkout, group in groups.items():
            version = group, index_version(f"{checkout}/.git")
            if checkout not in self._known or self._known[checkout][0] != version:
                self._known[checkout] = version, blob_ids(Path(checkout), group, self._env)
            found |= self._known[checkout][1]
        return found


def pieces_of(folder: str, tracked: Iterable[str]) -> list[str] | None:
    """What to hide for this folder, so that no tracked file is missing. None if it is too much."""
    inside = f"{folder}/"
    files = [*islice((path for path in tracked if path.startswith(inside)), _MAX_PIECES + 1)]
    if not files:
        return [folder]
    if len(files) > _MAX_PIECES:
        return None
    pieces, folders = list[str](), [folder]
    for current in folders:
        with contextlib.suppress(OSError), os.scandir(current) as entries:
            for entry in (each for each in entries if not each.is_symlink()):
                holds = entry.is_dir() and any(f.startswith(f"{entry.path}/") for f in files)
                (folders if holds else pieces).append(entry.path)
                if len(pieces) > _MAX_PIECES:
                    return None
    return pieces


def commits_over(sealed: Sequence[str], git: Sequence[Command], cwd: Path) -> bool:
    """Alone in git, `commit PATH` takes files that it may not look at for deleted."""
    words = (word for command in git if "commit" in command.texts for word in command.words)
    return any(
        is_pattern or text == ":/" or (text and is_within(folder, [resolve(str(cwd), text)]))
        for text, is_pattern in words
        for folder in sealed
    )
