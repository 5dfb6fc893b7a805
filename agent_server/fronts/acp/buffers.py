"""The files that the client's editor has open."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio

from a3s_acp.jsonrpc import Code, Disconnected, Peer, RpcError
from agent_server.errors import ToolError
from agent_server.session.session import Session

_EDITOR_SECONDS, _GUEST_SECONDS = 30, 5


class Buffers:
    """A session's `Editor`."""

    def __init__(
        self, peer: Peer, session: Session, writes: bool, give_up: Callable[[], None] | None
    ) -> None:
        """With `give_up`, an editor that stalls is waited for only briefly, and only once."""
        self._give_up = give_up
        self._peer, self._session, self._writes = peer, session, writes

    def open_files(self) -> list[Path]:
        return []  # ACP has no way to list them

    async def read(self, path: Path) -> str | None:
        try:
            answer = await self._request("fs/read_text_file", path)
        except RpcError:
            return None  # as for a file outside the editor's project
        content = answer.get("content") if isinstance(answer, dict) else None
        return content if isinstance(content, str) else None

    async def write(self, path: Path, content: str) -> bool:
        if not self._writes or len(content) > 4 << 20:
            return False
        try:
            await self._request("fs/write_text_file", path, content=content)
        except Disconnected:
            return False
        except RpcError as error:
            if error.code != Code.NOT_FOUND and path.is_relative_to(self._session.places.cwd):
                raise ToolError(f"The editor did not write {path}: {error.message}") from None
            return False  # outside what the editor has open
        return True

    async def _request(self, method: str, path: Path, **params: str) -> Any:
        seconds = _GUEST_SECONDS if self._give_up else _EDITOR_SECONDS
        with anyio.move_on_after(seconds):
            where = {"sessionId": self._session.id, "path": str(path)}
            return await self._peer.request(method, where | params)
        if self._give_up:
            self._give_up()
        raise ToolError(f"The editor did not answer about {path} within {seconds} s.")
