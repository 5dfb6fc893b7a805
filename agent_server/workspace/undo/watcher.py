"""Find what commands change in one folder tree, and keep both sides of each change."""

import contextlib
import os
import stat
import time
from collections.abc import Container, Mapping
from pathlib import Path

from agent_server.facts.types import FileDelta, Version
from agent_server.workspace.undo import versions
from agent_server.workspace.undo.git_objects import GitObjects, is_object
from agent_server.workspace.undo.tree import Status, Tree, look
from agent_server.workspace.undo.vault import MAX_FILE_BYTES, Vault

_MAX_COPIED_BYTES = 100 << 20  # in one scan
_MAX_COPIED_FILES = 50_000
_CLOCK_TICK = 20_000_000  # ns; file times are coarser than the clock


class Watcher:
    """Between scans it knows every file's content: git holds it, or else our temporary copy."""

    def __init__(self, root: Path, env: Mapping[bytes, bytes], excluded: Container[str]) -> None:
        self._root, self._excluded = str(root), excluded
        self._git = GitObjects(root, env)
        self._copies = Vault(None)
        self._nothing = self._copies.put(b"")  # a folder's content
        self._recent: set[str] = set()  # so new that a further write may not move their times
        tracked = self._git.ids
        known, folders = dict(tracked), {name.rpartition("/")[0] for name in tracked}
        while folders:
            known.update(dict.fromkeys(folders, ""))
            folders = {folder.rpartition("/")[0] for folder in folders} - known.keys()
        started = time.time_ns()
        self._tree = look(self._root, known, excluded)
        entries = self._tree.entries
        # For each path, the id of git's object or the key of our copy.
        self._held = self._git.exact_ids(entries)
        self._note_recent(started)
        self._learn(list(entries.keys() - self._held.keys()))

    def catch_up(self) -> None:
        """Take in changes that are not the agent's."""
        self._learn(self._rescan()[1])

    def changes(self, vault: Vault, started: int, ended: int) -> tuple[list[FileDelta], list[str]]:
        """What a command that ran between these times changed, and the paths that were not kept."""
        old, touched = self._rescan()
        was, now = old.entries, self._tree.entries
        held_before = {name: self._held[name] for name in touched if name in self._held}
        self._learn(touched)
        moved = self._moved_into_sight(old, touched, started)

        def is_the_commands_change(name: str) -> bool:
            if name not in now:
                return name in was and not _below(name, self._tree.skipped)
            if _below(name, old.skipped) or _below(name, moved):
                return False
            if name in was and name in held_before and was[name][0] == now[name][0]:
                differs = held_before[name] != self._held.get(name)
            else:
                differs = was.get(name) != now[name]
            return differs and now[name][3] <= ended + _CLOCK_TICK

        names = [*filter(is_the_commands_change, touched)]
        before = self._keep({name: was[name] for name in names if name in was}, held_before, vault)
        after = self._keep({name: now[name] for name in names if name in now}, self._held, vault)
        vault.trim()
        deltas: list[FileDelta] = []
        lost = sorted(map(self._path, moved))
        for name in names:
            path = self._path(name)
            if (name in was) != (name in before) or (name in now) != (name in after):
                lost.append(path)
            elif before.get(name) != after.get(name):
                deltas.append({"path": path, "before": before.get(name), "after": after.get(name)})
        return deltas, lost

    def close(self) -> None:
        self._copies.close()

    def _path(self, name: str) -> str:
        return os.path.join(self._root, name)

    def _rescan(self) -> tuple[Tree, list[str]]:
        old, started = self._tree, time.time_ns()
        self._tree = look(self._root, old.entries, self._excluded)
        was, now = old.entries, self._tree.entries
        touched = {name for name, status in now.items() if was.get(name) != status}
        touched |= self._recent
        if len(was) + sum(name not in was for name in touched if name in now) != len(now):
            touched |= was.keys() - now.keys()
        self._note_recent(started)
        return old, sorted(touched)

    def _note_recent(self, scan_started: int) -> None:
        since = scan_started - _CLOCK_TICK
        self._recent = {name for name, status in self._tree.entries.items() if status[3] > since}

    def _moved_into_sight(self, old: Tree, touched: list[str], started: int) -> set[str]:
        """Ignored things under a new name. Undoing their "creation" would delete the only copy."""
        gone = {inode for name, inode in old.skipped.items() if name not in self._tree.skipped}
        moved = set()
        for name in touched if gone else ():
            if name in self._tree.entries and name not in old.entries and name not in old.skipped:
                with contextlib.suppress(OSError):
                    status = os.lstat(self._path(name))
                    if status.st_ino in gone and status.st_mtime_ns < started:
                        moved.add(name)
        return moved

    def _learn(self, names: list[str]) -> None:
        """Get hold of these paths' present contents, as far as the limits go."""
        entries = self._tree.entries
        for name in names:
            self._held.pop(name, None)
        for name in _within_limits({name: entries[name] for name in names if name in entries}):
            if stat.S_ISDIR(entries[name][0]):
                self._held[name] = self._nothing
            elif (data := versions.content(self._path(name), entries[name][0])) is not None:
                in_git = name in self._git.ids and is_object(data, self._git.ids[name])
                self._held[name] = self._git.ids[name] if in_git else self._copies.put(data)
        self._copies.trim()
        self._copies.commit()

    def _keep(
        self, statuses: dict[str, Status], held: Mapping[str, str], vault: Vault
    ) -> dict[str, Version]:
        """Put these contents into the lasting vault, as far as the limits go."""
        names = [name for name in _within_limits(statuses) if name in held]
        in_git = {held[n]: statuses[n][1] for n in names if held[n] == self._git.ids.get(n)}
        keys = {id_: vault.put(data) for id_, data in self._git.read(list(in_git.items()))}
        for copy in {held[name] for name in names} - in_git.keys():
            if (data := self._copies.get(copy)) is not None:
                keys[copy] = vault.put(data)
        return {n: {"mode": statuses[n][0], "key": keys[held[n]]} for n in names if held[n] in keys}


def _within_limits(statuses: dict[str, Status]) -> list[str]:
    """The smallest first."""
    room, names = _MAX_COPIED_BYTES, []
    for name in sorted(statuses, key=lambda name: statuses[name][1])[:_MAX_COPIED_FILES]:
        if statuses[name][1] <= min(room, MAX_FILE_BYTES):
            room -= statuses[name][1]
            names.append(name)
    return names


def _below(name: str, tops: Container[str]) -> bool:
    """Whether it is one of these, or inside one."""
    while name and name not in tops:
        name = name.rpartition("/")[0]
    return bool(name)
