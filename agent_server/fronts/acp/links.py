"""The sessions that one connection has open."""

from pathlib import Path

import anyio

from a3s_acp.jsonrpc import Peer
from agent_server.fronts.acp.capabilities import ClientCan
from agent_server.fronts.acp.link import Link
from agent_server.fronts.acp.updates import Translator
from agent_server.session.admission import start_session
from agent_server.session.host import Host
from agent_server.session.session import Session


class Links:
    def __init__(self, host: Host, peer: Peer, shapes: type[Translator]) -> None:
        self.host, self.peer = host, peer
        self.client, self.shapes = ClientCan(is_script=True), shapes  # until initialize
        self.by_id: dict[str, Link] = {}  # newest last
        self._opening = anyio.Lock(fast_acquire=True)  # one at a time, so that sends keep order

    def get(self, session_id: str) -> Link:
        return self.by_id[self.host.get(session_id).id]

    async def create(self, cwd: Path) -> Link:
        async with self._opening:
            return await self._attach(await self.host.create(cwd))

    async def open(self, session_id: str | None, cwd: Path | None) -> Link:
        """Without an id: the newest session, or a new one."""
        async with self._opening:
            if session_id is None:
                session_id = next(reversed(self.by_id), None)
            if session_id in self.by_id:
                return self.by_id[session_id]
            if session_id is None:
                return await self._attach(await self.host.create())
            return await self._attach(await self.host.open(session_id, cwd))

    async def close(self, session_id: str) -> None:
        self.by_id.pop(session_id, None)
        await self.host.close(session_id)

    async def delete(self, session_id: str) -> None:
        self.by_id.pop(session_id, None)
        await self.host.delete(session_id)

    async def _attach(self, session: Session) -> Link:
        self.by_id[session.id] = link = Link(self.peer, self.client, self.shapes, session)
        link.subscribe()
        try:
            await start_session(session)
        except BaseException:
            await self.close(session.id)
            raise
        return link
