"""Markdown printed as it streams, a finished line at a time."""

import re

from markdown_it import MarkdownIt
from rich.console import Console
from rich.text import Text

from terminal_client.inert import inert
from terminal_client.line_mode.layout import grid, wrapped

_FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)\s*+([^`\s]*+)[^`]*")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_TABLE_RULE = re.compile(r"[\s|:]*-[\s|:-]*")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LINE = re.compile(
    r"(?P<quote>(?:> ?)*)(?P<indent> *)(?P<item>(?:[-*+]|\d{1,9}[.)]) +)?(?P<heading>#{1,6} +)?"
)
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_THEME = "ansi_dark"  # the terminal's own colours, so it suits light ones too
_LONGEST_STYLED = 10_000
# No HTML, since `List<T>` in an answer is text.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")


class MarkdownStream:
    def __init__(self, console: Console, style: str = "none") -> None:
        self._console, self._style = console, style
        self._unfinished = ""
        self._table: list[str] = []
        self._fence = self._language = ""
        self._in_list = False

    def add(self, text: str) -> None:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            self._print(inert(line.removesuffix("\r")))

    def close(self) -> None:
        if self._unfinished:
            self.add("\n")
        self._print_table()

    def unfinished(self) -> Text:
        """As much of the line that is still arriving as can be redrawn."""
        fits = self._console.width * (self._console.height // 3)
        line = inert(self._unfinished[-fits:])
        return Text(line) if self._fence else self._prose(line)

    def _print(self, line: str) -> None:
        fence = _FENCE.fullmatch(line)
        if not self._fence and line.lstrip().startswith("|"):
            self._table.append(line)
            return
        self._print_table()
        if fence and not self._fence:
            self._fence, self._language = fence[1], fence[2]
            shown = Text(line, "dim")
        elif fence and fence[1].startswith(self._fence) and not fence[2]:
            self._fence, shown = "", Text(line, "dim")
        elif self._fence:
            shown = self._code(line)
        else:
            shown = self._prose(line)
        self._console.print(shown, soft_wrap=True)

    def _code(self, line: str) -> Text:
        if not self._language or len(line) > _LONGEST_STYLED:
            return Text(line)
        from rich.syntax import Syntax

        code = Syntax("", self._language, theme=_THEME).highlight(line)
        code.rstrip()
        return code

    def _prose(self, line: str) -> Text:
        """Wrapped so that a list item's or a quote's later lines start under its first."""
        width = self._console.width
        if _RULE.fullmatch(line):
            return Text("\u2500" * min(width, 40), "dim")
        line = line.expandtabs(4)
        start = _LINE.match(line)
        assert start
        if line.strip() and (start["item"] or not start["indent"]):
            self._in_list = bool(start["item"])
        if len(line) > _LONGEST_STYLED or (line.startswith("    ") and not self._in_list):
            return Text(line, self._style)
        margin = "\u2502 " * start["quote"].count(">") + start["indent"]
        item = re.sub(r"[-*+]", "\u2022", start["item"] or "")
        body = self._inline(line[start.end() :])
        if start["heading"]:
            body.stylize("bold underline" if start["heading"].count("#") < 3 else "bold")
        rows = wrapped(body, width - len(margin + item))
        later = Text("\n" + margin + " " * len(item))
        return Text.assemble(margin + item, later.join(rows), style=self._style)

    def _inline(self, source: str) -> Text:
        text, styles, address = Text(), ["none"], ""
        tick = "" if self._console.color_system and not self._console.no_color else "`"
        for token in _PARSER.parseInline(source)[0].children or ():
            # Entities such as &#13; are decoded by now.
            content = inert(token.content)
            if token.markup == "__":  # far more often a Python name than bold text
                text.append("__")
            elif token.nesting > 0:
                styles.append(_STYLES[token.type.removesuffix("_open")])
                if token.type == "link_open" and token.markup != "autolink":
                    address = f" ({token.attrs['href']})"
            elif token.nesting < 0:
                styles.pop()
                if token.type == "link_close":
                    text.append(address, "dim")
                    address = ""
            elif token.type == "code_inline":
                text.append(tick + content + tick, "cyan")
            elif token.type == "image":
                text.append(f"{content} ({token.attrs['src']})")
            else:
                text.append(content, " ".join(styles[1:]))
        return text

    def _print_table(self) -> None:
        lines, self._table = self._table, []
        if len(lines) < 2 or not _TABLE_RULE.fullmatch(lines[1]):
            for line in lines:
                self._console.print(self._prose(line), soft_wrap=True)
            return
        head, rules, *rows = map(_cells, lines)
        right = [index for index, rule in enumerate(rules) if re.fullmatch("-+:", rule)]
        self._console.print(grid([[*map(self._inline, row)] for row in (head, *rows)], right))


def _cells(line: str) -> list[str]:
    inner = line.strip()[1:].removesuffix("|")
    return [cell.strip().replace("\\|", "|") for cell in _CELL_BORDER.split(inner)]
