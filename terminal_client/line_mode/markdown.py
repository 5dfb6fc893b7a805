"""Markdown printed as it streams, a finished line at a time."""

from rich.console import Console
from rich.text import Text

from terminal_client.markdown.painter import paint
from terminal_client.markdown.units import Splitter, Unit


class MarkdownStream:
    def __init__(self, console: Console, style: str = "none") -> None:
        self._console, self._style = console, style
        self._splitter = Splitter()

    def add(self, text: str) -> None:
        self._print(self._splitter.add(text))

    def close(self) -> None:
        self._print(self._splitter.close())

    def _print(self, units: list[Unit]) -> None:
        console = self._console
        for unit in units:
            shown = paint(unit, console.width, bool(console.color_system) and not console.no_color)
            console.print(shown, style=self._style, soft_wrap=isinstance(shown, Text))
