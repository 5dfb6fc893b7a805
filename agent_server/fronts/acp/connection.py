"""One client: the handshake that picks a version, and `session/send`, which needs none."""

import asyncio
import os
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

import anyio

from a3s_acp import messages as m
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Cancelled, Code, Handler, Peer, RpcError
from a3s_acp.pipes import LinePipe
from agent_server.errors import SessionBusy
from agent_server.fronts.acp.front import Front
from agent_server.fronts.acp.links import Links
from agent_server.fronts.acp.outcomes import explain
from agent_server.fronts.acp.prompting import run_prompt
from agent_server.fronts.acp.seat import SPEAKER
from agent_server.fronts.acp_v1.front import FrontV1
from agent_server.fronts.acp_v1.updates import TranslatorV1
from agent_server.session.host import Host
from agent_server.session.presence import holders
from agent_server.waiting import until

if TYPE_CHECKING:
    from agent_server.fronts.acp.relay import Relay

_OPENING = ("session/load", "session/resume")
_NEVER_RELAYED = ("session/fork", "session/delete")
_FLUSH_SECONDS, _SOCKET_SECONDS = 1, 0.5


class Connection:
    def __init__(self, host: Host, pipe: LinePipe, guest_of: str | None = None) -> None:
        self._host, self._pipe, self._exit_code = host, pipe, 0
        self._greeting: Json = {}
        self._relays: dict[str, Relay] = {}  # of the sessions that other processes hold
        self._leaving: asyncio.Task[None] | None = None
        self._handlers: dict[str, Handler] = {}
        self._peer = Peer(pipe, self._handlers, explain)
        self._links = Links(host, self._peer, pipe, TranslatorV1, self._serve_guest, guest_of)
        if guest_of is None:
            self._peer.divert, host.on_background = self._divert, self._say_if_staying
        self._front: Front = FrontV1(self._links)
        methods = [*self._front.handlers(), "auth/login", "auth/logout"]
        self._offer(dict.fromkeys(methods, self._too_early))

    async def serve(self) -> int:
        """Until the input ends and the accepted sends have finished. Returns the exit code."""
        SPEAKER.set(self._peer)
        await self._peer.serve(self._on_end)
        self._leave_if_outlived()  # an accepted send may have been /bg
        if self._leaving:
            await self._leaving
        refused = self._peer.refused
        script_went_wrong = "session/send" in refused or (refused and self._links.client.is_script)
        return self._exit_code or (2 if script_went_wrong else 0)

    def _on_end(self) -> None:
        self._front.cancel_prompts()
        for relay in [*self._relays.values()]:
            relay.leave()
        self._leave_if_outlived()

    def _leave_if_outlived(self) -> None:
        if self._leaving is None and (self._links.guest_of or self._host.stays):
            self._leaving = asyncio.create_task(self._leave())

    async def _leave(self) -> None:
        """The process goes on, so it keeps nothing of this client's: no pipe, and no terminal."""
        if self._links.guest_of is None:
            with open(os.devnull, "w") as nothing:
                for stream in (1, 2):
                    os.dup2(nothing.fileno(), stream)
        await self._links.leave_all()
        with anyio.move_on_after(_FLUSH_SECONDS):
            await self._pipe.drain(0)
        self._pipe.close()

    def _say_if_staying(self) -> None:
        self._peer.notify("_a3s/staying", {"staying": self._host.stays})

    async def _serve_guest(self, pipe: LinePipe, session_id: str) -> None:
        await Connection(self._host, pipe, session_id).serve()

    def _divert(self, message: Json) -> Awaitable[Any] | None:
        method, params = message["method"], message.get("params")
        if method == "initialize" and isinstance(params, dict):
            self._greeting = params
        session_id = params.get("sessionId") if isinstance(params, dict) else None
        if not isinstance(session_id, str) or method in _NEVER_RELAYED:
            return None
        if relay := self._relays.get(session_id):
            return relay.pass_on(message)
        if not (self._links.client.may_join and method in self._handlers):
            return None
        if method in _OPENING and session_id not in self._host.sessions:
            if self._is_held(session_id):
                return self._relay(message["params"]).open(message)
            return self._open_unless_beaten(message)
        seat = self._links.by_id.get(session_id)
        if seat and _asks_for_background(message):
            where = {"sessionId": session_id, "cwd": str(seat.session.places.cwd)}
            return self._relay(where | seat.opening).move_out(seat.company, message)
        return None

    def _relay(self, opening: Json) -> "Relay":
        from agent_server.fronts.acp.relay import Relay

        return Relay(self._links, self._greeting, opening, self._relays)

    def _is_held(self, session_id: str) -> bool:
        return session_id in holders(self._host.user_dir)

    async def _open_unless_beaten(self, message: Json) -> Any:
        """Whoever has only just taken the session's lock is given time to open its socket."""
        try:
            return await self._peer.run(message)
        except SessionBusy:
            session_id = message["params"]["sessionId"]
            held = await until(lambda: self._is_held(session_id), _SOCKET_SECONDS)
            if not (held and self._peer.connected):
                raise
        return await self._relay(message["params"]).open(message)

    def _offer(self, handlers: dict[str, Handler]) -> None:
        self._handlers.clear()
        self._handlers |= handlers | {
            "initialize": self._initialize,
            "session/send": self._send,
            "session/cancel": self._cancel,
        }

    def _too_early(self, params: Json) -> None:
        raise RpcError(Code.INVALID_REQUEST, "Send initialize first.")

    def _initialize(self, params: m.InitializeParams) -> Json:
        if self._links.by_id or self._relays:
            raise RpcError(Code.INVALID_REQUEST, "Send initialize before opening a session.")
        if _version_for(params) == 2:
            from agent_server.fronts.acp_v2.front import FrontV2

            self._front = FrontV2(self._links)
        else:
            self._front = FrontV1(self._links)
        answer = self._front.initialize(params)
        self._offer(self._front.handlers())
        return answer

    def _cancel(self, params: m.SessionParams) -> None:
        self._host.get(params["sessionId"]).cancel()

    async def _send(self, params: m.SendParams) -> m.SendResult:
        prompt = params["prompt"]
        blocks: list[m.Block] = (
            [{"type": "text", "text": prompt}] if isinstance(prompt, str) else prompt
        )
        try:
            link = await self._links.open(params.get("sessionId"), None)
            if link.awaits_welcome:
                link.welcome(left_out=False)
            result = await run_prompt(self._host, link, blocks, params.get("outputSchema"))
        except Exception as error:
            failure = explain(error)
            self._exit_code = m.exit_code(failure)
            raise failure from None
        except anyio.get_cancelled_exc_class():
            self._exit_code = m.exit_code(Cancelled())
            raise
        self._exit_code = m.exit_code(result) or self._exit_code
        return result


def _asks_for_background(message: Json) -> bool:
    """As a prompt. Our own clients send it as a command, and do not kill their server."""
    match message:
        case {"method": "session/prompt", "params": {"prompt": [{"text": str(text)}, *_]}}:
            return text.strip() == "/bg"
    return False


def _version_for(params: m.InitializeParams) -> int:
    """A client that shakes hands as in version 1 gets that, whatever other number it names."""
    requested = params["protocolVersion"]
    if "info" not in params:
        if requested == 2:
            raise RpcError(Code.INVALID_PARAMS, "Invalid params: version 2 needs info.")
        return 1
    if requested < 1:
        supported = {"requested": requested, "supported": [1, 2]}
        raise RpcError(Code.UNSUPPORTED_VERSION, "Versions 1 and 2 are supported.", supported)
    return min(requested, 2)
