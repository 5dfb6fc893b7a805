"""A client for the a3s server, in the protocol's own terms. `embedding` is the short way in."""

import os
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import anyio

from a3s_acp import __version__
from a3s_acp.codec import Json
from a3s_acp.hooks import ClientHook
from a3s_acp.jsonrpc import Handler, Peer
from a3s_acp.messages import PROTOCOL_VERSION, Block, SendResult, StayingParams
from a3s_acp.pipes import LinePipe
from a3s_acp.views import View

_EXIT_SECONDS = 10


class Listener:
    """Override what you need. As it is, it shows nothing and has nobody to ask."""

    attended = False
    alone = False  # a session that is open elsewhere is refused, and not joined
    hooks: Sequence[ClientHook] = ()  # what `on_hook` is called for, such as {"event": "Stop"}

    def capabilities(self) -> Json:
        return {
            "session": {"notices": {}},
            **({"elicitation": {"form": {}}} if self.attended else {}),
            "_meta": {
                "terminal_output": True,
                "a3s": {
                    "unattended": not self.attended,
                    "alone": self.alone,
                    "hooks": [*self.hooks],
                },
            },
        }

    def on_update(self, params: Json) -> None:
        """A `session/update` notification."""

    async def on_permission(self, params: Json) -> Json:
        """A `session/request_permission` request; only sent if `attended`."""
        return {"outcome": {"outcome": "cancelled"}}

    async def on_question(self, params: Json) -> Json:
        """An `elicitation/create` request; only sent if `attended`."""
        return {"action": "cancel"}

    async def on_hook(self, params: Json) -> Json:
        """An `_a3s/hook` request. `a3s_acp.hooks` has the shapes of both sides."""
        return {}


class Agent:
    """Failures are raised as `RpcError`."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self.disconnected = anyio.Event()
        self.stays = False  # the server has a session in the background, and will outlive us

    def note_staying(self, params: StayingParams) -> None:
        self.stays = params["staying"]

    async def request(self, method: str, **params: object) -> Any:
        return await self._peer.request(method, {k: v for k, v in params.items() if v is not None})

    async def new_session(self, cwd: str) -> Json:
        session: Json = await self.request("session/new", cwd=cwd, mcpServers=[])
        return session

    async def open_session(self, session_id: str, cwd: str, *, replay: bool) -> Json:
        method = "session/load" if replay else "session/resume"
        opened = await self.request(method, sessionId=session_id, cwd=cwd, mcpServers=[])
        return {"sessionId": session_id, **opened}

    async def fork_session(self, session_id: str, cwd: str) -> Json:
        """Opens a copy, even of a session that another process has open."""
        copy: Json = await self.request("session/fork", sessionId=session_id, cwd=cwd)
        return copy

    async def set_title(self, session_id: str, title: str) -> None:
        await self.request("session/set_title", sessionId=session_id, title=title)

    async def delete_session(self, session_id: str) -> None:
        await self.request("session/delete", sessionId=session_id)

    async def sessions(self, cwd: str | None = None) -> AsyncIterator[Json]:
        """Saved sessions, newest first."""
        cursor = None
        while True:
            page = await self.request("session/list", cwd=cwd, cursor=cursor)
            for session in page["sessions"]:
                yield session
            if not (cursor := page.get("nextCursor")):
                return

    async def send(
        self,
        prompt: str | list[Block],
        session_id: str | None = None,
        output_schema: Json | None = None,
    ) -> SendResult:
        result: SendResult = await self.request(
            "session/send", prompt=prompt, sessionId=session_id, outputSchema=output_schema
        )
        return result

    async def command(self, words: list[str], session_id: str | None = None) -> View:
        view: View = (await self.request("_a3s/command", words=words, sessionId=session_id))["view"]
        return view

    async def close_session(self, session_id: str) -> None:
        """A listener's Stop hook is called here; once the connection has ended, it cannot be."""
        await self.request("session/close", sessionId=session_id)

    def hand_over(self, session_id: str, prompt: list[Json]) -> None:
        """Put a prompt in line, and want no reply."""
        self._peer.notify("session/prompt", {"sessionId": session_id, "prompt": prompt})

    def cancel(self, session_id: str) -> None:
        self._peer.notify("session/cancel", {"sessionId": session_id})


def _taking_json(method: Handler) -> Handler:
    """The peer reads a handler's annotation, which a listener's override need not have."""

    def handler(params: Json) -> Any:
        return method(params)

    return handler


@asynccontextmanager
async def connect(server: subprocess.Popen[bytes], listener: Listener) -> AsyncIterator[Agent]:
    """Initialize a server from `launch.spawn`, and on leaving, see that it exits.

    A server that has a session in the background is left to run.
    """
    assert server.stdin and server.stdout
    with server.stdin:
        pipe = LinePipe(server.stdout.fileno(), os.dup(server.stdin.fileno()))
    handlers = {
        "session/update": _taking_json(listener.on_update),
        "session/request_permission": _taking_json(listener.on_permission),
        "elicitation/create": _taking_json(listener.on_question),
        "_a3s/hook": _taking_json(listener.on_hook),
    }
    agent = Agent(peer := Peer(pipe, handlers))
    handlers["_a3s/staying"] = agent.note_staying
    failure = None
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(peer.serve, agent.disconnected.set)
            try:
                await agent.request(
                    "initialize",
                    protocolVersion=PROTOCOL_VERSION,
                    clientCapabilities=listener.capabilities(),
                    clientInfo={"name": "a3s_acp", "version": __version__},
                )
                yield agent
            except Exception as error:
                failure = error  # raised below, so that it is not wrapped in a group
            tasks.cancel_scope.cancel()
    finally:
        pipe.close_output()
        server.stdout.close()
        if not agent.stays:
            await _see_out(server)
    if failure:
        raise failure


async def _see_out(server: subprocess.Popen[bytes]) -> None:
    with anyio.CancelScope(shield=True), anyio.move_on_after(_EXIT_SECONDS):
        while server.poll() is None:
            await anyio.sleep(0.002)
    server.kill()
    server.wait()
