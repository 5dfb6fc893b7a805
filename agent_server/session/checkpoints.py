"""Note what each edit and command changes, so that any turn can be taken back."""

import asyncio
import contextlib
import os
import stat
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio
import anyio.to_thread

from agent_server.errors import Failure
from agent_server.facts.log import LogUnwritable
from agent_server.facts.types import FileDelta, FilesChanged, Version, Watching
from agent_server.workspace import text
from agent_server.workspace.files import Proposal

if TYPE_CHECKING:
    from agent_server.session.session import Session
    from agent_server.workspace.undo.vault import Vault
    from agent_server.workspace.undo.watcher import Watcher

T = TypeVar("T")

_FRESH_SECONDS = 1.0
_MOST_NAMED = 20


class Checkpoints:
    """Shared by a session and its children. Its scans run in a thread, one at a time."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._watchers: dict[str, Watcher] = {}
        self._unwatchable: dict[str, str] = {}  # root: why
        self._looked_at = 0.0
        self._background: asyncio.Task[None] | None = None
        self._lock = anyio.Lock(fast_acquire=True)

    @cached_property
    def _vault(self) -> "Vault":
        from agent_server.workspace.undo import vault

        folder = self._session.log.folder
        vault.prune(folder.parent.parent)
        return vault.Vault(folder / vault.FILE_NAME)

    async def with_vault(self, work: Callable[["Vault"], T]) -> T:
        """Run in a thread, after any scan. Raises Failure if the vault cannot be used."""
        import sqlite3

        await self.settle()
        self.forget_last_look()
        try:
            return await self._in_thread(lambda: work(self._vault))
        except (OSError, sqlite3.Error) as error:
            raise Failure(f"The undo store cannot be used: {error}") from None

    @contextlib.asynccontextmanager
    async def around_edit(self, proposal: Proposal) -> AsyncIterator[None]:
        """Written ahead, so that a crash cannot leave an edit that undo does not know of."""
        from agent_server.workspace.undo import versions

        path, record = str(proposal.path), self._session.record
        try:
            deltas = await self.with_vault(lambda vault: _edit_deltas(proposal, vault))
        except Failure as error:
            record(FilesChanged([], [f"{path} ({error})"]))
            yield
            return
        record(FilesChanged(deltas))
        expected = deltas[-1]["after"]
        try:
            yield
        except Failure:
            # Nothing was written. What is there now may be the user's, and is not ours to undo.
            record(
                FilesChanged([{"path": path, "before": expected, "after": deltas[-1]["before"]}])
            )
            raise
        now = await self._in_thread(lambda: versions.current(path))
        if not versions.same(now, expected):  # an editor or a hook has formatted it
            record(FilesChanged([{"path": path, "before": expected, "after": now}]))

    @contextlib.asynccontextmanager
    async def around_command(self, call_id: str) -> AsyncIterator[None]:
        """The scan after it goes on while the model is asked for its next step."""
        await self.settle()
        await self._look()
        self._session.record(Watching(call_id))
        started = time.time_ns()
        try:
            yield
        finally:
            ended = time.time_ns()
            self._in_background(lambda: self._collect(started, ended))

    def look_ahead(self) -> None:
        """The model has begun to write a command, so do the scan before it meanwhile."""
        if self._background is None or self._background.done():
            self._in_background(self._look)

    def forget_last_look(self) -> None:
        self._looked_at = 0.0

    async def settle(self) -> None:
        if self._background and not self._background.done():
            await asyncio.shield(self._background)

    async def close(self) -> None:
        await self.settle()
        for watcher in self._watchers.values():
            watcher.close()
        if "_vault" in vars(self):
            self._vault.close()

    def _in_background(self, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            with contextlib.suppress(LogUnwritable):  # the turn's next fact will report it
                await work()

        self._background = asyncio.create_task(run())

    async def _in_thread(self, work: Callable[[], T]) -> T:
        async with self._lock:
            return await anyio.to_thread.run_sync(work)

    async def _look(self) -> None:
        from agent_server.workspace.undo.watcher import Watcher

        session = self._session
        roots = list(dict.fromkeys(session.rights.paths.roots))
        excluded = {*roots, str(session.places.user_dir), str(session.log.folder.parent.parent)}

        def look(root: str) -> None:
            if root in self._watchers:
                self._watchers[root].catch_up()
            else:
                self._watchers[root] = Watcher(Path(root), session.shell.environment, excluded)

        if time.monotonic() - self._looked_at > _FRESH_SECONDS:
            await self._for_each([root for root in roots if root not in self._unwatchable], look)

    async def _collect(self, started: int, ended: int) -> None:
        deltas: list[FileDelta] = []
        lost: list[str] = []

        def collect(root: str) -> None:
            found, not_kept = self._watchers[root].changes(self._vault, started, ended)
            deltas.extend(found)
            lost.extend(not_kept)

        await self._for_each(list(self._watchers), collect)
        uncovered = [f"{path} (no copy could be kept)" for path in lost[:_MOST_NAMED]]
        uncovered += [f"{len(lost) - _MOST_NAMED:,} more such files"] * (len(lost) > _MOST_NAMED)
        uncovered += [f"what commands did in {r} ({why})" for r, why in self._unwatchable.items()]
        self._session.record(FilesChanged(deltas, uncovered, by_command=True))

    async def _for_each(self, roots: list[str], work: Callable[[str], None]) -> None:
        import sqlite3

        for root in roots:
            try:
                await self._in_thread(partial(work, root))
            except (Failure, OSError, sqlite3.Error) as error:
                self._unwatchable[root] = str(error)
                if watcher := self._watchers.pop(root, None):
                    watcher.close()
        self._looked_at = time.monotonic()


def _edit_deltas(proposal: Proposal, vault: "Vault") -> list[FileDelta]:
    """The folders that it will make, and then the file."""
    path, old = proposal.path, proposal.before.raw
    folder: Version = {"mode": stat.S_IFDIR | 0o755, "key": vault.put(b"")}
    missing = [parent for parent in reversed(path.parents) if not os.path.lexists(parent)]
    deltas: list[FileDelta] = [{"path": str(p), "before": None, "after": folder} for p in missing]
    mode = path.stat().st_mode if path.exists() else stat.S_IFREG | 0o644

    def version(raw: str) -> Version:
        return {"mode": mode, "key": vault.put(text.encode(raw))}

    before = None if old is None else version(old)
    deltas.append({"path": str(path), "before": before, "after": version(proposal.after)})
    vault.commit()
    return deltas
