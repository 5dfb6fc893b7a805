"""Get one reply from the model: brief it, stream, and retry or repair within bounds."""

import asyncio
from importlib import import_module

import anyio

from agent_server.facts.context import Context, images_of
from agent_server.facts.types import Preamble, Reminder, Reply, Retraction, Spend
from agent_server.models import quirks
from agent_server.models.catalog import Model
from agent_server.models.conversation import Conversation, headers_for
from agent_server.models.dialect import Thinking
from agent_server.models.discovery import describe
from agent_server.models.failures import (
    FILTERED,
    IMAGE_TROUBLE,
    MAX_ATTEMPTS,
    STALE_REASONING,
    ProviderError,
)
from agent_server.session import briefing
from agent_server.session.effort import PROFILES
from agent_server.session.events import Notice
from agent_server.session.fallback import stand_in
from agent_server.session.live_reply import LiveReply
from agent_server.session.session import Session
from agent_server.session.topics import topics_of

_LEAST = Thinking("low", 0)
_MAX_REPAIRS = 8
_LARGE_ITEM = 8000  # characters; dropping anything smaller would not cure an overflow

# What refusals have taught us about each model, for as long as its settings stay the same.
_adapted: dict[str, tuple[Model, Model]] = {}


class Requester:
    """Serves one turn, with one model."""

    def __init__(self, session: Session, configured: Model, model: Model, prompt_id: str) -> None:
        self.model = model
        self._session, self._configured, self._prompt_id = session, configured, prompt_id
        self._surroundings = briefing.surroundings(session.places)
        self._warned_of_overflow = False

    @classmethod
    async def for_turn(
        cls, session: Session, prompt_id: str, other: Model | None = None
    ) -> "Requester":
        configured = other or session.model()
        if configured.launch:
            from agent_server.session.local_model import served

            configured = await served(
                configured,
                session.gate.paths.roots,
                lambda text: session.emit(Notice("info", text)),
            )
        if configured.account:
            from agent_server.session.accounts.relay import relayed

            configured = await relayed(configured, configured.account, session)
        known, model = _adapted.get(configured.name, (None, configured))
        if known != configured:
            model = await describe(configured, headers_for(configured, session.id))
        return cls(session, configured, model, prompt_id)

    async def reply(self) -> Reply:
        session, attempt, repairs = self._session, 1, 0
        self._brief()  # not between attempts: a replay could not tell where a request ended
        while True:
            conversation = self._conversation()
            thinking = PROFILES[session.state.choices.effort].thinking
            if budget := session.catalog.config.settings.thinking_budget:
                thinking = thinking._replace(budget=budget)
            body = conversation.request(thinking if session.state.choices.thinking else _LEAST)
            try:
                return await self._stream(conversation, body)
            except ProviderError as error:
                if other := stand_in(session, self.model, error, attempt):
                    ready = await self.for_turn(session, self._prompt_id, other)
                    self._configured, self.model = ready._configured, ready.model
                    return await self.reply()
                if error.kind != "transient":
                    repairs += 1
                    if repairs > _MAX_REPAIRS or not self._repair(
                        error, conversation.context, body
                    ):
                        raise
                    continue
                if attempt == MAX_ATTEMPTS:
                    raise ProviderError("fatal", f"After {attempt} attempts: {error}") from None
                delay, attempt = error.delay(attempt), attempt + 1
                again = f"Retrying in {delay:.1f} s (attempt {attempt} of {MAX_ATTEMPTS})."
                session.emit(Notice("warning", f"{error.cause}. {again}"))
            await anyio.sleep(delay)

    def renew_preamble(self) -> None:
        """Start a new prefix. Reasoning that was signed for the old one is no longer sent."""
        session = self._session
        tools = session.toolbox.declarations(session.withheld_tools)
        session.conversation = None
        session.record(Preamble(self.model.name, topics_of(session, self._surroundings), tools))

    def _brief(self) -> None:
        session, state = self._session, self._session.state
        if state.preamble is None or state.preamble.model != self.model.name:
            self.renew_preamble()
        for topic, text in topics_of(session, self._surroundings).items():
            if topic != "role" and state.told.get(topic) != text:
                session.record(Reminder(text, topic))

    def _conversation(self) -> Conversation:
        session = self._session
        if session.conversation is None or session.conversation.model != self.model:
            session.conversation = Conversation(self.model, session.log, session.state)
            for fact in session.state.current(session.log):
                session.conversation.context.apply(fact)
        return session.conversation

    async def _stream(self, conversation: Conversation, body: bytes) -> Reply:
        from agent_server.models.stream import priced, stream_reply

        session, model = self._session, self.model
        live = LiveReply(session)
        reader = conversation.dialect.reader(model, live)
        rough_tokens = conversation.dialect.rough_tokens(body)
        reply = Reply(live.id, model.name, "interrupted")
        try:
            calls, native = await stream_reply(model, conversation.headers, body, reader)
            reply = reply._replace(stop=reader.stop or "end")
            if reply.stop != "refusal":
                reply = reply._replace(calls=calls, native=native)
        except ProviderError:
            reply = reply._replace(stop="cut")
            raise
        finally:
            text, thought = live.finish()
            reply = reply._replace(text=text, thought=thought)
            answered = reply.stop not in ("cut", "interrupted")
            if answered or text or thought:
                session.record(reply)
            if usage := reader.usage or (_estimate(reply, rough_tokens) if answered else None):
                record_spend(session, priced(usage, model))
        warning = usage and quirks.silent_overflow(model, usage, rough_tokens)
        if warning and not self._warned_of_overflow:
            self._warned_of_overflow = True
            session.emit(Notice("warning", warning))
        return reply

    def _repair(self, error: ProviderError, context: Context, body: bytes) -> bool:
        """Change what the provider refused, so that no one item can break every later request.

        False if the turn cannot go on.
        """
        if error.kind == "fatal":
            return False
        if context.has_bound_reasoning and error.mentions(STALE_REASONING):
            self.renew_preamble()
            return True
        with_images = context.with_images if self.model.images else []
        if with_images and (error.mentions(IMAGE_TROUBLE) or error.status == 413):
            return self._retract_images(with_images, error)
        if adapted := quirks.adapt(self.model, error, body):
            self.model, change = adapted
            _adapted[self.model.name] = self._configured, self.model
            self._session.emit(Notice("info", f"{error.cause}. Going on with {change}."))
            return True
        if any(item in self._session.state.unanswered for item in with_images):
            return self._retract_images(with_images, error)
        return self._retract_text(error)

    def _retract_images(self, items: list[str], error: ProviderError) -> bool:
        """The new ones, which no model has accepted yet; without any, all."""
        new = [item for item in items if item in self._session.state.unanswered]
        self._retract([images_of(item) for item in new or items], "An image", error)
        if not new:
            self.renew_preamble()
        return True

    def _retract_text(self, error: ProviderError) -> bool:
        """The largest new item, if it overflows the window or a content filter objects."""
        sizes = self._session.state.unanswered
        largest = max(sizes, key=sizes.__getitem__, default="")
        size = sizes.get(largest, 0)
        too_long = error.kind == "overflow" and size > _LARGE_ITEM
        if not (too_long or (size and error.mentions(FILTERED))):
            return False
        is_prompt = largest == self._prompt_id
        self._retract([largest], "A message" if is_prompt else "An item", error)
        return not is_prompt

    def _retract(self, ids: list[str], what: str, error: ProviderError) -> None:
        note = f"{what} was left out, because the provider refused it: {error.cause}"
        self._session.record(Retraction(ids, f"[{note}]"))
        self._session.conversation = None
        self._session.emit(Notice("warning", note))


def warm_up() -> None:
    """Load what the first request needs, while the user is typing."""
    asyncio.get_running_loop().call_soon(import_module, "agent_server.models.stream")


def record_spend(session: Session, spend: Spend) -> None:
    """Costs roll up to the root."""
    session.spent += spend.cost or 0
    session.record(spend)
    if session.parent:
        record_spend(session.parent, spend._replace(child=spend.child or session.id))


def _estimate(reply: Reply, rough_tokens: int) -> Spend:
    """For servers that report no usage: four bytes to a token."""
    written = len(reply.text) + len(reply.thought) + sum(len(c["arguments"]) for c in reply.calls)
    return Spend(reply.model, rough_tokens, written // 4)
