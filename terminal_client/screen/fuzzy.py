"""Find names by a few of their letters, among very many, without holding up a key."""

import heapq
import re
from collections.abc import Iterator, Sequence

_CHUNK = 4000
_ENOUGH = 400


class Index:
    """Names are searched as a few long strings, which leaves the work to the regex engine."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = sorted(names, key=len)  # so that stopping early keeps the likeliest
        chunks = (self.names[at : at + _CHUNK] for at in range(0, len(self.names), _CHUNK))
        self._chunks = ["\n".join(n.replace("\n", " ") for n in chunk).lower() for chunk in chunks]

    def search(self, query: str, limit: int) -> Iterator[list[str]]:
        """The best so far, after each piece of work. The last is the answer."""
        query = query.lower()
        found: dict[int, tuple[int, int]] = {}
        best = self.names[:limit] if not query else []
        yield best
        for pattern in (re.compile(re.escape(query)), _scattered(query)) if query else ():
            for number, chunk in enumerate(self._chunks):
                if len(found) >= _ENOUGH * 5:
                    return
                for line in _matching_lines(pattern, chunk):
                    index = number * _CHUNK + line
                    found.setdefault(index, (rank(query, self.names[index]) or 0, index))
                yield [self.names[index] for _, index in heapq.nsmallest(limit, found.values())]


def rank(query: str, name: str) -> int | None:
    """Lower is better; None if the letters are not all there, in order."""
    name = name.lower()
    base = name.rpartition("/")[2]
    tests = (base == query, base.startswith(query), query in base, query in name)
    if any(tests):
        return tests.index(True)
    letters = _scattered(query)
    return 4 if letters.search(base) else 5 if letters.search(name) else None


def _scattered(query: str) -> re.Pattern[str]:
    first, *rest = map(re.escape, query)
    return re.compile(first + "".join(f"[^{letter}\\n]*+{letter}" for letter in rest))


def _matching_lines(pattern: re.Pattern[str], chunk: str) -> Iterator[int]:
    at = line = 0
    for _ in range(_ENOUGH):
        if not (found := pattern.search(chunk, at)):
            return
        line += chunk.count("\n", at, found.start())
        yield line
        if (at := chunk.find("\n", found.end())) < 0:
            return
