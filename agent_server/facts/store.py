"""The folder of saved sessions: one subfolder for each working directory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agent_server.facts.log import FactLog, decode
from agent_server.facts.types import Choices, Header, Reminder, Roots, Spend, Title, Untrusted

_ID = re.compile(r"[0-9a-f]{16}")
_MAX_HEAD_LINE = 1 << 15
_BEFORE_A_TITLE = Choices, Roots, Reminder, Spend, Untrusted


class Summary(NamedTuple):
    id: str
    cwd: str
    title: str | None  # None until there is a prompt
    updated: float


def new_session_id() -> str:
    return os.urandom(8).hex()


class Store(NamedTuple):
    folder: Path

    def path_for(self, group: str, session_id: str) -> Path:
        return self.folder / group / f"{session_id}.jsonl"

    def find(self, group: str, session_id: str) -> Path | None:
        if not _ID.fullmatch(session_id):
            return None
        if (likely := self.path_for(group, session_id)).exists():
            return likely
        groups = os.listdir(self.folder) if self.folder.is_dir() else []
        paths = (self.path_for(other, session_id) for other in groups)
        return next(filter(os.path.exists, paths), None)

    def newest_first(self, group: str | None, before: tuple[float, str]) -> Iterator[Summary]:
        """Reads only the heads of the sessions that are taken."""
        found = []
        for path in self.folder.glob(f"{group or '*'}/*.jsonl"):
            try:
                found.append((path.stat().st_mtime, path.stem, path))
            except OSError:
                continue  # deleted meanwhile
        for updated, session_id, path in sorted(found, reverse=True):
            if (updated, session_id) < before and (summary := summarize(path, updated)):
                yield summary


def delete(path: Path) -> None:
    import shutil

    log = FactLog(path)  # refuses if another process has it open
    try:
        path.unlink()
        shutil.rmtree(log.folder, ignore_errors=True)
    finally:
        log.close()


def summarize(path: Path, updated: float = 0) -> Summary | None:
    """A log starts with its header, what was set up, and, at the first prompt, a title."""
    try:
        with open(path, "rb") as file:
            facts = filter(
                None, (decode(line)[1] for line in iter(lambda: file.readline(_MAX_HEAD_LINE), b""))
            )
            header = next(facts, None)
            first = next((fact for fact in facts if not isinstance(fact, _BEFORE_A_TITLE)), None)
    except OSError:
        return None
    if not isinstance(header, Header):
        return None
    title = first and (first.text if isinstance(first, Title) else "Untitled")
    return Summary(path.stem, header.cwd, title, updated)
