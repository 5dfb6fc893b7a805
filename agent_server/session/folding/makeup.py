"""What fills the window, measured on the conversation itself."""

from collections import Counter
from typing import NamedTuple

from agent_server.facts.context import fold_text
from agent_server.facts.folds import in_view_off_the_loop
from agent_server.facts.types import CallResult, Fold, Reminder, Reply
from agent_server.models.conversation import preamble_bytes
from agent_server.models.dialect import sendable_arguments
from agent_server.session import instructions
from agent_server.session.folding.sizes import BYTES_PER_TOKEN, signed_size, size_of, size_of_text
from agent_server.session.requests import Requester
from agent_server.session.session import Session
from agent_server.session.tool import DISPATCHER

_KINDS = {CallResult: "Tool results", Reply: "Replies and calls", Reminder: "Notes"}


class Makeup(NamedTuple):
    """In tokens: bytes, at the rate that the provider last counted."""

    parts: dict[str, int]
    by_tool: dict[str, int]  # of the results, largest first
    window: int
    folds_between_turns: int  # past this size
    folds_at_once: int
    fold: Fold | None

    @property
    def used(self) -> int:
        return sum(self.parts.values())

    def about_folding(self) -> str:
        when = f"at once past {self.folds_at_once:,} tokens"
        if self.folds_between_turns < self.folds_at_once:
            when += f", and before a turn past {self.folds_between_turns:,}"
        if self.fold is None:
            return f"Nothing is folded yet. That happens {when}."
        tiers = ", ".join(str(each["tier"]) for each in self.fold.digests)
        return (
            f"The folded part is {len(self.fold.quotes)} request(s) word for word, and summaries "
            f"of tier {tiers}. The next fold is {when}."
        )


async def makeup_of(session: Session) -> Makeup:
    requester, state = await Requester.for_turn(session), session.state
    if state.preamble is None:
        session.refresh()
    past = await in_view_off_the_loop(session.log, state)
    preamble = state.preamble or requester.preamble()
    parts, by_tool = Counter[str](), Counter[str]()
    for topic, text in preamble.sections.items():
        kind = "Instructions" if topic.startswith(instructions.TOPIC) else "System prompt"
        parts[kind] += size_of_text(text)
    parts["Tool declarations"] = preamble_bytes(preamble._replace(sections={}))
    parts["Folded history"] = size_of_text(fold_text(past.fold)) if past.fold else 0
    retracted, tools = past.retracted, dict[str, str]()
    for fact in past.facts:
        parts[_KINDS.get(type(fact), "Your messages")] += (size := size_of(fact, retracted))
        if isinstance(fact, Reply):
            parts["Reasoning"] += signed_size(fact)
            for call in fact.calls:
                inner = call["name"] == DISPATCHER and sendable_arguments(call).get("name")
                tools[call["id"]] = str(inner or call["name"])[:64]
        elif isinstance(fact, CallResult) and fact.id in tools:
            by_tool[tools[fact.id]] += size
        elif fact == preamble:
            parts["Reasoning"] = 0  # what was signed for an earlier one is not sent
    rate, window = state.density / BYTES_PER_TOKEN, requester.window
    return Makeup(
        {name: round(size * rate) for name, size in parts.items() if size},
        {name: round(size * rate) for name, size in by_tool.most_common()},
        requester.model.window,
        round(window.gate(state.size_after_fold) * state.density),
        round(window.limit * state.density),
        past.fold,
    )
