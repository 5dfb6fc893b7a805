"""The turn loop: ask the model, run its calls, decide whether to go on."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import anyio

from a3s_acp.codec import Json
from agent_server.errors import Failure
from agent_server.facts.state import Totals
from agent_server.facts.store import as_title
from agent_server.facts.types import (
    CallResult,
    Part,
    Reminder,
    Reply,
    Retraction,
    Title,
    TurnEnd,
    TurnStop,
    UserMessage,
    new_id,
)
from agent_server.masking import mask
from agent_server.policy.scopes import Scope
from agent_server.session.admission import admit_prompt, screen_prompt
from agent_server.session.effort import PROFILES
from agent_server.session.events import Notice
from agent_server.session.requests import Requester
from agent_server.session.session import Session
from agent_server.session.tool_path import run_calls
from agent_server.session.turn_notes import TurnNotes

if TYPE_CHECKING:
    from agent_server.session.output_schema import OutputSchema

_MAX_REPEATS = 4
_MAX_REPAIRS = 2


# Does a turn's first work in the model's place, and records that as a reply.
Lead = Callable[[Session, Sequence[Part]], Awaitable[Reply]]
# Lets the model work until it stops. Gives why it did, and its last words.
Attempt = Callable[[], Awaitable[tuple[TurnStop, str]]]
# Decides how many attempts a turn has.
Driver = Callable[[Session, Attempt], Awaitable[TurnStop]]


class Outcome(NamedTuple):
    stop: TurnStop
    text: str
    notes: TurnNotes
    totals: Totals
    error: str | None = None


class Receipt(NamedTuple):
    key: str | None  # stored with the prompt, so that a client's retry is recognised
    on_taken: Callable[[str], None]  # gets the prompt's id, once it is saved


async def run_turn(
    session: Session,
    parts: list[Part],
    output_schema: Json | None = None,
    max_rounds: int | None = None,
    scope: Scope | None = None,
    receipt: Receipt | None = None,
    lead: Lead | None = None,
    driver: Driver | None = None,
) -> Outcome:
    """Waits for the turns before it. Raises only if the prompt was not taken."""
    turn = _Turn(session, output_schema, max_rounds, lead, driver)
    await session.line.run(lambda: turn.run(parts, scope, receipt))
    if session.after_turn and turn.end.stop == "done":
        await session.after_turn(session)
    return Outcome(turn.end.stop, turn.text, turn.notes, turn.totals, turn.end.error)


async def steer(session: Session, parts: list[Part], message_id: str = "") -> bool:
    """Have the running turn take this in before its next request. False if it has ended."""
    parts, notes = await screen_prompt(session, parts)
    if session.steering is None:
        return False
    message = UserMessage(message_id or new_id(), parts, steers=True)
    session.steering += [message, *map(Reminder, notes)]
    return True


class _Turn:
    def __init__(
        self,
        session: Session,
        schema: Json | None,
        max_rounds: int | None,
        lead: Lead | None,
        driver: Driver | None,
    ) -> None:
        self._lead, self._driver = lead, driver
        self.end, self.text = TurnEnd("cancelled"), ""
        self.notes, self.totals = TurnNotes(), Totals()
        self._session, self._max_rounds = session, max_rounds
        self._prompt_id = new_id()
        self._schema: OutputSchema | None = None
        if schema is not None:
            from agent_server.session import output_schema

            self._schema = output_schema.OutputSchema(schema)
        self._failures: Counter[tuple[str, str]] = Counter()
        self._continuations = self._repairs = 0
        self._plan_nudge_due = False

    async def run(self, parts: list[Part], scope: Scope | None, receipt: Receipt | None) -> None:
        session = self._session
        notes: Sequence[str] = ()
        if session.parent is None:
            parts, notes = await admit_prompt(session, parts)
            session.rights.of_turn = scope
        else:
            session.refresh()
        self._begin(parts, notes, receipt)
        session.steering = []
        try:
            seconds = session.options.timeout if session.parent is None else None
            with anyio.move_on_after(seconds) as deadline:
                await session.toolbox.begin_turn(session, parts)
                self.end = TurnEnd(await self._work() if await self._needs_model(parts) else "done")
            if deadline.cancelled_caught:
                raise Failure(f"Stopped at the time limit of {seconds:g} s (--timeout).")
        except Exception as error:
            self.end = TurnEnd("error", mask(str(error)))
            if not isinstance(error, Failure):
                raise
        finally:
            unanswered, session.steering = session.steering or [], None
            with anyio.CancelScope(shield=True):
                if session.parent is None:
                    session.rights.of_turn = None
                    await session.checkpoints.settle()
                    session.checkpoints.forget_last_look()
                    if self.end.stop != "done":
                        await session.consult("TurnEnd", stop=self.end.stop, text=self.text)
                session.settle(*unanswered, self.end)
                await session.log.sync()

    def _begin(self, parts: list[Part], notes: Sequence[str], receipt: Receipt | None) -> None:
        session = self._session
        if session.state.in_turn:  # the last one could not be saved to its end
            session.settle(TurnEnd("error"))
        if session.state.title is None:
            words = " ".join(part["text"][:500] for part in parts if part["type"] == "text")
            session.record(Title(as_title(words) or "Untitled"))
        session.record(UserMessage(self._prompt_id, parts, key=receipt.key if receipt else None))
        if receipt:
            receipt.on_taken(self._prompt_id)
        session.turn, self.totals = self.notes, session.state.turn_totals
        self._plan_before = session.state.plan
        for note in [*notes, self._schema.instruction] if self._schema else notes:
            session.record(Reminder(note))

    async def _needs_model(self, parts: list[Part]) -> bool:
        """After the lead, if there is one, has done its work."""
        if self._lead is None:
            return True
        reply = await self._lead(self._session, parts)
        self.text = reply.text
        if nudge := self._schema.instruction if self._schema else await self._objection(reply):
            self._session.record(Reminder(nudge))
        return bool(nudge or self._session.steering)

    async def _work(self) -> TurnStop:
        session = self._session
        stop = await (self._driver(session, self._attempt) if self._driver else self._loop())
        if stop == "rounds" and session.parent is None and self._driver is None:
            offer = f'Paused after {self._round_limit()} rounds. Say "continue" to go on.'
            session.emit(Notice("warning", offer))
        return stop

    async def _attempt(self) -> tuple[TurnStop, str]:
        self._continuations = self._repairs = 0
        return await self._loop(), self.text

    async def _loop(self) -> TurnStop:
        session = self._session
        requester = await Requester.for_turn(session, self._prompt_id)
        requester.pinned = [self._schema.instruction] if self._schema else []
        rounds, carried = 0, ""
        while rounds < self._round_limit():
            while session.steering:
                session.record(session.steering.pop(0))
            reply = await requester.reply()
            self.text, carried = carried + reply.text, ""
            if reply.stop == "refusal":
                session.record(Retraction([self._prompt_id], "[A refused request was left out.]"))
                requester.renew_preamble()
                return "refusal"
            if reply.calls:
                rounds += 1
                self._watch_failures(
                    reply, await run_calls(session, reply.calls, reply.stop == "length")
                )
            elif nudge := self._reason_to_continue(reply) or await self._objection(reply):
                carried = self.text if reply.stop == "length" else ""
                session.record(Reminder(nudge))
            elif not session.steering:
                return "length" if reply.stop == "length" else "done"
        return "rounds"

    def _round_limit(self) -> int:
        session = self._session
        configured = session.catalog.config.settings.max_tool_rounds
        limit = (
            session.options.max_rounds
            or configured
            or PROFILES[session.state.choices.effort].rounds
        )
        return min(limit, self._max_rounds or limit)

    def _watch_failures(self, reply: Reply, results: list[CallResult]) -> None:
        self._repairs = 0
        self._plan_nudge_due = all(result.status != "denied" for result in results)
        failed: dict[tuple[str, str], str] = {}
        for call, result in zip(reply.calls, results, strict=True):
            if result.status != "ok":
                failed[call["name"], call["arguments"]] = result.output
            elif not self._only_looks(call["name"]):
                self._failures.clear()  # something may have changed, so trying again is fair
        self._failures.update(failed.keys())
        for (name, arguments), output in failed.items():
            if self._failures[name, arguments] >= _MAX_REPEATS:
                raise Failure(
                    f"Stopped: the same {name[:100]} call failed {_MAX_REPEATS} times. "
                    f"Last result: {output[:300]}"
                )

    def _only_looks(self, tool_name: str) -> bool:
        tool = self._session.toolbox.find(tool_name)
        return tool is not None and tool.kind in ("read", "search")

    def _reason_to_continue(self, reply: Reply) -> str | None:
        session, state = self._session, self._session.state
        may_continue = self._continuations < PROFILES[state.choices.effort].continuations
        if reply.stop == "length":
            self._continuations += 1
            return (
                "The output limit cut you off. Go on from exactly there." if may_continue else None
            )
        if not self.text.strip():
            failure = f"{reply.model} keeps giving empty replies. Try again, or switch model."
            return self._repair(failure, "Your reply was empty. Go on, or give your answer.")
        steps_open = any(step["status"] != "completed" for step in state.plan)
        ours = state.plan is not self._plan_before and session.mode != "plan"
        if steps_open and ours and self._plan_nudge_due and may_continue:
            self._continuations += 1
            self._plan_nudge_due = False  # a model that stops twice in a row means it
            return "Your plan has open steps. Do them and update it, or say what blocks you."
        if state.uncollected and not session.attended and may_continue:
            self._continuations += 1
            return "This run ends with your turn. First agent_wait for your agents, or cancel them."
        if self._schema and (problem := self._schema.problem(self.text)):
            failure = f"The answer does not satisfy the output schema: {problem}"
            return self._repair(failure, f"{failure}. Send only the corrected JSON.")
        self.text = self._schema.bare(self.text) if self._schema else self.text
        return None

    async def _objection(self, reply: Reply) -> str | None:
        """A TurnEnd hook may send the model back to work, as often as the effort allows."""
        session = self._session
        if session.parent or reply.stop == "length":
            return None
        ruling = await session.consult("TurnEnd", stop="done", text=self.text)
        if ruling.denial is None:
            return None
        self._continuations += 1
        if self._continuations > PROFILES[session.state.choices.effort].continuations:
            raise Failure(f"A hook does not accept the result: {ruling.denial}")
        return f"A check does not accept the work as finished: {ruling.denial}"

    def _repair(self, failure: str, nudge: str) -> str:
        self._repairs += 1
        if self._repairs > _MAX_REPAIRS:
            raise Failure(failure)
        return nudge
