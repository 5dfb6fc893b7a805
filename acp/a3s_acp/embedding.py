"""Run the agent inside a program: start it, watch its turns and answer its approvals."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Literal, NamedTuple

import anyio.to_thread

from a3s_acp.client import Agent, Listener, connect
from a3s_acp.codec import Json
from a3s_acp.launch import Options, spawn
from a3s_acp.views import unified_diff

__all__ = ["Approval", "Options", "ToolCall", "start"]


class ToolCall(NamedTuple):
    session_id: str
    id: str
    tool: str
    title: str  # for a command, the command
    status: Literal["pending", "in_progress", "completed", "failed"]


class Approval(NamedTuple):
    session_id: str
    tool: str
    title: str  # for a command, the command
    reason: str  # why it needs approval
    paths: list[str]
    details: str  # an edit as a unified diff, or a plan as Markdown


# True allows the call once. Anything else rejects it, and a string tells the model why.
Approver = Callable[[Approval], bool | str | Awaitable[bool | str]]


@asynccontextmanager
async def start(
    options: Options = Options(),  # noqa: B008
    *,
    on_text: Callable[[str], object] | None = None,
    on_call: Callable[[ToolCall], object] | None = None,
    approve: Approver | None = None,
    env: Mapping[str, str] | None = None,
) -> AsyncIterator[Agent]:
    """Without `approve`, whatever would ask is denied. It runs in a thread, so it may block."""
    listener = _Callbacks(on_text, on_call, approve)
    async with connect(spawn(options.to_command(), env), listener) as agent:
        yield agent


class _Callbacks(Listener):
    def __init__(
        self,
        on_text: Callable[[str], object] | None,
        on_call: Callable[[ToolCall], object] | None,
        approve: Approver | None,
    ) -> None:
        self._on_text, self._on_call, self._approve = on_text, on_call, approve
        self.attended = approve is not None
        self._calls: dict[str, ToolCall] = {}  # those that have not ended

    def capabilities(self) -> Json:
        return super().capabilities() | {"elicitation": {}}  # nobody here answers questions

    def on_update(self, params: Json) -> None:
        match update := params["update"]:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}:
                if self._on_text:
                    self._on_text(text)
            case {"toolCallId": call_id, "name": tool, "title": title, "status": status}:
                self._report(ToolCall(params["sessionId"], call_id, tool, title, status))
            case {"toolCallId": call_id, "status": _}:
                self._report(self._calls[call_id]._replace(status=update["status"]))

    async def on_permission(self, params: Json) -> Json:
        assert self._approve
        call = params["toolCall"]
        approval = Approval(
            params["sessionId"],
            call["name"],
            call["title"],
            params["_meta"]["a3s"]["reason"],
            [location["path"] for location in call["locations"]],
            "".join(map(_as_text, call.get("content", []))),
        )
        answer = await anyio.to_thread.run_sync(self._approve, approval, abandon_on_cancel=True)
        if inspect.isawaitable(answer):
            answer = await answer
        kind = "allow_once" if answer is True else "reject_once"
        chosen = next(option["optionId"] for option in params["options"] if option["kind"] == kind)
        said = {"_meta": {"a3s": {"message": answer}}} if isinstance(answer, str) else {}
        return {"outcome": {"outcome": "selected", "optionId": chosen}, **said}

    def _report(self, call: ToolCall) -> None:
        self._calls[call.id] = call
        if call.status in ("completed", "failed"):
            del self._calls[call.id]
        if self._on_call:
            self._on_call(call)


def _as_text(content: Json) -> str:
    if content["type"] == "diff":
        return unified_diff(content["path"], content.get("oldText"), content["newText"])
    return str(content["content"]["text"])
