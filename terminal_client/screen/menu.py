"""The menu over the input: commands after `/`, files after `@`."""

import asyncio
import math
import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from terminal_client.screen.drawing.lines import DIM, Line, indented, paragraphs
from terminal_client.screen.fuzzy import Index, rank
from terminal_client.screen.panels.lists import Item, Rows

if TYPE_CHECKING:
    from terminal_client.screen.screen import Screen

_HEIGHT, _MOST = 8, 100
_SLICE_SECONDS = 0.008
_FRESH_SECONDS = 30
_USAGE_LINES = 3
# These come first among equal matches, and so fill the menu of a bare slash.
_EVERYDAY = ("help", "model", "plan", "diff", "undo", "compact", "resume", "clear")


class Menu:
    def __init__(self, screen: "Screen") -> None:
        self._screen, self._buffer = screen, screen.composer.buffer
        self.rows = Rows([])
        self._typed = ""
        self._files: Index | None = None
        self._fetched_at = -math.inf
        self._search: Iterator[list[str]] | None = None
        self._buffer.on_text_changed += lambda _: self.refresh()
        self._buffer.on_cursor_position_changed += lambda _: self._follow_cursor()

    @property
    def open(self) -> bool:
        return bool(self.rows.items)

    def refresh(self) -> None:
        self._typed, self._search = self._word(), None
        if self._typed.startswith("/") and self._typed == self._buffer.text:
            self.rows = Rows(self._commands(self._typed[1:].lower()))
        elif self._typed.startswith("@") and self._files:
            self._search = search = self._files.search(self._typed[1:], _MOST)
            self._go_on(search)
        else:
            self.close()
        stale = time.monotonic() - self._fetched_at > _FRESH_SECONDS
        if self._typed.startswith("@") and stale and self._screen.link:
            self._fetched_at = time.monotonic()
            self._screen.spawn(self._fetch_files())

    def close(self) -> None:
        self.rows, self._search = Rows([]), None

    def expire_files(self) -> None:
        self._fetched_at = -math.inf

    def draw(self, width: int, height: int) -> list[Line]:
        return self.rows.draw(width, min(height, _HEIGHT))

    def usage(self, width: int) -> list[Line]:
        """What may follow a command's name, until its first argument is complete."""
        typed = re.fullmatch(r"/(\S+) \S*", self._buffer.text[:300])
        known = typed and self._screen.all_commands().get(typed[1])
        if not typed or not known or not known.hint:
            return []
        text = f"/{typed[1]} {known.hint[:500].replace('|', ' | ')}"
        lines = paragraphs(text, max(1, width - 4), DIM)[:_USAGE_LINES]
        return indented(lines, (("", "   "),))

    def accept(self) -> bool:
        """Put the choice into the input. True if it is a command that can run as it is."""
        chosen = self.rows.items[self.rows.cursor]
        name, is_command = chosen.value, self._typed.startswith("/")
        self._buffer.delete_before_cursor(len(self._typed))
        self._buffer.insert_text(
            f"/{name} " if is_command else f'@"{name}" ' if " " in name else f"@{name} "
        )
        return is_command and not self._screen.all_commands()[name].hint.startswith("<")

    def _word(self) -> str:
        before = self._buffer.document.text_before_cursor
        word = re.search(r"\A/[\w:.-]*\Z|(?<!\S)@\S*\Z", before[-300:])
        return word[0] if word else ""

    def _follow_cursor(self) -> None:
        """Or a choice would replace other text than the word that it was offered for."""
        if self._word() != self._typed:
            self.close()

    def _commands(self, query: str) -> list[Item]:
        commands = self._screen.all_commands()
        usual = {name: n for n, name in enumerate(dict.fromkeys([*_EVERYDAY, *commands]))}
        ranked = sorted(
            (found, usual[name], name)
            for name, each in commands.items()
            if (query or each.group) and (found := rank(query, name)) is not None
        )
        return [Item([f"/{name}", commands[name].description], name) for *_, name in ranked]

    def _go_on(self, search: Iterator[list[str]]) -> None:
        """A slice of the search, then back to the keyboard."""
        if search is not self._search:
            return
        deadline, best = time.monotonic() + _SLICE_SECONDS, None
        for best in search:  # noqa: B007
            if time.monotonic() > deadline:
                asyncio.get_running_loop().call_later(0.001, self._go_on, search)
                break
        if best is not None and best != [item.value for item in self.rows.items]:
            self.rows = Rows([Item([name], name) for name in best])
            self._screen.redraw()

    async def _fetch_files(self) -> None:
        paths = (await self._screen.server.call("_a3s/files"))["paths"]
        self._files = await asyncio.to_thread(Index, paths)
        if self.rows.cursor == 0:  # else the user is choosing
            self.refresh()
