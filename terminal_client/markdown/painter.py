"""One unit of Markdown as styled text."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from markdown_it import MarkdownIt
from rich.table import Table
from rich.text import Text

from terminal_client.inert import inert
from terminal_client.markdown.layout import grid, wrapped
from terminal_client.markdown.spans import COMMENT_END
from terminal_client.markdown.units import Unit

if TYPE_CHECKING:
    from rich.syntax import Syntax

_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LINE = re.compile(
    r"(?P<quote>(?:> ?)*)(?P<indent> *)(?P<item>(?:[-*+]|\d{1,9}[.)]) +)?(?P<heading>#{1,6} +)?"
)
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_THEME = "ansi_dark"  # the terminal's own colours, so it suits light ones too
_LONGEST_STYLED = 10_000
# No HTML, since `List<T>` in an answer is text.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")


def paint(unit: Unit, width: int, colour: bool) -> Text | Table:
    """Without `colour`, inline code keeps its backticks."""
    text, tick = inert(unit.text), "" if colour else "`"
    if unit.kind == "table":
        head, rules, *rows = map(_cells, text.split("\n"))
        right = [index for index, rule in enumerate(rules) if re.fullmatch("-+:", rule)]
        return grid([[_inline(cell, tick) for cell in row] for row in (head, *rows)], right)
    if unit.kind == "code":
        return highlighted(text, unit.language, unit.awaited)
    if unit.kind == "prose" and len(text) <= _LONGEST_STYLED:
        return _prose(text, width, tick)
    return Text(text, "dim" if unit.kind == "fence" else "")


def highlighted(line: str, language: str, awaited: str) -> Text:
    if not language or len(line) > _LONGEST_STYLED:
        return Text(line)
    inside, mark, rest = line.partition(awaited) if awaited else ("", "", line)
    style = "dim" if awaited == COMMENT_END else "yellow"
    code = Text.assemble((inside + mark, style), _highlighter(language).highlight(rest))
    code.rstrip()
    return code


@lru_cache(maxsize=32)
def _highlighter(language: str) -> "Syntax":
    from rich.syntax import Syntax

    return Syntax("", Syntax("", language).lexer or "text", theme=_THEME)


def _prose(line: str, width: int, tick: str) -> Text:
    """Wrapped so that a list item's or a quote's later lines start under its first."""
    if _RULE.fullmatch(line):
        return Text("\u2500" * min(width, 40), "dim")
    start = _LINE.match(line)
    assert start
    margin = "\u2502 " * start["quote"].count(">") + start["indent"]
    item = re.sub(r"[-*+]", "\u2022", start["item"] or "")
    body = _inline(line[start.end() :], tick)
    if start["heading"]:
        body.stylize("bold magenta" if start["heading"].count("#") < 3 else "bold")
    rows = wrapped(body, width - len(margin + item))
    return Text.assemble(margin + item, Text("\n" + margin + " " * len(item)).join(rows))


def _inline(source: str, tick: str) -> Text:
    text, styles, address = Text(), ["none"], ""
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


def _cells(line: str) -> list[str]:
    inner = line.strip()[1:].removesuffix("|")
    return [cell.strip().replace("\\|", "|") for cell in _CELL_BORDER.split(inner)]
