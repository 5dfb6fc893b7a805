"""Markdown printed as it streams, a finished line at a time."""

import re

from markdown_it import MarkdownIt
from rich.console import Console
from rich.live import Live
from rich.markdown import Markdown
from rich.padding import Padding
from rich.syntax import Syntax
from rich.text import Text

from terminal_client.inert import inert

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^`\s]*)[^`]*")
_THEME = "ansi_dark"  # the terminal's own colours, so it suits light ones too
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


class MarkdownStream:
    """With `redraw`, the unfinished line shows too, and is replaced once it is finished."""

    def __init__(self, console: Console, redraw: bool, style: str = "none") -> None:
        self._console, self._redraw, self._style = console, redraw, style
        self._unfinished = ""
        self._table: list[str] = []
        self._fence = self._language = ""
        self._preview: Live | None = None

    def add(self, text: str) -> None:
        *lines, self._unfinished = (self._unfinished + inert(text)).split("\n")
        if lines:
            self._hide_preview()
        for line in lines:
            self._print(line)
        if self._redraw and self._unfinished:
            if self._preview is None:
                self._preview = Live(console=self._console, auto_refresh=False, transient=True)
                self._preview.start()
            fits = self._console.width * (self._console.height // 3)
            self._preview.update(Text(self._unfinished[-fits:], self._style), refresh=True)

    def close(self) -> None:
        self._hide_preview()
        if self._unfinished:
            self._print(self._unfinished)
        self._print_table()

    def _hide_preview(self) -> None:
        if self._preview:
            self._preview.stop()
            self._preview = None

    def _print(self, line: str) -> None:
        fence = _FENCE.fullmatch(line)
        if self._fence:
            if fence and fence[1].startswith(self._fence) and not fence[2]:
                self._fence = ""
            else:
                code = Syntax("", self._language or "text", theme=_THEME).highlight(line)
                code.rstrip()
                self._console.print(code, soft_wrap=True)
        elif line.lstrip().startswith("|"):
            self._table.append(line)
        else:
            self._print_table()
            if fence:
                self._fence, self._language = fence[1], fence[2]
            else:
                self._print_markdown(line.lstrip(), min(len(line) - len(line.lstrip()), 16))

    def _print_table(self) -> None:
        if self._table:
            self._print_markdown("\n".join(self._table), 0)
            self._table = []

    def _print_markdown(self, source: str, indent: int) -> None:
        markdown = Markdown(source, _THEME, style=self._style, hyperlinks=False)
        # Rich drops HTML, and `List<T>` in an answer is not HTML.
        markdown.parsed = _PARSER.parse(source)
        lines = self._console.render_lines(Padding(markdown, (0, 0, 0, indent)), pad=False)
        texts = [Text.assemble(*((s.text, s.style or "") for s in line)) for line in lines]
        for text in [text for text in texts if text.plain.strip()] or [Text(source)]:
            text.rstrip()
            self._console.print(text, soft_wrap=True)
