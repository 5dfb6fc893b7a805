"""Notice when something that is not copied, being ignored, has been removed."""

import contextlib
import os
from collections.abc import Container
from itertools import islice
from typing import NamedTuple

from agent_server.policy.paths import GENERATED
from agent_server.workspace.undo import file_times
from agent_server.workspace.undo.tree import Tree

_MAX_FOLDERS = 100
_MAX_NAMES = 1000  # in one folder


class _Listing(NamedTuple):
    changed: int | None  # the folder's time, unless a further change might not move it
    names: frozenset[str]
    folders: list[str]


class Ignored:
    """Knows names only. A folder costs one system call, unless it has changed."""

    def __init__(self, root: str, excluded: Container[str]) -> None:
        self._root, self._excluded = root, excluded
        self._tops: set[str] = set()
        self._listings: dict[str, _Listing] = {}

    def removed(self, tree: Tree) -> list[str]:
        """Since the last call. Caches and installed packages can be made again, so not those."""
        old_tops, old = self._tops, self._listings
        self._tops, self._listings = set(tree.skipped), {}
        pending = sorted(tree.ignored_folders)[:_MAX_FOLDERS]
        for folder in pending:
            if listing := self._list(folder, old.get(folder)):
                self._listings[folder] = listing
                pending += listing.folders[: _MAX_FOLDERS - len(pending)]
        missing = old_tops - self._tops
        for folder, listing in self._listings.items():
            if folder in old and old[folder] is not listing:
                missing.update(f"{folder}/{name}" for name in old[folder].names - listing.names)
        return [
            name
            for name in sorted(missing)
            if os.path.basename(name) not in GENERATED
            and not os.path.lexists(os.path.join(self._root, name))
        ]

    def _list(self, folder: str, known: _Listing | None) -> _Listing | None:
        path = os.path.join(self._root, folder)
        if os.path.basename(folder) in (".git", *GENERATED) or path in self._excluded:
            return None
        with contextlib.suppress(OSError):
            changed = os.lstat(path).st_ctime_ns
            if known and known.changed == changed:
                return known
            settled = file_times.is_before(changed, file_times.now())
            with os.scandir(path) as found:
                entries = list(islice(found, _MAX_NAMES))
            return _Listing(
                changed if settled else None,
                frozenset(entry.name for entry in entries),
                sorted(f"{folder}/{e.name}" for e in entries if e.is_dir(follow_symlinks=False)),
            )
        return None
