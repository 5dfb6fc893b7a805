"""Read a log from its last fold on, so that the cost does not grow with the session."""

from collections.abc import Iterable
from typing import NamedTuple

import anyio.to_thread

from agent_server.facts.log import FactLog, read_facts
from agent_server.facts.state import State
from agent_server.facts.types import (
    CallResult,
    Draft,
    Fact,
    Fold,
    Preamble,
    Redo,
    Reminder,
    Reply,
    Retraction,
    TurnEnd,
    Undo,
    UserMessage,
)

_FOLD = b'{"type":"Fold",'
_OF_THE_CONTEXT = (
    UserMessage | Reply | CallResult | Reminder | Retraction | Preamble | Draft | TurnEnd
)


class InView(NamedTuple):
    """What the model still has: the fold that is in force, and the facts that it left."""

    fold: Fold | None
    facts: list[Fact]

    @property
    def retracted(self) -> dict[str, str]:
        retractions = (fact for fact in self.facts if isinstance(fact, Retraction))
        return {item: each.note for each in retractions for item in each.ids}


def load_state(log: FactLog) -> State:
    next(iter(log), None)  # refuses a newer format
    start, fold = _last_fold(log)
    restored = State.restored(fold.state) if fold else None
    state = restored or State()
    for fact in log.read_from(start if restored else 0):
        state.apply(fact)
    return state


def in_view(log: FactLog, state: State) -> InView:
    start = 0 if state.rewound_since_fold else _start_of_kept(log)
    fold, facts = None, list[Fact]()
    for fact in state.current(log.read_from(start)):
        if isinstance(fact, CallResult) and fact.aside:
            continue
        if isinstance(fact, _OF_THE_CONTEXT):
            facts.append(fact)
        elif isinstance(fact, Fold) and state.rewinds.keys() >= {*fact.rewinds}:
            fold = fact
            del facts[: _index_of(fact.first_kept, facts) if fact.first_kept else None]
    # A preamble has the last word on its topics.
    renewed = max((n for n, fact in enumerate(facts) if isinstance(fact, Preamble)), default=0)
    facts[:renewed] = (f for f in facts[:renewed] if not (isinstance(f, Reminder) and f.topic))
    return InView(fold, facts)


async def in_view_off_the_loop(log: FactLog, state: State) -> InView:
    """After a rewind, all of the log has to be read."""
    if not state.rewound_since_fold:
        return in_view(log, state)
    while True:
        end = log.path.stat().st_size
        past = await anyio.to_thread.run_sync(in_view, log, state)
        meanwhile = (fact for _, fact in read_facts(log.path, end))
        if not any(isinstance(fact, _OF_THE_CONTEXT | Fold | Undo | Redo) for fact in meanwhile):
            return past


def _last_fold(log: FactLog) -> tuple[int, Fold | None]:
    folds = ((start, fact) for start, fact in log.backwards(_FOLD) if isinstance(fact, Fold))
    return next(folds, (0, None))


def _start_of_kept(log: FactLog) -> int:
    start, fold = _last_fold(log)
    if not (fold and fold.first_kept):
        return start
    mentions = log.backwards(f'"id":"{fold.first_kept}"'.encode(), start)
    return next((at for at, fact in mentions if _is_message(fact, fold.first_kept)), 0)


def _index_of(message_id: str, facts: Iterable[Fact]) -> int:
    return next((n for n, fact in enumerate(facts) if _is_message(fact, message_id)), 0)


def _is_message(fact: Fact, message_id: str) -> bool:
    return isinstance(fact, UserMessage | Reply) and fact.id == message_id
