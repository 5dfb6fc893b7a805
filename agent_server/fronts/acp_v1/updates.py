"""The core's events as `session/update` payloads."""

from collections.abc import Iterator

from a3s_acp.codec import Json
from a3s_acp.views import Fence, inert
from agent_server.facts.types import (
    CallAllowed,
    CallOpened,
    CallResult,
    Change,
    Choices,
    Plan,
    Spend,
    Title,
    UserMessage,
    new_id,
)
from agent_server.fronts.acp_v1.capabilities import ClientCan
from agent_server.fronts.acp_v1.content import text_block, text_blocks, to_blocks
from agent_server.session.events import CallOutput, Delta, Event, Notice
from agent_server.session.options import options_of
from agent_server.session.session import Session

_LIVE_TAIL = 8000
_MAX_TITLE = 1 << 17
_CATEGORIES = {"mode": "mode", "model": "model", "effort": "thought_level"}


def config_options(session: Session) -> list[Json]:
    return [
        {
            "id": name,
            "name": name.capitalize(),
            "category": _CATEGORIES[name],
            "type": "select",
            "currentValue": current,
            "options": [_described({"value": v, "name": v}, text) for v, text in offered.items()],
        }
        for name, (current, offered) in options_of(session).items()
    ]


def session_setup(session: Session) -> Json:
    current, offered = options_of(session)["mode"]
    modes = [_described({"id": v, "name": v.capitalize()}, text) for v, text in offered.items()]
    return {
        "modes": {"currentModeId": current, "availableModes": modes},
        "configOptions": config_options(session),
    }


def call_fields(call: CallOpened) -> Json:
    return {
        "toolCallId": call.id,
        "title": call.title[:_MAX_TITLE],
        "name": call.name,
        "kind": call.kind,
        "status": "pending",
        "locations": [{"path": path} for path in call.paths],
        "rawInput": call.arguments,
    }


def text_content(text: str) -> Json:
    return {"type": "content", "content": text_block(text)}


class Translator:
    def __init__(self, session: Session, client: ClientCan) -> None:
        self._session, self._client = session, client
        self._open: set[str] = set()
        self._output: dict[str, str] = {}  # of running commands: the end of what was shown

    def updates(self, event: Event) -> Iterator[Json]:
        match event:
            case Delta(message_id, channel, text):
                kind = "agent_message_chunk" if channel == "text" else "agent_thought_chunk"
                message_id += "-thought" * (channel == "thought")
                for block in text_blocks(text):
                    yield {"sessionUpdate": kind, "messageId": message_id, "content": block}
            case CallOpened() if event.id in self._open:
                yield {"sessionUpdate": "tool_call_update", **call_fields(event)}
            case CallOpened():
                self._open.add(event.id)
                yield self._opened(event)
            case CallAllowed(call_id):
                yield _call_update(call_id, status="in_progress")
            case CallOutput(call_id, text) if call_id in self._output:
                yield self._live_output(call_id, text)
            case CallResult():
                self._open.discard(event.id)
                yield from self._finished(event)
            case Spend():
                yield self.usage()
            case UserMessage(message_id, parts):
                for block in (b for p in parts for b in to_blocks(p, self._session.log.blobs)):
                    kind = "user_message_chunk"
                    yield {"sessionUpdate": kind, "messageId": message_id, "content": block}
            case Plan(steps):
                entries = [{**step, "priority": "medium"} for step in steps]
                yield {"sessionUpdate": "plan", "entries": entries}
            case Choices():
                options = config_options(self._session)
                yield {"sessionUpdate": "current_mode_update", "currentModeId": event.mode}
                yield {"sessionUpdate": "config_option_update", "configOptions": options}
            case Title(text):
                yield {"sessionUpdate": "session_info_update", "title": text}
            case Notice(severity, text) if self._client.show_notices:
                yield {"sessionUpdate": "notice", "severity": severity, "title": text}
            case Notice(_, text):
                yield from self.updates(Delta(new_id(), "text", f"\n\n> {inert(text)}\n\n"))

    def usage(self) -> Json:
        session, cost = self._session, self._session.state.totals.cost
        usage = {"used": session.state.context_used, "size": session.window}
        price = {} if cost is None else {"cost": {"amount": round(cost, 6), "currency": "USD"}}
        return {"sessionUpdate": "usage_update", **usage, **price}

    def diff(self, change: Change) -> Json:
        def load(blob: str) -> str:
            return (self._session.log.blobs.get(blob) or b"").decode(errors="replace")

        old = {} if change["before"] is None else {"oldText": load(change["before"])}
        return {"type": "diff", "path": change["path"], **old, "newText": load(change["after"])}

    def _opened(self, call: CallOpened) -> Json:
        update = {"sessionUpdate": "tool_call", **call_fields(call)}
        meta: Json = {"a3s": {"agent": call.agent}} if call.agent else {}
        if call.kind == "execute":
            self._output[call.id] = ""
            if self._client.show_terminals:
                info = {"terminal_id": call.id, "cwd": str(self._session.places.cwd)}
                update["content"] = [{"type": "terminal", "terminalId": call.id}]
                meta["terminal_info"] = info
        return update | {"_meta": meta} if meta else update

    def _live_output(self, call_id: str, text: str) -> Json:
        self._output[call_id] = tail = (self._output[call_id] + text)[-_LIVE_TAIL:]
        if self._client.show_terminals:
            output = {"terminal_id": call_id, "data": text}
            return _call_update(call_id, _meta={"terminal_output": output})
        return _call_update(call_id, content=[text_content(str(Fence(tail)))])

    def _finished(self, result: CallResult) -> Iterator[Json]:
        status = "completed" if result.status == "ok" else "failed"
        shown = self._output.get(result.id)
        if shown is not None and self._client.show_terminals:
            # Without an exit code, the result's last line says what became of the command.
            ending = "\n" + result.output.rpartition("\n")[2] if result.exit_code is None else ""
            if rest := ending if shown else result.output:
                yield self._live_output(result.id, rest)
            ended = {"terminal_id": result.id, "exit_code": result.exit_code}
            yield _call_update(result.id, status=status, _meta={"terminal_exit": ended})
        else:
            blobs = self._session.log.blobs
            images = [block for image in result.images for block in to_blocks(image, blobs)]
            content = [{"type": "content", "content": block} for block in images]
            if result.change:
                content.append(self.diff(result.change))
            elif result.output:
                content.append(text_content(str(Fence(result.output))))
            yield _call_update(result.id, status=status, content=content)
        self._output.pop(result.id, None)


def _call_update(call_id: str, **fields: object) -> Json:
    return {"sessionUpdate": "tool_call_update", "toolCallId": call_id, **fields}


def _described(entry: Json, description: str) -> Json:
    return {**entry, "description": description} if description else entry
