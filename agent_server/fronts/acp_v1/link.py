"""One client's tie to one session: updates out, and our requests to the client."""

from pathlib import Path
from typing import Any

import anyio

from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Disconnected, Peer, RpcError
from agent_server.errors import Failure, ToolError
from agent_server.facts.types import UserMessage
from agent_server.fronts.acp_v1.capabilities import ClientCan
from agent_server.fronts.acp_v1.updates import Translator, call_fields, text_content
from agent_server.session.events import Approval, Decision, Event, Question, history
from agent_server.session.hooks import Hook
from agent_server.session.session import Session

_EDITOR_SECONDS = 30
_OPTION_KINDS = {"once": "allow_once", "always": "allow_always", "reject": "reject_once"}


class Link:
    """The session's `Subscriber` and, if the client offers its buffers, its `Editor`."""

    def __init__(self, peer: Peer, client: ClientCan, session: Session) -> None:
        self.session = session
        self.prompted = False
        self._peer, self._client = peer, client
        self._translator = Translator(session, client)
        self.attended = client.ask_someone and not client.is_script
        session.subscribers.append(self)
        session.hooks.of_clients += [Hook(h, "of the client", self._hook) for h in client.hooks]
        if client.read_files:
            session.files.editor = self

    def send(self, update: Json) -> None:
        self._peer.notify("session/update", {"sessionId": self.session.id, "update": update})

    def notify(self, event: Event) -> None:
        if not isinstance(event, UserMessage):  # the client shows its own prompt
            for update in self._translator.updates(event):
                self.send(update)

    async def replay(self) -> None:
        for count, event in enumerate(history(self.session.state.current(self.session.log)), 1):
            for update in self._translator.updates(event):
                self.send(update)
            await self._peer.pipe.drain()
            if count % 500 == 0:
                await anyio.sleep(0)
        if self.session.state.context_used:
            self.send(self._translator.usage())

    async def approve(self, approval: Approval) -> Decision | None:
        call = call_fields(approval.call)
        if approval.change:
            call["content"] = [self._translator.diff(approval.change)]
        elif approval.document:
            call["content"] = [text_content(approval.document)]
        options = [
            {"optionId": option.id, "name": option.label, "kind": _OPTION_KINDS[option.kind]}
            for option in approval.options
        ]
        meta = {"a3s": {"reason": approval.reason}}
        answer = await self._ask(
            "session/request_permission", toolCall=call, options=options, _meta=meta
        )
        if answer is None:
            return None
        match answer:
            case {"outcome": {"outcome": "selected", "optionId": chosen}}:
                option = next((option for option in approval.options if option.id == chosen), None)
            case _:
                option = None
        match answer:
            case {"_meta": {"a3s": {"message": str(message)}}}:
                return Decision(option, message)
        return Decision(option)

    async def ask(self, question: Question) -> str | None:
        if not self._client.show_forms:
            return None
        properties: Json = {"answer": {"type": "string", "title": "Your answer"}}
        if question.suggestions:
            choice = {"type": "string", "title": "Suggestions", "enum": question.suggestions}
            properties = {"choice": choice, **properties}
        answer = await self._ask(
            "elicitation/create",
            mode="form",
            message=question.text,
            **({"toolCallId": question.call_id} if question.call_id else {}),
            requestedSchema={"type": "object", "properties": properties},
        )
        match answer:
            case {"action": "accept", "content": dict(content)}:
                return ". ".join(str(content[name]) for name in properties if content.get(name))
        return None if answer is None else ""

    async def read(self, path: Path) -> str | None:
        try:
            answer = await self._editor("fs/read_text_file", path)
        except RpcError:
            return None  # as for a file outside the editor's project
        content = answer.get("content") if isinstance(answer, dict) else None
        return content if isinstance(content, str) else None

    async def write(self, path: Path, content: str) -> bool:
        if not self._client.write_files or len(content) > 4 << 20:
            return False
        try:
            await self._editor("fs/write_text_file", path, content=content)
        except Disconnected:
            return False
        except RpcError as error:
            if path.is_relative_to(self.session.places.cwd):
                raise ToolError(f"The editor did not write {path}: {error.message}") from None
            return False  # outside what the editor has open
        return True

    async def _hook(self, payload: Json) -> object:
        try:
            return await self._peer.request("_a3s/hook", payload)
        except RpcError as error:
            raise Failure(error.message) from None

    async def _editor(self, method: str, path: Path, **params: str) -> Any:
        with anyio.move_on_after(_EDITOR_SECONDS):
            where = {"sessionId": self.session.id, "path": str(path)}
            return await self._peer.request(method, where | params)
        raise ToolError(f"The editor did not answer about {path} within {_EDITOR_SECONDS} s.")

    async def _ask(self, method: str, **params: object) -> Any:
        """None if nobody can answer."""
        if not self._client.ask_someone:
            return None
        try:
            return await self._peer.request(method, {"sessionId": self.session.id, **params}) or {}
        except RpcError:
            return None
