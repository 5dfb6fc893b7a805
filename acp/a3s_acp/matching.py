"""Match two lists of lines with a bounded effort. Past it, a diff is coarser, but still right."""

from difflib import Match, SequenceMatcher
from itertools import accumulate

_MOST_STEPS = 500_000
_FEW_LINES, _MOST_REPEATS = 1000, 8


class LineMatcher(SequenceMatcher[str]):
    b2j: dict[str, list[int]]  # where each line that can start a match is in `after`

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(None, before, after)
        if len(after) > _FEW_LINES:  # a match still grows over the lines that are left out
            self.b2j = {line: at for line, at in self.b2j.items() if len(at) <= _MOST_REPEATS}
        self._steps_to = [0, *accumulate(1 + len(self.b2j.get(line, ())) for line in before)]
        self._steps_left = _MOST_STEPS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if self._steps_left < 0:
            return Match(alo, blo, 0)
        self._steps_left -= self._steps_to[-1 if ahi is None else ahi] - self._steps_to[alo]
        return super().find_longest_match(alo, ahi, blo, bhi)
