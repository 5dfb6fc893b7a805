"""Turn one of A3S Code's own `.a3s/effect-log` files into a session's facts."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from a3s_acp.codec import Json, dumps, loads
from agent_server.errors import BadInput
from agent_server.facts import store
from agent_server.facts.log import FactLog
from agent_server.facts.state import EFFECTS_UNKNOWN, NEVER_RAN
from agent_server.facts.types import (
    Call,
    CallOpened,
    CallResult,
    Fact,
    Fold,
    Quote,
    Reply,
    Title,
    TurnEnd,
    Untrusted,
    UserMessage,
    new_id,
)
from agent_server.masking import mask
from agent_server.session.arguments import for_display
from agent_server.session.folding import quotes
from agent_server.session.folding.summaries import inert

_MAX_BYTES = 256 << 20
_QUOTED = 16_000
_DENIED = "Denied; nothing was done."
_FROM_OUTSIDE = ("web_", "mcp__", "download", "browser")


def read_effect_log(source: Path, cwd: Path) -> tuple[str, bytes]:
    """The id is the same for the same content, so importing it twice gives one session."""
    if not source.is_file():
        raise BadInput(f"{source} is not a file.")
    if source.stat().st_size > _MAX_BYTES:
        raise BadInput(f"{source} is over the limit of {_MAX_BYTES >> 20} MiB.")
    data = source.read_bytes()
    return hashlib.sha256(bytes(cwd) + b"\0" + data).hexdigest()[:16], data


def write_session(data: bytes, opening: list[Fact], target: Path) -> None:
    unfinished = target.with_suffix(".part")
    try:
        with contextlib.closing(FactLog(unfinished)) as log:
            for fact in [*opening, *_Translation().facts(data)]:
                log.append(fact)
        unfinished.rename(target)
    except BaseException:
        store.delete(unfinished)
        raise


class _Translation:
    def __init__(self) -> None:
        self._open: dict[str, tuple[str, str]] = {}  # their call id: ours, and its likely end
        self._said: list[Quote] = []
        self._keys: set[str] = set()

    def facts(self, data: bytes) -> Iterator[Fact]:
        lines = data.decode(json.detect_encoding(data), "replace").split("\n")
        for number, line in enumerate(lines, 1):
            try:
                entry = loads(mask(line)) if line.strip() else None
                if entry is not None and entry["key"] not in self._keys:
                    self._keys.add(entry["key"])
                    yield from self._of(entry["type"], entry["payload"])
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                if number < len(lines) or not self._said:  # a crash may have torn the last
                    raise BadInput(
                        f"Line {number} is not an entry of an effect log: {error!r:.200}."
                    ) from None
        if not self._said:
            raise BadInput("The effect log holds no message.")
        yield from self._close_calls()
        yield TurnEnd("done")

    def _of(self, kind: str, payload: Any) -> Iterator[Fact]:
        match kind:
            case "user.message" | "question.answered":
                text = "" + payload["text"]
                yield from self._close_calls()
                yield TurnEnd("done") if self._said else Title(store.as_title(text) or "Untitled")
                self._said.append(Quote(id=new_id(), text=text))
                yield UserMessage(self._said[-1]["id"], [{"type": "text", "text": text}])
            case "model.turn":
                yield from self._close_calls()
                yield from self._reply(payload)
            case "tool.result" if payload["toolCallId"] in self._open:
                output = payload["output"]
                text = output if isinstance(output, str) else dumps(output).decode()
                call, _ = self._open.pop(payload["toolCallId"])
                yield CallResult(call, "ok" if payload["ok"] else "failed", text)
            case "confirmation.answered" | "budget.denied":
                theirs = payload.get("tool_call_id") or payload["toolCallId"]
                if theirs in self._open:
                    end = EFFECTS_UNKNOWN if payload.get("approved") else _DENIED
                    self._open[theirs] = self._open[theirs][0], end
            case "compaction.done":
                yield from self._close_calls()
                kept = quotes.chosen(self._said, _QUOTED)
                yield Fold(new_id(), [{"tier": 1, "text": inert(payload["summary"])}], kept)

    def _reply(self, payload: Json) -> Iterator[Fact]:
        if payload["kind"] == "tool":
            given, call_id = payload["call"], new_id()
            name, arguments = "" + given["name"], given.get("args") or {}
            call = Call(id=call_id, wire_id=call_id, name=name, arguments=dumps(arguments).decode())
            waits = given.get("needs_confirmation")
            self._open[given["id"]] = call_id, NEVER_RAN if waits else EFFECTS_UNKNOWN
            if name.startswith(_FROM_OUTSIDE):
                yield Untrusted(f"an imported {name[:64]} call")
            yield Reply(new_id(), "imported", "end", calls=[call])
            yield CallOpened(call_id, name, name, arguments=for_display(arguments))
        elif payload["kind"] == "question":
            options = "".join(f"\n- {option}" for option in payload.get("options") or [])
            yield Reply(new_id(), "imported", "end", payload["question"] + options)
        elif payload["kind"] == "text":
            yield Reply(new_id(), "imported", "end", "" + payload["text"])

    def _close_calls(self) -> Iterator[Fact]:
        while self._open:
            call, end = self._open.popitem()[1]
            yield CallResult(call, "interrupted", end)
