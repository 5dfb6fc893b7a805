"""Choose which of the user's words outlast a fold, word for word."""

import re

from agent_server.facts.context import content_of
from agent_server.facts.folds import InView
from agent_server.facts.types import Part, Quote, UserMessage
from agent_server.session.folding.sizes import clipped, size_of_text

_GAP = "\n[...]\n"
_WRAPPING, _WORTH_SHORTENING = 50, 400
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")  # noqa: RUF001
_RULE = re.compile(
    r"\b(never|always|must|only|avoid|without|unless|instead|remember|important|forbid\w*|prefer\w*"
    r"|not?|(do|does|ca|should|must|wo)n['’]?t|cannot|stop|keep|make sure|ensure|from now on"  # noqa: RUF001
    r"|nie|nicht|immer|nur|jamais|toujours|nunca|siempre|sempre|не|никогда|всегда|только)\b"
    r"|不[要能得许准可]|别|禁止|必须|务必|只[能用]|始终|一定|记住|ないで|必ず|마세요|반드시",
    re.IGNORECASE,
)


def said_in(past: InView) -> list[Quote]:
    retracted = past.retracted
    messages = (f for f in past.facts if isinstance(f, UserMessage) and f.id not in retracted)
    new = [Quote(id=each.id, text="\n\n".join(map(_words, each.parts))) for each in messages]
    return [*past.fold.quotes, *new] if past.fold else new


def chosen(quotes: list[Quote], room: int) -> list[Quote]:
    """The newest request and the first, then the rules in the others, then the newest whole."""
    latest = {each["text"]: each for each in quotes}  # a repeat overrules what came between
    newest_first = [each for each in quotes[::-1] if latest[each["text"]] is each]
    kept: dict[str, str] = {}

    def take(quote: Quote, text: str) -> None:
        nonlocal room
        before = kept.get(quote["id"])
        cost = size_of_text(text) - (-_WRAPPING if before is None else size_of_text(before))
        if text and cost <= room:
            kept[quote["id"]], room = text, room - cost

    ends = [
        each for each in newest_first if each is quotes[-1] or each["text"] == quotes[0]["text"]
    ]
    for quote in ends:
        take(quote, _shortened(quote["text"], room // 2 - _WRAPPING))
    for quote in newest_first:
        if quote["id"] not in kept:
            take(quote, _GAP.join(_rules_in(quote["text"])))
    for quote in ends:
        take(quote, quote["text"])
    for quote in newest_first:
        take(quote, quote["text"])
        # After a mere "go on", the task in hand is not the newest message, and may be long.
        if (had := kept.get(quote["id"], "")) != quote["text"] and room > _WORTH_SHORTENING:
            take(quote, _shortened(quote["text"], size_of_text(had) + room // 2))
    return [Quote(id=each["id"], text=kept[each["id"]]) for each in quotes if each["id"] in kept]


def _words(part: Part) -> str:
    """What was attached is only named."""
    if part["type"] == "file":
        part = {"type": "file", "uri": part["uri"], "name": part["name"]}
    return text if isinstance(text := content_of(part), str) else "[image]"


def _rules_in(text: str) -> list[str]:
    sentences = (each.strip() for each in _SENTENCE_END.split(text) if len(each) < 500)
    return [*dict.fromkeys(filter(_RULE.search, sentences))]


def _shortened(text: str, room: int) -> str:
    """Its start and its end, and the rules in between."""
    if size_of_text(text) <= room:
        return text
    ends = clipped(text, room // 2, _GAP)
    rules = _GAP.join(rule for rule in _rules_in(text) if rule not in ends)
    start, _, end = clipped(text, max(room // 2, room - size_of_text(rules) - 20)).partition(_GAP)
    return _GAP.join(filter(None, (start, rules and clipped(rules, room // 2 - 20), end)))
