"""Text files as the user sees them: the editor's unsaved buffer if there is one, else the disk."""

import os
import time
from collections import defaultdict, deque
from pathlib import Path
from typing import NamedTuple, Protocol

import anyio.to_thread

from agent_server.errors import ToolError
from agent_server.masking import MASK, holds_secret
from agent_server.workspace import disk, text

# How long an editor may take to notice that a command changed a file.
_RELOAD_SECONDS = 3


class Editor(Protocol):
    async def read(self, path: Path) -> str | None:
        """The buffer's text, or None if the editor cannot say."""

    async def write(self, path: Path, content: str) -> bool:
        """False if the editor does not write files."""


class Snapshot(NamedTuple):
    raw: str | None  # None if there is no such file
    on_disk: bytes | None
    editor_may_write: bool = True

    @property
    def text(self) -> str:
        return text.clean(self.raw or "")


class Proposal(NamedTuple):
    """A change that is worked out but not yet made, so that it can be shown first."""

    path: Path
    before: Snapshot
    after: str
    summary: str

    @classmethod
    def of(cls, path: Path, before: Snapshot, new_text: str, summary: str) -> "Proposal":
        old = before.raw or ""
        if new_text.count(MASK) > old.count(MASK) and holds_secret(old):
            raise ToolError(f"{MASK} stands for a key in this file. Edit around it instead.")
        return cls(path, before, text.restore(old, new_text) if old else new_text, summary)


class Files:
    def __init__(self) -> None:
        self.editor: Editor | None = None
        self.last_command = (0.0, 0.0)  # when it started and ended
        self._disk_versions: dict[Path, deque[str]] = defaultdict(lambda: deque(maxlen=8))

    async def snapshot(self, path: Path) -> Snapshot:
        data = disk.read_text_bytes(path)
        raw = None if data is None else text.decode(data)
        if self.editor is None or (buffer := await self.editor.read(path)) is None:
            return Snapshot(raw, data)
        if raw is None:  # some editors answer "" for a file that does not exist
            deleted = path in self._disk_versions
            return Snapshot(buffer if buffer and not deleted else None, data, not deleted)
        versions, saved = self._disk_versions[path], text.digest(raw)
        if saved not in versions:
            versions.append(saved)
        if _same_text(buffer, raw):
            return Snapshot(raw, data, text.is_plain(raw))
        if text.digest(buffer) in versions or self._command_just_changed(path):
            return Snapshot(raw, data, editor_may_write=False)  # the buffer is behind the disk
        return Snapshot(text.restore(raw, buffer), data)

    async def apply(self, proposal: Proposal) -> str:
        """Returns the file's content afterwards, which an editor may have formatted."""
        path = proposal.path
        now = await self.snapshot(path)
        if now.raw != proposal.before.raw or os.path.realpath(path) != str(path):
            raise ToolError(
                f"{path} changed after this edit was worked out, so nothing was written. "
                "Read it again and redo the edit."
            )
        if self.editor and now.editor_may_write:
            path.parent.mkdir(parents=True, exist_ok=True)
            if await self.editor.write(path, proposal.after):
                self._disk_versions.pop(path, None)
                return (await self.snapshot(path)).raw or ""
        await anyio.to_thread.run_sync(disk.replace, path, text.encode(proposal.after))
        if self.editor and now.raw is not None:
            self._disk_versions[path].append(text.digest(now.raw))
        return proposal.after

    def _command_just_changed(self, path: Path) -> bool:
        started, ended = self.last_command
        recent = time.time() - ended < _RELOAD_SECONDS
        return recent and started - 0.01 <= path.stat().st_ctime <= ended


def _same_text(buffer: str, raw: str) -> bool:
    """Editors guess at bytes that are not UTF-8, so of such a file only the ASCII is compared."""
    ours, theirs = text.clean(raw), text.clean(buffer)
    if "\ufffd" in ours:
        return ours.encode("ascii", "ignore") == theirs.encode("ascii", "ignore")
    return ours == theirs
