"""Rows to choose from: with tabs, as a table, or as a slider."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from terminal_client.screen.drawing.lines import (
    ACCENT,
    BLANK,
    BORDER,
    DIM,
    GREEN,
    SURFACE,
    Line,
    clip,
    fit,
    length,
    safe,
    width_of,
)
from terminal_client.screen.fuzzy import rank
from terminal_client.screen.panels.panel import Panel

MOVES = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10}
_GAP = 2
_MEASURED = 200  # others widen the columns once they come into view
_NO_MATCH = 9


class Item(NamedTuple):
    cells: Sequence[str]
    value: str = ""
    group: str = ""
    current: bool = False


class Rows:
    """A cursor over items, and the window of them that is drawn."""

    def __init__(self, items: Sequence[Item], columns: Sequence[str] = ()) -> None:
        self.items, self.columns = items, columns
        self.cursor = next((n for n, item in enumerate(items) if item.current), 0)
        self._first = self._end = 0  # of what was drawn last
        self._widths: list[int] = []
        self._widen([columns, *(item.cells for item in items[:_MEASURED])])

    @property
    def chosen(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    @property
    def position(self) -> str:
        """Empty unless some are out of view."""
        hidden = self._end - self._first < len(self.items)
        return f"{self.cursor + 1:,} of {len(self.items):,}" * hidden

    def replace(self, items: Sequence[Item]) -> None:
        """The cursor and the window stay where they are."""
        self.items = items
        self.move(0)

    def move(self, step: int) -> None:
        self.cursor = max(0, min(self.cursor + step, len(self.items) - 1))

    def point_at(self, row: int) -> bool:
        index = self._first + row - bool(self.columns)
        hit = self._first <= index < min(self._end, len(self.items))
        self.cursor = index if hit else self.cursor
        return hit

    def draw(self, width: int, height: int) -> list[Line]:
        height = max(1, height - bool(self.columns))
        highest = min(self._first, self.cursor, len(self.items) - height)
        self._first = max(0, highest, self.cursor - height + 1)
        shown = self.items[self._first : self._first + height]
        self._end = self._first + len(shown)
        self._widen([item.cells for item in shown])
        widths, heading = self._fitted(width - 6), f"{DIM} bold"
        lines: list[Line] = []
        if self.columns:
            lines.append((("", "   "), *_cells(self.columns, widths, heading, heading)))
        for number, item in enumerate(shown, self._first):
            chosen = number == self.cursor
            cells = _cells(
                item.cells, widths, f"{ACCENT} bold" if chosen else "", "" if self.columns else DIM
            )
            line = ((ACCENT, " \u276f " if chosen else "   "), *cells, (GREEN, "✓" * item.current))
            lines.append(fit(line, width, SURFACE) if chosen else line)
        return lines

    def _widen(self, rows: list[Sequence[str]]) -> None:
        for cells in rows:
            sizes = (width_of(safe(cell[:200])) for cell in cells)
            self._widths = [*map(max, zip_longest(self._widths, sizes, fillvalue=0))]

    def _fitted(self, room: int) -> list[int]:
        """The widest columns give way first."""
        widths = list(self._widths)
        while widths and sum(widths) + _GAP * (len(widths) - 1) > room and max(widths) > 4:
            widths[widths.index(max(widths))] -= 1
        return widths


def _cells(cells: Sequence[str], widths: list[int], first: str, rest: str) -> Line:
    line: Line = BLANK
    for number, (cell, width) in enumerate(zip(cells, widths, strict=False)):
        line += fit(clip(((rest if number else first, safe(cell[:400])),), width), width + _GAP)
    return line


class ListPanel(Panel):
    label = "filter"

    def __init__(
        self,
        title: str,
        items: Sequence[Item],
        choose: Callable[[str], None],
        columns: Sequence[str] = (),
        on_move: Callable[[str | None], None] = lambda value: None,
    ) -> None:
        """`on_move` gets the value under the cursor, and None on closing."""
        self.title, self._choose, self._columns, self._on_move = title, choose, columns, on_move
        self._query, self._items = "", items
        groups = list(dict.fromkeys(item.group for item in items))
        self._tabs = groups if len(groups) > 1 else []
        self._tab = next((groups.index(item.group) for item in items if item.current), 0)
        self._rows = Rows(self._matching(), columns)
        keys = ["↑↓ move", "Tab switches" * bool(self._tabs)]
        self._keys = [*keys, "Enter chooses" * any(item.value for item in items), "Esc closes"]

    def replace(self, items: Sequence[Item]) -> None:
        self._items = items
        self._rows.replace(self._matching())

    def draw(self, width: int, height: int) -> list[Line]:
        head = [sum(self._tab_labels(), BLANK), BLANK] if self._tabs else []
        empty: list[Line] = [((DIM, "   Nothing here."),)] * (not self._rows.items)
        rows = self._rows.draw(width, height - len(head))
        self.hint = " · ".join(filter(None, [*self._keys, self._rows.position]))
        return head + rows + empty

    def press(self, key: str) -> None:
        if key in MOVES:
            self._rows.move(MOVES[key])
            self._on_move(self._value())
        elif key in ("tab", "s-tab") and self._tabs:
            self._tab = (self._tab + (1 if key == "tab" else -1)) % len(self._tabs)
            self._filter()
        elif key == "enter" and (value := self._value()):
            self.close()
            self._choose(value)
        else:
            super().press(key)

    def typed(self, text: str) -> None:
        self._query = text.lower().strip()
        self._filter()
        self._on_move(self._value())

    def click(self, column: int, row: int) -> None:
        if self._tabs and row == 0:
            for number, label in enumerate(self._tab_labels()):
                if 0 <= column < length(label):
                    self._tab = number
                column -= length(label)
            self._filter()
        elif self._rows.point_at(row - 2 * bool(self._tabs)):
            self.press("enter")

    def closed(self) -> None:
        self._on_move(None)

    def _value(self) -> str | None:
        return self._rows.chosen.value if self._rows.chosen else None

    def _tab_labels(self) -> list[Line]:
        styles = (
            f"{ACCENT} bold underline" if n == self._tab else DIM for n in range(len(self._tabs))
        )
        return [
            (("", "   "), (style, safe(tab))) for style, tab in zip(styles, self._tabs, strict=True)
        ]

    def _filter(self) -> None:
        self._rows = Rows(self._matching(), self._columns)

    def _matching(self) -> list[Item]:
        """A query looks under every tab."""
        if not self._query:
            return [i for i in self._items if not self._tabs or i.group == self._tabs[self._tab]]
        ranked = sorted((self._rank(item), n) for n, item in enumerate(self._items))
        return [self._items[n]._replace(current=False) for found, n in ranked if found < _NO_MATCH]

    def _rank(self, item: Item) -> int:
        by_name = rank(self._query, item.cells[0][:500])
        anywhere = self._query in " ".join(item.cells).lower()
        return min(_NO_MATCH if by_name is None else by_name, 3 if anywhere else _NO_MATCH)


class SliderPanel(Panel):
    hint = "←→ adjust · Enter chooses · Esc closes"

    def __init__(self, title: str, items: Sequence[Item], choose: Callable[[str], None]) -> None:
        self.title, self._rows, self._choose = title, Rows(items), choose
        self._step = 12

    def draw(self, width: int, height: int) -> list[Line]:
        items, cursor = self._rows.items, self._rows.cursor
        self._step = step = max(2, min(14, (width - 4) // len(items)))
        track: Line = (("", "   "),)
        labels = track
        for number, item in enumerate(items):
            bar = (
                ACCENT if number < cursor else BORDER,
                "━" * (step - 1) * (number < len(items) - 1),
            )
            track += (
                (ACCENT if number <= cursor else BORDER, "●" if number == cursor else "○"),
                bar,
            )
            labels += fit(
                ((f"{ACCENT} bold" if number == cursor else DIM, safe(item.cells[0])),), step
            )
        return [BLANK, track, labels, BLANK, (("", "   " + safe(items[cursor].cells[-1])),)]

    def press(self, key: str) -> None:
        self._rows.move({"left": -1, "up": -1, "right": 1, "down": 1}.get(key, 0))
        if key in ("enter", "escape"):
            self.close()
        if key == "enter":
            self._choose(self._rows.items[self._rows.cursor].value)

    def click(self, column: int, row: int) -> None:
        """One click moves it there, and a second chooses."""
        step = max(0, column - 2) // self._step - self._rows.cursor
        self._rows.move(step)
        self.press("enter" if step == 0 else "")
