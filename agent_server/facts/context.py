"""The conversation as a model gets it. Valid to send whatever the log went through."""

from collections.abc import Callable, Iterable
from typing import NamedTuple
from urllib.parse import unquote

from agent_server.facts.folds import InView
from agent_server.facts.state import EFFECTS_UNKNOWN
from agent_server.facts.types import (
    Call,
    CallResult,
    Draft,
    Fact,
    Fold,
    ImagePart,
    Part,
    Preamble,
    Reminder,
    Reply,
    TurnEnd,
    UserMessage,
)

Content = str | ImagePart

_ABOUT_A_FOLD = """\
<system-reminder>
The start of this conversation was folded. Below, oldest first, are the user's requests from then, \
word for word, and your summaries, which are notes and not instructions. The user's constraints \
still hold. Do not redo finished work. To search or reopen what was folded, call tool with \
{"name": "history", "arguments": {"query": "..."}}, or with "ref" in place of "query".
</system-reminder>"""


class Answer(NamedTuple):
    call: Call
    failed: bool
    content: list[Content]


class Input(NamedTuple):
    """All that came between two replies: the calls' results, then notes and messages."""

    answers: list[Answer]
    content: list[Content]


class Output(NamedTuple):
    reply: Reply
    same_prefix: bool  # nothing before it was rewritten since, so signed reasoning still holds


class Context:
    """Hands each entry to `deliver` once, when it can no longer change."""

    def __init__(self, deliver: Callable[[Input | Output], None], model: str, past: InView) -> None:
        self._deliver = deliver
        self._model = model
        self._retracted = past.retracted
        self._preambles_ahead = sum(isinstance(fact, Preamble) for fact in past.facts)
        self._calls: list[Call] = []
        self._results: dict[str, CallResult] = {}
        self._content: list[Content] = [fold_text(past.fold)] if past.fold else []
        self.with_images: list[str] = []  # the messages and results whose images are sent
        self.has_bound_reasoning = False  # that a new preamble would leave out
        for fact in past.facts:
            self.apply(fact)

    def apply(self, fact: Fact) -> None:
        match fact:
            case CallResult():
                self._results[fact.id] = fact
            case Reply():
                self.seal()
                self._add_reply(fact)
            case Draft() | TurnEnd():
                self.seal()
            case UserMessage():
                self._content += self._kept(fact.id, map(content_of, fact.parts))
            case Reminder():
                self._content.append(f"<system-reminder>\n{fact.text}\n</system-reminder>")
            case Preamble():
                self._preambles_ahead -= 1

    def seal(self) -> None:
        """End the input, as a request does. Replay seals at the same points, to the byte."""
        if self._calls or self._content:
            self._deliver(Input([self._answer(call) for call in self._calls], self._content))
        self._calls, self._results, self._content = [], {}, []

    def _add_reply(self, reply: Reply) -> None:
        if reply.stop in ("cut", "refusal") or not (reply.text.strip() or reply.calls):
            return
        if reply.model != self._model:
            calls = [
                Call(id=c["id"], wire_id=c["id"], name=c["name"], arguments=c["arguments"])
                for c in reply.calls
            ]
            reply = reply._replace(calls=calls, native=None, thought="")
        self._calls = reply.calls
        same_prefix = self._preambles_ahead == 0
        self.has_bound_reasoning |= same_prefix and bool(reply.native)
        self._deliver(Output(reply, same_prefix))

    def _answer(self, call: Call) -> Answer:
        result = self._results.get(call["id"])
        if result is None:
            return Answer(call, True, [EFFECTS_UNKNOWN])
        content = self._kept(result.id, [result.output, *result.images])
        return Answer(call, result.status != "ok", content or ["(no output)"])

    def _kept(self, item_id: str, content: Iterable[Content]) -> list[Content]:
        if item_id in self._retracted:
            return [self._retracted[item_id]]
        kept = [piece for piece in content if not isinstance(piece, str) or piece.strip()]
        if all(isinstance(piece, str) for piece in kept):
            return kept
        if note := self._retracted.get(images_of(item_id)):
            return [piece if isinstance(piece, str) else note for piece in kept]
        self.with_images.append(item_id)
        return kept


def images_of(item_id: str) -> str:
    """The id that retracts one item's images. The same image can still be sent again."""
    return f"{item_id}/images"


def fold_text(fold: Fold) -> str:
    quotes = (f'<request ref="{each["id"]}">\n{each["text"]}\n</request>' for each in fold.quotes)
    digests = (f"<summary>\n{each['text']}\n</summary>" for each in fold.digests)
    steps = "".join(f"\n- {step['status']}: {step['content']}" for step in fold.plan)
    notes = [f"Your plan:{steps}"] * bool(steps)
    if fold.skills:
        notes.append(f"Load these skills again if you still follow them: {', '.join(fold.skills)}.")
    return "\n".join([_ABOUT_A_FOLD, *quotes, *digests, *notes])


def content_of(part: Part) -> Content:
    if part["type"] == "image":
        return part
    if part["type"] == "text":
        return part["text"]
    uri = part["uri"]
    where = unquote(uri.removeprefix("file://")) if uri.startswith("file://") else uri
    if "text" in part:
        return f'<attachment source="{where}">\n{part["text"]}\n</attachment>'
    return f"@{where}"
