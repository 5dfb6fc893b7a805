"""Something to read, which may be far longer than the screen."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from terminal_client.markdown.units import Splitter
from terminal_client.screen.drawing.diffs import diff_lines, line_rows, tally
from terminal_client.screen.drawing.lines import DIM, Line, indented, paragraphs, safe
from terminal_client.screen.drawing.prose import unit_rows
from terminal_client.screen.entries import LONGEST_UNIT, Json
from terminal_client.screen.panels.panel import Panel

Piece = Callable[[int], list[Line]]  # its rows at a width


def text_pieces(text: str, style: str = "") -> list[Piece]:
    parts = (
        line[at : at + LONGEST_UNIT]
        for line in text.split("\n")
        for at in range(0, len(line) or 1, LONGEST_UNIT)
    )
    return [partial(paragraphs, part, style=style) for part in parts]


def markdown_pieces(text: str) -> list[Piece]:
    splitter = Splitter(LONGEST_UNIT)
    return [partial(unit_rows, unit) for unit in splitter.add(text) + splitter.close()]


def diff_pieces(diff: Json | Any) -> list[Piece]:
    lines = diff_lines(diff.get("oldText") or "", diff["newText"])
    head: Line = (("bold", safe(diff["path"]) + "  "), *tally(lines))
    return [lambda width: [head], *(partial(line_rows, line, diff["path"]) for line in lines)]


class Page:
    """Pieces become rows only as far as they have been scrolled to."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        self._rows: list[Line] = []
        self._width = self._drawn = self._top = 0
        self._height = 1

    def scroll(self, key: str) -> bool:
        page = max(1, self._height - 2)
        steps = {
            "up": -1,
            "down": 1,
            "pageup": -page,
            "pagedown": page,
            "home": -(1 << 30),
            "end": 2000,
        }
        self._top = max(0, self._top + steps.get(key, 0))
        return key in steps

    def draw(self, width: int, height: int) -> list[Line]:
        if width != self._width:
            self._width, self._rows, self._drawn = width, [], 0
        self._height = height = max(2, height)
        while len(self._rows) <= self._top + height and self._drawn < len(self._pieces):
            self._rows += indented(self._pieces[self._drawn](width - 2), (("", " "),))
            self._drawn += 1
        self._top = max(0, min(self._top, len(self._rows) - height))
        shown = self._rows[self._top : self._top + height]
        if below := len(self._rows) - self._top - len(shown) + len(self._pieces) - self._drawn:
            shown[-1] = ((DIM, f" ↓ {below + 1:,} more lines (PgDn)"),)
        return shown


class PagePanel(Panel):
    hint = "↑↓ PgUp PgDn scroll · Esc closes"

    def __init__(self, title: str, pieces: Sequence[Piece]) -> None:
        self.title, self._page = title, Page(pieces)

    def draw(self, width: int, height: int) -> list[Line]:
        return self._page.draw(width, height)

    def press(self, key: str) -> None:
        if not self._page.scroll(key) and key in ("escape", "enter", "q"):
            self.close()

    def wheel(self, step: int) -> None:
        for _ in range(3):
            super().wheel(step)
