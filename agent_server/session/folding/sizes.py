"""How much room things take in a request, in bytes, and how to make them fit."""

from collections.abc import Mapping, Sequence

from a3s_acp.codec import dumps
from agent_server.facts.context import content_of
from agent_server.facts.types import CallResult, Fact, Reminder, Reply, UserMessage
from agent_server.models.dialect import IMAGE_TOKENS

BYTES_PER_TOKEN = 4
_WRAPPING = 80  # of a message or a call


def size_of_text(text: str) -> int:
    return len(dumps(text)) - 2


def size_of(fact: Fact, retracted: Mapping[str, str]) -> int:
    """Without signed reasoning, which a fold leaves out."""
    match fact:
        case UserMessage() | CallResult() if fact.id in retracted:
            pieces: Sequence[object] = [retracted[fact.id]]
        case UserMessage():
            pieces = [*map(content_of, fact.parts)]
        case CallResult():
            pieces = [fact.output, *fact.images]
        case Reply() if fact.stop not in ("cut", "refusal"):
            plain = isinstance(fact.native, dict) and "thought_field" in fact.native
            pieces = [fact.text + fact.thought * plain, *(c["arguments"] for c in fact.calls)]
        case Reminder():
            pieces = [fact.text]
        case _:
            return 0
    image = IMAGE_TOKENS * BYTES_PER_TOKEN
    return sum(_WRAPPING + (size_of_text(p) if isinstance(p, str) else image) for p in pieces)


def signed_size(fact: Fact) -> int:
    return len(dumps(fact.native)) if isinstance(fact, Reply) and fact.native else 0


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The largest cap under which they all fit. Small ones leave their share to the others."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - done)):
            return share
        room -= size
    return max(sizes, default=0)


def clipped(text: str, room: int, gap: str = "\n[...]\n") -> str:
    """Its start and its end. In `gap`, {at} is where the cut begins and {count} its length."""
    if (size := size_of_text(text)) <= room:
        return text
    room = max(0, room - len(gap) - 20)
    kept = len(text) * room // size
    while size_of_text(text[: kept - kept // 3] + text[len(text) - kept // 3 :]) > room:
        kept = kept * 9 // 10  # its ends are denser than its middle
    start, end = kept - kept // 3, len(text) - kept // 3
    return text[:start] + gap.format(at=start, count=end - start) + text[end:]
