"""One client's tie to one session: updates out, and our requests to the client."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import anyio

from a3s_acp.codec import Json, dumps
from a3s_acp.jsonrpc import Peer, RpcError
from a3s_acp.pipes import LinePipe
from agent_server.facts.types import CallResult, Title, TurnEnd, UserMessage
from agent_server.fronts.acp.capabilities import ClientCan
from agent_server.fronts.acp.outcomes import ending
from agent_server.fronts.acp.updates import Translator
from agent_server.session.events import (
    Approval,
    Decision,
    Event,
    FromChild,
    Question,
    as_its_own,
    history,
)
from agent_server.session.session import Session
from agent_server.session.under_way import UnderWay

_OPTION_KINDS = {"once": "allow_once", "always": "allow_always", "reject": "reject_once"}


class Link:
    """Each running child has one too, if the client can show it."""

    def __init__(
        self,
        peer: Peer,
        pipe: LinePipe,
        client: ClientCan,
        shapes: type[Translator],
        session: Session,
        parent: "Link | None" = None,
    ) -> None:
        self.session, self.translator = session, shapes(session, client)
        self.attended = client.ask_someone and not client.is_script
        self.state: Json = {"state": "running" if session.state.in_turn else "idle"}
        self._peer, self._client, self._shapes, self._parent = peer, client, shapes, parent
        self._children: dict[str, Link] = {}
        self.prompts = 0  # sent under version 2 and not over: work goes on after a question
        self._under_way = UnderWay()
        self._held: list[Json] | None = None  # live updates that wait for a replay to end
        self._pipe, self._held_bytes = pipe, 0

    @property
    def is_outlasted(self) -> bool:
        """The session would go on without this client."""
        return False

    def send(self, updates: Iterable[Json]) -> None:
        if self._held is None:
            self._write(updates)
            return
        for update in updates:
            self._held.append(update)
            self._held_bytes += len(dumps(update))
        if self._held_bytes > self._pipe.max_unsent:
            self._held.clear()
            self._pipe.give_up()

    def notify(self, event: Event) -> None:
        if isinstance(event, FromChild):
            self._notify_of_child(event)
            return
        self._under_way.note(event)
        self.send(self._updates(event))
        if isinstance(event, UserMessage):
            self.report({"state": "running"})
        elif isinstance(event, TurnEnd):
            self.report(ending(event))

    def report(self, state: Json) -> None:
        self.state = state
        self.send(self.translator.state(state))
        self._tell_parent(state=state)

    async def replay(self, *last: Json) -> None:
        session, self._held = self.session, self._held or []
        translator = self._shapes(session, self._client, replaying=True)
        past = history(session.state.current(session.log))
        try:
            for count, event in enumerate(chain(past, [*self._under_way]), 1):
                if isinstance(event, CallResult):
                    await translator.prepare(event.changes)
                self._write(translator.updates(event))
                await self._peer.pipe.drain()
                if count % 500 == 0:
                    await anyio.sleep(0)
            self._write([translator.usage(), *last] if session.state.context_used else last)
        finally:
            self._release()

    async def approve(self, approval: Approval) -> Decision | None:
        await self.translator.prepare(approval.changes)
        owner = self._showing(approval.call.id) or self
        options = [
            {"optionId": option.id, "name": option.label, "kind": _OPTION_KINDS[option.kind]}
            for option in approval.options
        ]
        about, meta = owner.translator.permission(approval), {"a3s": {"reason": approval.reason}}
        answer = await owner._ask(
            "session/request_permission", **about, options=options, _meta=meta
        )
        match answer:
            case None:
                return None
            case {"outcome": {"outcome": "cancelled"}} if self.is_outlasted:
                return None  # as an editor says when it closes; that is no rejection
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

    def _updates(self, event: Event) -> Iterable[Json]:
        return self.translator.updates(event)

    def _release(self) -> None:
        held, self._held, self._held_bytes = self._held, None, 0
        self._write(held or ())

    def _write(self, updates: Iterable[Json]) -> None:
        for update in updates:
            self._peer.notify("session/update", {"sessionId": self.session.id, "update": update})

    def _notify_of_child(self, news: FromChild) -> None:
        child, event = news
        if not self._client.show_children:
            if shown := as_its_own(news):
                self.notify(shown)
            return
        if (link := self._children.get(child.id)) is None:
            link = Link(self._peer, self._pipe, self._client, self._shapes, child, self)
            self._children[child.id] = link
            link._tell_parent()
        if isinstance(event, Title):
            link._tell_parent(title=child.label + event.text)
        link.notify(event)
        if isinstance(event, TurnEnd):
            del self._children[child.id]

    def _tell_parent(self, **news: object) -> None:
        if self._parent:  # never held back: a child must be known before its own updates
            about = {"sessionUpdate": "subagent_update", "sessionId": self.session.id}
            self._parent._write([about | news])

    def _showing(self, call_id: str) -> "Link | None":
        if call_id in self.translator.open_calls:
            return self
        return next(filter(None, (c._showing(call_id) for c in self._children.values())), None)

    async def _ask(self, method: str, **params: object) -> Any:
        """None if nobody can answer."""
        if not self._client.ask_someone:
            return None
        with self._waiting_for_user(), contextlib.suppress(RpcError):
            return await self._peer.request(method, {"sessionId": self.session.id, **params}) or {}
        return None

    @contextlib.contextmanager
    def _waiting_for_user(self) -> Iterator[None]:
        before = "running" if self.prompts else self.state["state"]
        with self._parent._waiting_for_user() if self._parent else contextlib.nullcontext():
            self.report({"state": "requires_action"})
            try:
                yield
            finally:
                if self.state["state"] == "requires_action":
                    self.report({"state": before})
