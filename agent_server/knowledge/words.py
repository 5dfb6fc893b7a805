"""Text as the index sees it: passages, terms and snippets."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

PASSAGE = 1500  # characters
_SNIPPET, _LEAD = 180, 25
_LONGEST = 100  # anything longer is a hash or encoded data
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_JOINT = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_FILLER = """a about an and any are as at be been but by can could d did do does for from had has
have how i if in into is it its ll m me my of on or our re s should so t than that the their them
then there these they this those to us ve was we were what when where which who why will with would
you your 我们 你们 这个 那个 一个 什么 怎么 如何 可以 一下"""
FILLER = frozenset(_FILLER.split())


def passages(text: str) -> Iterator[tuple[int, str]]:
    """Where each starts, and its text. Cuts fall between paragraphs, or else lines or words."""
    start = 0
    while start < len(text):
        end = start + PASSAGE
        if end < len(text):
            gaps = (text.rfind(gap, end - PASSAGE // 2, end) for gap in ("\n\n", "\n", "。", " "))
            end = next((gap + 1 for gap in gaps if gap > 0), end)
        yield start, text[start:end]
        start = end


def words_in(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", _COLOUR.sub("", text)))


def terms(text: str) -> str:
    """For SQLite to stem. Whole identifiers come last, so that their parts stay neighbours."""
    forms = [_forms(word) for word in words_in(text) if len(word) < _LONGEST or not word.isascii()]
    return " ".join([*(parts for parts, _ in forms), *(whole for _, whole in forms if whole)])


def clauses(query: str) -> dict[str, str]:
    """From each word of a query to its FTS5 expression. Only letters and digits get in."""
    found: dict[str, str] = {}
    for chunk in query.split():
        words = words_in(chunk)
        for word in words:
            if _IS_UNSPACED.match(word):
                found |= {pair: f'"{pair}"' for pair in _pairs(word)} or {word: f'"{word}"*'}
            elif len(pieces := _pieces(word)) > 1:
                found[word.lower()] = f'("{"".join(pieces)}" OR "{" ".join(pieces)}")'
            elif pieces:
                found[word.lower()] = f'"{pieces[0]}"'
        if 1 < len(words) < 10 and chunk.isascii() and not FILLER.issuperset(words[1:]):
            # As in a path or an option, whose words count for more when they stand together.
            phrase = " ".join(piece for word in words for piece in _pieces(word))
            found[chunk.lower()] = f'"{phrase}"'
    return {word: clause for word, clause in found.items() if word not in FILLER} or found


def snippet(text: str, query: str) -> str:
    """One line: the stretch that holds the most different words of the query."""
    line = " ".join(_COLOUR.sub("", text).split())
    found = [(m.start(), m[0]) for m in _stems_of(query).finditer(line.lower()) if m[0]]

    def variety(n: int) -> int:
        return len({stem for at, stem in found[n : n + 8] if at < found[n][0] + _SNIPPET // 2})

    best = found[max(range(len(found)), key=variety)][0] if found else 0
    start = 0 if best < _LEAD else line.find(" ", best - _LEAD, best) + 1 or best - _LEAD // 2
    return "…" * (start > 0) + clipped(line[start:], _SNIPPET)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


@lru_cache(4096)
def _forms(word: str) -> tuple[str, str]:
    """A word's parts, and if it is an identifier of several, its whole."""
    if _IS_UNSPACED.match(word):
        return " ".join([*_pairs(word), word[-1]]), ""  # so that each character starts a term
    pieces = _pieces(word)
    return " ".join(pieces), "".join(pieces) * (len(pieces) > 1)


@lru_cache(1)
def _stems_of(query: str) -> re.Pattern[str]:
    wanted = [*clauses(query), *(piece for word in words_in(query) for piece in _pieces(word))]
    stems = {word[: max(4, len(word) - 3)].lower() for word in wanted} - FILLER
    return re.compile("|".join(map(re.escape, sorted(stems, key=len, reverse=True))))


def _pairs(run: str) -> list[str]:
    """Chinese, Japanese and Korean have no gaps to cut at, so any two characters are a term."""
    return [run[n : n + 2] for n in range(len(run) - 1)]


def _pieces(word: str) -> list[str]:
    return [piece for piece in _JOINT.split(word) if piece]
