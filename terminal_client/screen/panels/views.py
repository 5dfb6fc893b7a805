"""Each kind of the server's views, drawn once. A new command needs no code here."""

import asyncio
import shlex
from typing import TYPE_CHECKING, Any, assert_never, cast

from a3s_acp.views import Picker, Table, View
from terminal_client.screen import terminal
from terminal_client.screen.panels.lists import Item, ListPanel, SliderPanel
from terminal_client.screen.panels.pages import PagePanel, diff_pieces, markdown_pieces, text_pieces
from terminal_client.screen.panels.panel import Panel
from terminal_client.screen.panels.questions import ConsentPanel, FormPanel

if TYPE_CHECKING:
    from terminal_client.screen.screen import Screen

_INLINE_LINES = 8


def show(screen: "Screen", view: View, words: list[str]) -> None:
    title = "/" + " ".join(" ".join(words).split()[:2])
    if view["type"] == "link":
        if view["edit"]:
            screen.run_command(["ide", view["target"]])
        else:
            terminal.open_link(view["target"])
            screen.model.say(view["target"])
    elif view["type"] == "document" and view["text"].count("\n") < _INLINE_LINES:
        screen.model.say(view["text"], "agent" if view["format"] == "markdown" else "info")
    else:
        screen.open(panel := _panel(screen, view, title))
        if view["type"] == "table" and view.get("refresh") and isinstance(panel, ListPanel):
            screen.spawn(_keep_fresh(screen, panel, words, view["refresh"]))


async def agreed(screen: "Screen", question: Picker) -> bool:
    """Whether the user took a choice that has a command. It is not run."""
    chosen: list[str] = []
    closed = asyncio.Event()
    items = [Item([c["label"], c.get("detail", "")], c["command"]) for c in question["choices"]]
    panel = ConsentPanel(question["title"], items, chosen.append)
    panel.closed = closed.set  # type: ignore[method-assign]
    screen.open(panel)
    await closed.wait()
    return any(chosen)


def _panel(screen: "Screen", view: View, title: str) -> Panel:
    def run(line: str) -> None:
        screen.run_command(shlex.split(line))

    match view["type"]:
        case "document":
            pieces = markdown_pieces if view["format"] == "markdown" else text_pieces
            return PagePanel(title, pieces(view["text"]))
        case "diff":
            return PagePanel(title, diff_pieces(view["path"], view.get("oldText"), view["newText"]))
        case "table":
            return ListPanel(title, _table_items(view), run, view["columns"])
        case "tree":
            nodes = [
                Item(["  " * n["depth"] + n["label"]], n.get("command", "")) for n in view["nodes"]
            ]
            return ListPanel(title, nodes, run)
        case "picker":
            items = [
                Item(
                    [c["label"], c.get("detail", "")],
                    c["command"],
                    c.get("group", ""),
                    c.get("current", False),
                )
                for c in view["choices"]
            ]
            if view.get("consent"):
                return ConsentPanel(view["title"], items, run)
            return (SliderPanel if view.get("ordered") else ListPanel)(view["title"], items, run)
        case "form":
            start, fields = shlex.split(view["command"]), cast(Any, view["fields"])
            return FormPanel(
                view["title"], fields, lambda values: screen.run_command(start + values)
            )
        case "link":
            raise ValueError("a link opens no panel")
        case _:
            assert_never(view)


def _table_items(table: Table) -> list[Item]:
    return [Item(row["cells"], row.get("command", "")) for row in table["rows"]]


async def _keep_fresh(screen: "Screen", panel: ListPanel, words: list[str], seconds: float) -> None:
    await asyncio.sleep(seconds)
    while panel in screen.panels:
        table = cast(Table, await screen.server.command(words))
        panel.replace(_table_items(table))
        screen.redraw()
        if "refresh" not in table:
            return
        await asyncio.sleep(seconds)
