"""What a running turn has shown that its log does not hold yet, for a replay in mid-turn."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from agent_server.facts.types import (
    CallAllowed,
    CallOpened,
    CallResult,
    Reply,
    Title,
    TurnEnd,
    UserMessage,
)
from agent_server.session.events import CallOutput, Delta, Event, FromChild

if TYPE_CHECKING:
    from agent_server.session.session import Session

KEPT_OUTPUT = 8000  # characters, from the end


class UnderWay:
    def __init__(self) -> None:
        self._streamed: dict[Delta, list[str]] = {}  # by the message's delta without text
        self._calls: dict[str, list[Event]] = {}
        self._output: dict[str, str] = {}
        self._children: dict[Session, tuple[list[Event], UnderWay]] = {}  # and how each began

    @property
    def has_children(self) -> bool:
        return bool(self._children)

    def note(self, event: Event) -> None:
        match event:
            case FromChild(child, TurnEnd()):
                self._children.pop(child, None)
            case FromChild(child, Title() | UserMessage() as inner):
                self._children.setdefault(child, ([], UnderWay()))[0].append(inner)
            case FromChild(child, inner) if child in self._children:
                self._children[child][1].note(inner)
            case Delta():
                self._streamed.setdefault(event._replace(text=""), []).append(event.text)
            case Reply() | TurnEnd():
                self._streamed.clear()
            case CallOpened() | CallAllowed():
                self._calls.setdefault(event.id, []).append(event)
            case CallOutput(call_id, text) if call_id in self._calls:
                self._output[call_id] = (self._output.get(call_id, "") + text)[-KEPT_OUTPUT:]
            case CallResult():
                self._calls.pop(event.id, None)
                self._output.pop(event.id, None)

    def __iter__(self) -> Iterator[Event]:
        for message, pieces in self._streamed.items():
            yield message._replace(text="".join(pieces))
        for events in self._calls.values():
            yield from events
        yield from (CallOutput(*each) for each in self._output.items())
        for child, (beginning, rest) in self._children.items():
            yield from (FromChild(child, event) for event in (*beginning, *rest))
