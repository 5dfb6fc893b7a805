"""The methods that a client can call."""

import asyncio
import time
from importlib import import_module
from itertools import islice
from pathlib import Path

import anyio

from a3s_acp import messages as m
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Cancelled, Code, Handler, Peer, RpcError
from a3s_acp.pipes import LinePipe
from a3s_acp.views import to_markdown
from agent_server.commands.registry import (
    MODE_COMMANDS,
    CommandContext,
    commands,
    menu,
    run_command,
    takes_text,
    words_of,
    written_command,
)
from agent_server.errors import BadInput
from agent_server.facts.state import Totals
from agent_server.facts.types import new_id
from agent_server.fronts.acp_v1.capabilities import AGENT, AUTH_METHOD, ClientCan
from agent_server.fronts.acp_v1.content import to_parts
from agent_server.fronts.acp_v1.extensions import Extensions
from agent_server.fronts.acp_v1.link import Link
from agent_server.fronts.acp_v1.outcomes import explain, report
from agent_server.fronts.acp_v1.updates import config_options, session_setup
from agent_server.session.admission import start_session
from agent_server.session.events import Delta
from agent_server.session.host import NEWEST, Host
from agent_server.session.session import Session, TurnNotes
from agent_server.session.turn import Outcome, run_turn

_PAGE = 100
# Zed drops updates that come right after the reply that names the session.
_ANNOUNCE_SECONDS = 0.1


