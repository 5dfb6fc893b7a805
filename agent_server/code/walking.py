"""List a tree again and again: only folders that have changed are read anew."""

import os
import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

from anyio.from_thread import check_cancelled

from agent_server.code.stamps import stamp_of
from agent_server.policy.paths import GENERATED
from agent_server.workspace.ignores import Rules

MAX_FILES = 200_000

_OTHER_FILES = (".ignore", ".rgignore")
_RULE_FILES = {".git": ".git/info/exclude", **{n: n for n in (".gitignore", *_OTHER_FILES)}}
_TRUSTED_SECONDS = 600  # git's global ignore file is not watched


class Folder(NamedTuple):
    stamp: int
    files: list[str]
    folders: list[str]
    rule_files: list[str]


class Walker:
    """It blocks, so it runs in a worker thread."""

    def __init__(self, start: str, env: Mapping[bytes, bytes]) -> None:
        self._start, self._env, self._lock = start, env, threading.Lock()
        self._above = [start]
        while self._above[-1] != "/":
            self._above.append(os.path.dirname(self._above[-1]))
        self._folders: dict[str, Folder] = {}

    def _forget(self) -> None:
        in_git = any(os.path.exists(f"{folder}/.git") for folder in self._above)
        self._rules = Rules(self._env, in_git, _OTHER_FILES)
        self._folders = {}
        self._rule_stamps: dict[str, int] = {}
        self._until = time.monotonic() + _TRUSTED_SECONDS

    def files(self) -> tuple[list[str], list[str]]:
        """Those that no ignore file covers, and notes on what could not be listed."""
        with self._lock:
            if not self._folders or time.monotonic() > self._until:
                self._forget()
            before, is_first = self._rule_stamps, not self._folders
            found = self._walk()
            if not is_first and (before != self._rule_stamps or not all(before.values())):
                self._forget()
                found = self._walk()
            return found

    def _walk(self) -> tuple[list[str], list[str]]:
        files: list[str] = []
        unread: list[str] = []
        outer = (f"{folder}/{name}" for folder in self._above for name in _RULE_FILES.values())
        stamps = {path: stamp_of(path) for path in outer if os.path.exists(path)}
        pending, seen = [self._start], {}
        while pending and len(files) <= MAX_FILES:
            path = pending.pop()
            stamp, folder = stamp_of(path), self._folders.get(path)
            try:
                if not (stamp and folder and folder.stamp == stamp):
                    folder = self._read(path, stamp)
            except OSError as error:
                unread.append(f"{path}: {error.strerror}")
                continue
            seen[path] = folder
            files += folder.files
            pending += folder.folders
            for each in folder.rule_files:
                stamps[each] = stamp_of(each)
        self._folders, self._rule_stamps = seen, stamps
        notes = [f"{len(unread)} folder(s) could not be read, as {each}." for each in unread[:1]]
        notes += [f"Only {MAX_FILES:,} files were looked at."] * (len(files) > MAX_FILES)
        return sorted(files[:MAX_FILES]), notes

    def _read(self, path: str, stamp: int) -> Folder:
        check_cancelled()
        folder = Folder(stamp, [], [], [])
        with os.scandir(path) as entries:
            for entry in entries:
                if (name := _RULE_FILES.get(entry.name)) and os.path.exists(f"{path}/{name}"):
                    folder.rule_files.append(f"{path}/{name}")
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.name == ".git" or entry.name in GENERATED:
                    continue
                if is_folder or entry.is_file(follow_symlinks=False):
                    kept = [] if self._rules.ignore(entry.path, is_folder) else [entry.path]
                    (folder.folders if is_folder else folder.files).extend(kept)
        return folder
