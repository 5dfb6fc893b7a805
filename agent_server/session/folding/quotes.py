"""Choose which of the user's words outlast a fold, word for word."""

import re

from agent_server.facts.types import Quote
from agent_server.session.folding.sizes import clipped, size_of_text

_GAP = "\n[...]\n"
_WRAPPING = 50
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")  # noqa: RUF001
_RULE = re.compile(
    r"\b(never|always|must|only|avoid|without|unless|instead|remember|important|forbid\w*|prefer\w*"
    r"|not?|(do|does|ca|should|must|wo)n['’]?t|cannot|stop|keep|make sure|ensure|from now on"  # noqa: RUF001
    r"|nie|nicht|immer|nur|jamais|toujours|nunca|siempre|sempre|не|никогда|всегда|только)\b"
    r"|不[要能得许准可]|别|禁止|必须|务必|只[能用]|始终|一定|记住|ないで|必ず|마세요|반드시",
    re.IGNORECASE,
)


def chosen(quotes: list[Quote], room: int) -> list[Quote]:
    """The newest request and the first, then the rules in the others, then the newest whole."""
    newest_first = [*{each["text"]: each for each in quotes[::-1]}.values()]  # repeats count once
    kept: dict[str, str] = {}

    def take(quote: Quote, text: str) -> None:
        nonlocal room
        before = kept.get(quote["id"])
        cost = size_of_text(text) - (-_WRAPPING if before is None else size_of_text(before))
        if text and cost <= room:
            kept[quote["id"]], room = text, room - cost

    ends = [each for each in newest_first if each is newest_first[0] or each is quotes[0]]
    for quote in ends:
        take(quote, _shortened(quote["text"], room // 2 - _WRAPPING))
    for quote in newest_first:
        if quote["id"] not in kept:
            take(quote, _GAP.join(_rules_in(quote["text"])))
    for quote in [*ends, *newest_first]:
        take(quote, quote["text"])
    return [Quote(id=each["id"], text=kept[each["id"]]) for each in quotes if each["id"] in kept]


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
