"""Get one reply from the model: brief it, stream, and retry or repair within bounds."""

import itertools

import anyio

from agent_server.facts.types import Preamble, Reminder, Reply, ReplyStop, Retraction, Spend
from agent_server.models import quirks
from agent_server.models.catalog import Model
from agent_server.models.conversation import Conversation, dialect_of, headers_for
from agent_server.models.discovery import describe
from agent_server.models.failures import IMAGE_TROUBLE, MAX_ATTEMPTS, ProviderError
from agent_server.session import briefing
from agent_server.session.effort import PROFILES
from agent_server.session.events import Notice
from agent_server.session.live_reply import LiveReply
from agent_server.session.session import Session

_MAX_REPAIRS = 8
_LARGE_ITEM = 8000  # characters; dropping anything smaller would not cure an overflow

# What refusals have taught us about each model, for as long as its settings stay the same.
_adapted: dict[str, tuple[Model, Model]] = {}


class Requester:
    """Serves one turn, with one model."""

    def __init__(self, session: Session, configured: Model, model: Model, prompt_id: str) -> None:
        self.model = model
        self._session, self._configured, self._prompt_id = session, configured, prompt_id
        self._surroundings = briefing.surroundings(session.catalog.config)

    @classmethod
    async def for_turn(cls, session: Session, prompt_id: str) -> "Requester":
        configured = session.model()
        known, model = _adapted.get(configured.name, (None, configured))
        if known != configured:
            model = await describe(configured, headers_for(configured, session.id))
        return cls(session, configured, model, prompt_id)

    async def reply(self) -> Reply:
        session, attempt, repairs = self._session, 1, itertools.count(1)
        while True:
            conversation = self._conversation()
            thinking = PROFILES[session.state.choices.effort].thinking
            if budget := session.catalog.config.settings.thinking_budget:
                thinking = thinking._replace(budget=budget)
            body = conversation.request(thinking)
            try:
                return await self._stream(conversation, body)
            except ProviderError as error:
                if error.kind != "transient":
                    if next(repairs) > _MAX_REPAIRS or not self._repair(error, body):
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
        session.record(Preamble(self.model.name, self._topics(), tools))

    def _topics(self) -> dict[str, str]:
        session, role = self._session, self._session.role
        effort = session.state.choices.effort
        topics = {
            "role": f"{briefing.ROLE}\n\n{role.brief}" if role else briefing.ROLE,
            **self._surroundings,
            "mode": briefing.mode_topic(session.mode, may_present=role is None),
            "effort": f"Effort: {effort}. {PROFILES[effort].guidance}",
        }
        for folder, text in session.instructions.items():
            topic = f"{briefing.INSTRUCTIONS}{folder}"
            if text or topic in session.state.told:
                topics[topic] = text or f"The instructions from {folder} no longer apply."
        return topics

    def _conversation(self) -> Conversation:
        session, state = self._session, self._session.state
        if state.preamble is None or state.preamble.model != self.model.name:
            self.renew_preamble()
        for topic, text in self._topics().items():
            if topic != "role" and state.told.get(topic) != text:
                session.record(Reminder(text, topic))
        if session.conversation is None or session.conversation.model != self.model:
            session.conversation = Conversation(self.model, session.log, state)
            for fact in session.log:
                session.conversation.context.apply(fact)
        return session.conversation

    async def _stream(self, conversation: Conversation, body: bytes) -> Reply:
        from agent_server.models.stream import priced, stream_reply

        session, model = self._session, self.model
        live = LiveReply(session)
        reader = dialect_of(model).reader(model, live)
        stop: ReplyStop = "interrupted"
        try:
            await stream_reply(model, conversation.headers, body, reader)
            stop = reader.stop or "end"
        except ProviderError:
            stop = "cut"
            raise
        finally:
            whole = stop in ("end", "length")
            calls, native = reader.result() if whole else ([], None)
            reply = Reply(live.id, model.name, stop, *live.finish(), calls, native)
            if answered := stop not in ("cut", "interrupted"):
                reader.usage = reader.usage or _estimate(model, body, reply)
            if answered or reply.text or reply.thought:
                session.record(reply)
            if reader.usage:
                record_spend(session, priced(reader.usage, model))
        return reply

    def _repair(self, error: ProviderError, body: bytes) -> bool:
        """Change what the provider refused, so that no one item can break every later request."""
        session, state = self._session, self._session.state
        if error.kind == "fatal":
            return False
        if error.mentions(quirks.STALE_REASONING):
            self.renew_preamble()
            return True
        images = [image for image in state.images if image not in state.retracted]
        about_images = images and error.mentions(IMAGE_TROUBLE)
        if not about_images and (adapted := quirks.adapt(self.model, error, body)):
            self.model, change = adapted
            _adapted[self.model.name] = self._configured, self.model
            session.emit(Notice("info", f"{error.cause}. Going on with {change}."))
            return True
        new_images = [image for image in images if image in state.unanswered]
        if new_images or about_images or (images and error.mentions(r"\b413\b")):
            self._retract(new_images or images, "An image", error)
            if not new_images:
                self.renew_preamble()
            return True
        largest = max(state.unanswered, key=state.unanswered.__getitem__, default=None)
        if error.kind == "overflow" and largest and state.unanswered[largest] > _LARGE_ITEM:
            is_prompt = largest == self._prompt_id
            self._retract([largest], "A message" if is_prompt else "A long item", error)
            return not is_prompt
        return False

    def _retract(self, ids: list[str], what: str, error: ProviderError) -> None:
        note = f"{what} was left out, because the provider refused it: {error.cause}"
        self._session.record(Retraction(ids, f"[{note}]"))
        self._session.conversation = None
        self._session.emit(Notice("warning", note))


def record_spend(session: Session, spend: Spend) -> None:
    """Costs roll up to the root."""
    session.spent += spend.cost or 0
    session.record(spend)
    if session.parent:
        record_spend(session.parent, spend._replace(child=spend.child or session.id))


def _estimate(model: Model, body: bytes, reply: Reply) -> Spend:
    """For servers that report no usage: four bytes to a token."""
    written = len(reply.text) + len(reply.thought) + sum(len(c["arguments"]) for c in reply.calls)
    return Spend(model.name, len(body) // 4, written // 4)
