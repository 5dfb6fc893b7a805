"""Why a model that has stopped is sent back to work, and how often it may be."""

from typing import TYPE_CHECKING

from agent_server.errors import Failure
from agent_server.facts.types import CallResult, Reply
from agent_server.session.effort import PROFILES
from agent_server.session.session import Session

if TYPE_CHECKING:
    from agent_server.session.output_schema import OutputSchema

_MAX_REPAIRS = 2


class Nudges:
    """Of one turn. Each is the text of a reminder, or None if the model may stop."""

    def __init__(self, session: Session, schema: "OutputSchema | None") -> None:
        self._session, self._schema = session, schema
        self._plan_before, self._plan_nudge_due = session.state.plan, False
        self._continuations = self._repairs = 0

    def start_over(self) -> None:
        self._continuations = self._repairs = 0

    def note_round(self, results: list[CallResult]) -> None:
        self._repairs = 0
        self._plan_nudge_due = all(result.status != "denied" for result in results)

    def for_unfinished(self, reply: Reply, text: str) -> str | None:
        session, state = self._session, self._session.state
        may_continue = self._continuations < PROFILES[state.choices.effort].continuations
        if reply.stop == "length":
            self._continuations += 1
            return (
                "The output limit cut you off. Go on from exactly there." if may_continue else None
            )
        if not text.strip():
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
        if self._schema and (problem := self._schema.problem(text)):
            failure = f"The answer does not satisfy the output schema: {problem}"
            return self._repair(failure, f"{failure}. Send only the corrected JSON.")
        return None

    async def from_hooks(self, reply: Reply, text: str) -> str | None:
        """A TurnEnd hook may send the model back to work, as often as the effort allows."""
        session = self._session
        if session.parent or reply.stop == "length":
            return None
        ruling = await session.consult("TurnEnd", stop="done", text=text)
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