class Connection:
    def __init__(self, host: Host, pipe: LinePipe) -> None:
        self._host = host
        self._client: ClientCan | None = None
        self._links: dict[str, Link] = {}  # newest last
        self._opening = anyio.Lock(fast_acquire=True)
        self._prompts: set[anyio.CancelScope] = set()
        self._exit_code = 0
        self._handlers: dict[str, Handler] = {
            "initialize": self._initialize,
            "session/send": self._send,
            "session/cancel": self._cancel,
        }
        self._after_initialize: dict[str, Handler] = {
            "authenticate": self._authenticate,
            "session/new": self._new,
            "session/load": self._load,
            "session/resume": self._resume,
            "session/list": self._list,
            "session/close": self._close,
            "session/delete": self._delete,
            "session/set_mode": self._set_mode,
            "session/set_config_option": self._set_option,
            "session/prompt": self._prompt,
            "_a3s/command": self._command,
            **Extensions(host).handlers,
        }
        self._handlers |= dict.fromkeys(self._after_initialize, self._too_early)
        self._peer = Peer(pipe, self._handlers, explain)

    async def serve(self) -> int:
        """Until the input ends and the accepted sends have finished. Returns the exit code."""

        def cancel_prompts() -> None:
            for scope in self._prompts:
                scope.cancel()

        await self._peer.serve(on_end=cancel_prompts)
        refused = self._peer.refused
        script_went_wrong = "session/send" in refused or (refused and self._client is None)
        return self._exit_code or (2 if script_went_wrong else 0)

    def _too_early(self, params: Json) -> None:
        raise RpcError(Code.INVALID_REQUEST, "Send initialize first.")

    def _initialize(self, params: m.InitializeParams) -> Json:
        self._client = ClientCan.of(params.get("clientCapabilities", {}))
        self._handlers |= self._after_initialize
        return AGENT

    async def _authenticate(self, params: m.AuthenticateParams) -> Json:
        if params["methodId"] != AUTH_METHOD:
            raise BadInput(f"The only way to authenticate is {AUTH_METHOD}.")
        await self._host.catalog()
        return {}

    async def _new(self, params: m.NewSessionParams) -> Json:
        cwd = _checked_cwd(params)
        async with self._opening:
            link = await self._attach(await self._host.create(cwd))
        return {"sessionId": link.session.id, **self._set_up(link, params)}

    async def _load(self, params: m.OpenSessionParams) -> Json:
        link = await self._open(params["sessionId"], _checked_cwd(params))
        await link.replay()
        return self._set_up(link, params)

    async def _resume(self, params: m.OpenSessionParams) -> Json:
        return self._set_up(await self._open(params["sessionId"], _checked_cwd(params)), params)

    def _list(self, params: m.ListSessionsParams) -> Json:
        cwd = _absolute(params["cwd"]) if "cwd" in params else None
        page = list(islice(self._host.saved(cwd, _position(params.get("cursor"))), _PAGE + 1))
        sessions = [
            {
                "sessionId": each.id,
                "cwd": params.get("cwd", each.cwd),
                "title": each.title,
                "updatedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(each.updated)),
            }
            for each in page[:_PAGE]
        ]
        if len(page) <= _PAGE:
            return {"sessions": sessions}
        return {"sessions": sessions, "nextCursor": f"{page[-2].updated!r}/{page[-2].id}"}

    async def _close(self, params: m.SessionParams) -> Json:
        self._links.pop(params["sessionId"], None)
        await self._host.close(params["sessionId"])
        return {}

    async def _delete(self, params: m.SessionParams) -> Json:
        self._links.pop(params["sessionId"], None)
        await self._host.delete(params["sessionId"])
        return {}

    def _set_mode(self, params: m.SetModeParams) -> Json:
        self._host.get(params["sessionId"]).choose("mode", params["modeId"])
        return {}

    def _set_option(self, params: m.SetOptionParams) -> Json:
        session = self._host.get(params["sessionId"])
        session.choose(params["configId"], params["value"])
        return {"configOptions": config_options(session)}

    def _cancel(self, params: m.SessionParams) -> None:
        self._host.get(params["sessionId"]).cancel()

    async def _command(self, params: m.CommandParams) -> m.CommandResult:
        session = self._host.get(params["sessionId"]) if "sessionId" in params else None
        return {"view": await run_command(CommandContext(self._host, session), params["words"])}

    async def _prompt(self, params: m.PromptParams) -> Json:
        link = self._links[self._host.get(params["sessionId"]).id]
        stop_reason = "cancelled"
        with anyio.CancelScope() as scope:
            self._prompts.add(scope)
            try:
                stop_reason = (await self._run(link, params["prompt"], None))["stopReason"]
            finally:
                self._prompts.discard(scope)
        if not link.prompted:  # again, in case the client dropped the first announcement
            link.prompted = True
            self._announce(link)
        return {"stopReason": stop_reason}

    async def _send(self, params: m.SendParams) -> m.SendResult:
        prompt = params["prompt"]
        blocks: list[m.Block] = (
            [{"type": "text", "text": prompt}] if isinstance(prompt, str) else prompt
        )
        try:
            link = await self._open(params.get("sessionId"), None)
            result = await self._run(link, blocks, params.get("outputSchema"))
        except Exception as error:
            failure = error if isinstance(error, RpcError) else explain(error)
            self._exit_code = m.exit_code(failure)
            raise failure from None
        except anyio.get_cancelled_exc_class():
            self._exit_code = m.exit_code(Cancelled())
            raise
        self._exit_code = m.exit_code(result) or self._exit_code
        return result

    async def _run(self, link: Link, blocks: list[m.Block], schema: Json | None) -> m.SendResult:
        session = link.session
        typed = blocks[0]["text"].strip() if blocks and blocks[0]["type"] == "text" else ""
        written = written_command(session, typed)
        if written:
            if written.mode:
                session.choose("mode", written.mode)
            blocks = [{"type": "text", "text": written.prompt}, *blocks[1:]]
        if written or (words := words_of(typed)) is None:
            parts, scope = to_parts(blocks, session.log.blobs), written.scope if written else None
            return report(session.id, await run_turn(session, parts, schema, scope=scope))
        view = await session.in_line(
            lambda: run_command(CommandContext(self._host, session), words)
        )
        text = to_markdown(view) if view else ""
        link.notify(Delta(new_id(), "text", text))
        outcome = Outcome("done" if view else "cancelled", text, TurnNotes(), Totals())
        return report(session.id, outcome)

    async def _open(self, session_id: str | None, cwd: Path | None) -> Link:
        """Without an id: the newest session, or a new one. One at a time, so sends keep order."""
        async with self._opening:
            if session_id is None:
                session_id = next(reversed(self._links), None)
            if session_id in self._links:
                return self._links[session_id]
            if session_id is None:
                return await self._attach(await self._host.create())
            return await self._attach(await self._host.open(session_id, cwd))

    async def _attach(self, session: Session) -> Link:
        client = self._client or ClientCan(is_script=True)
        self._links[session.id] = link = Link(self._peer, client, session)
        try:
            await start_session(session)
        except BaseException:
            await self._close({"sessionId": session.id})
            raise
        return link

    def _set_up(self, link: Link, params: m.NewSessionParams) -> Json:
        if "additionalDirectories" in params:
            link.session.set_roots(params["additionalDirectories"])
        if names := [str(server.get("name")) for server in params.get("mcpServers", [])]:
            link.session.warn(f"This version cannot use MCP servers: {', '.join(names)}.")
        asyncio.get_running_loop().call_later(_ANNOUNCE_SECONDS, self._announce, link)
        return session_setup(link.session)

    def _announce(self, link: Link) -> None:
        if self._links.get(link.session.id) is link and self._peer.connected:
            available: list[Json] = [
                {"name": name, "description": text, **({"input": {"hint": hint}} if hint else {})}
                | ({"_meta": {"a3s": {"prompt": "withArguments"}}} if name in MODE_COMMANDS else {})
                | ({"_meta": {"a3s": {"text": True}}} if takes_text(name) else {})
                for name, text, hint in menu()
            ]
            available += [
                {
                    "name": each.name,
                    "description": each.description,
                    "input": {"hint": each.argument_hint},
                    "_meta": {"a3s": {"prompt": True}},
                }
                for each in link.session.library.commands.values()
                if each.name not in commands()
            ]
            link.send(
                {"sessionUpdate": "available_commands_update", "availableCommands": available}
            )
            # The user is typing now, which is the time to load what the first request needs.
            asyncio.get_running_loop().call_soon(import_module, "agent_server.models.stream")


def _absolute(path: str) -> Path:
    if not path.startswith("/") or "\0" in path:
        raise BadInput(f"A folder must be given as an absolute path, not as {path[:200]!r}.")
    return Path(path)


def _checked_cwd(params: m.NewSessionParams) -> Path:
    if params.get("systemPrompt"):
        raise BadInput("systemPrompt is not supported.")
    for folder in params.get("additionalDirectories", []):
        if not _absolute(folder).is_dir():
            raise BadInput(f"{folder} is not a folder.")
    return _absolute(params["cwd"])


def _position(cursor: str | None) -> tuple[float, str]:
    if cursor is None:
        return NEWEST
    try:
        updated, session_id = cursor.split("/")
        return float(updated), session_id
    except ValueError:
        raise BadInput("The cursor is not one that session/list gave.") from None
