"""Find what commands change in one folder tree, and keep both sides of each change."""

import os
import stat
import time
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from agent_server.facts.types import FileDelta, Version
from agent_server.workspace.undo import versions
from agent_server.workspace.undo.git_objects import GitObjects, is_object
from agent_server.workspace.undo.tree import Status, Tree, look
from agent_server.workspace.undo.vault import MAX_FILE_BYTES, Vault, key_of

_MAX_COPIED_BYTES = 100 << 20  # in one scan
_MAX_COPIED_FILES = 50_000
_CLOCK_TICK = 20_000_000  # ns; file times are coarser than the clock


class Watcher:
    """Between scans it knows every file's content: git holds it, or else our temporary copy."""

    def __init__(self, root: Path, env: Mapping[bytes, bytes], excluded: Container[str]) -> None:
        self._root, self._excluded = str(root), excluded
        self._git = GitObjects(root, env)
        self._copies = Vault(None)
        self._copy_keys: dict[str, str] = {}
        self._recent: set[str] = set()  # so new that a further write may not move their times
        tracked = self._git.ids
        folders = {name[: name.rfind("/") + 1] for name in tracked}
        parents = {str(parent) for folder in folders for parent in Path(folder, "x").parents}
        started = time.time_ns()
        self._tree = look(self._root, tracked.keys() | parents, excluded)
        entries = self._tree.entries
        self._object_ids = self._git.exact_ids(
            {name: status[1] for name, status in entries.items()}
        )
        self._note_recent(started)
        self._learn([name for name in entries if name not in self._object_ids], None)

    def catch_up(self) -> None:
        """Take in changes that are not the agent's."""
        self._learn(self._rescan()[1], None)

    def changes(self, vault: Vault, started: int, ended: int) -> tuple[list[FileDelta], list[str]]:
        """What a command that ran between these times changed, and the paths that were not kept."""
        old, changed = self._rescan()
        entries = self._tree.entries
        moved = self._moved_into_sight(old, changed, started)
        names = [
            name
            for name in changed
            if not _below(name, old.skipped if name in entries else self._tree.skipped)
            and not _below(name, moved)
            and (name not in entries or entries[name][3] <= ended + _CLOCK_TICK)
        ]
        before = self._recall({n: old.entries[n] for n in names if n in old.entries}, vault)
        self._learn(set(changed) - set(names), None)
        after = self._learn(names, vault)
        deltas: list[FileDelta] = []
        lost = [self._path(name) for name in moved]
        for name in names:
            sides = (old.entries, before), (entries, after)
            if any(name in listed and name not in kept for listed, kept in sides):
                lost += [self._path(name)] * (old.entries.get(name) != entries.get(name))
            elif before.get(name) != after.get(name):
                path = self._path(name)
                deltas.append({"path": path, "before": before.get(name), "after": after.get(name)})
        vault.commit()
        return deltas, lost

    def close(self) -> None:
        self._copies.close()

    def _path(self, name: str) -> str:
        return os.path.join(self._root, name)

    def _rescan(self) -> tuple[Tree, list[str]]:
        old, started = self._tree, time.time_ns()
        self._tree = look(self._root, old.entries, self._excluded)
        was, now = old.entries, self._tree.entries
        changed = {name for name, status in now.items() if was.get(name) != status}
        changed |= (was.keys() - now.keys()) | self._recent
        self._note_recent(started)
        return old, sorted(changed)

    def _note_recent(self, scan_started: int) -> None:
        since = scan_started - _CLOCK_TICK
        self._recent = {name for name, status in self._tree.entries.items() if status[3] > since}

    def _moved_into_sight(self, old: Tree, changed: list[str], started: int) -> set[str]:
        """Ignored things under a new name. Undoing their "creation" would delete the only copy."""
        gone = {inode for name, inode in old.skipped.items() if name not in self._tree.skipped}
        moved = set()
        for name in changed if gone else ():
            if name in self._tree.entries and name not in old.entries and name not in old.skipped:
                status = os.lstat(self._path(name))
                if status.st_ino in gone and status.st_mtime_ns < started - _CLOCK_TICK:
                    moved.add(name)
        return moved

    def _learn(self, names: Iterable[str], vault: Vault | None) -> dict[str, Version]:
        """Copy these paths' present contents, smallest first, as far as the limits go."""
        entries, learned = self._tree.entries, dict[str, Version]()
        room, slots = _MAX_COPIED_BYTES, _MAX_COPIED_FILES
        for name in sorted(names, key=lambda name: entries[name][1] if name in entries else 0):
            self._copy_keys.pop(name, None)
            self._object_ids.pop(name, None)
            if name not in entries or entries[name][1] > room or not slots:
                continue
            if (data := versions.content(self._path(name), entries[name][0])) is None:
                continue
            if name in self._git.ids and is_object(data, self._git.ids[name]) and not vault:
                self._object_ids[name] = self._git.ids[name]
                continue
            room, slots = room - len(data), slots - 1
            self._copy_keys[name] = key = self._copies.put(data)
            learned[name] = {"mode": entries[name][0], "key": vault.put(data) if vault else key}
        self._copies.commit()
        return learned

    def _recall(self, statuses: dict[str, Status], vault: Vault) -> dict[str, Version]:
        """Move these paths' former contents into the lasting vault, as far as the limits go."""
        room, wanted = _MAX_COPIED_BYTES, dict[str, Status]()
        for name, status in sorted(statuses.items(), key=lambda item: item[1][1]):
            if status[1] <= min(room, MAX_FILE_BYTES):
                wanted[name], room = status, room - status[1]
        in_git = {self._object_ids[n]: s[1] for n, s in wanted.items() if n in self._object_ids}
        keys = {id_: vault.put(data) for id_, data in self._git.read(list(in_git.items()))}
        recalled: dict[str, Version] = {}
        for name, (mode, *_) in wanted.items():
            if stat.S_ISDIR(mode):
                recalled[name] = {"mode": mode, "key": key_of(b"")}
            elif key := keys.get(self._object_ids.get(name, "")):
                recalled[name] = {"mode": mode, "key": key}
            elif (data := self._copies.get(self._copy_keys.get(name, ""))) is not None:
                recalled[name] = {"mode": mode, "key": vault.put(data)}
        return recalled


def _below(name: str, tops: Container[str]) -> bool:
    """Whether it is one of these, or inside one."""
    while name and name not in tops:
        name = name.rpartition("/")[0]
    return bool(name)
