"""`a3s code COMMAND`: run one of the server's commands, and print its view."""

import subprocess
import sys
from argparse import Namespace

import anyio

from a3s_acp.client import Agent, Listener, connect
from a3s_acp.codec import dumps
from a3s_acp.views import View
from terminal_client.inert import write
from terminal_client.text_views import as_text, open_in_editor


async def run(server: subprocess.Popen[bytes], flags: Namespace) -> int:
    async with connect(server, Listener()) as agent:
        view = await agent.command([flags.verb, *flags.words])
        if flags.follow:
            await _follow(agent, view, flags.json)
            return 0
        attended = sys.stdin.isatty() and sys.stdout.isatty() and not flags.json
        if view["type"] in ("picker", "form") and attended:
            from terminal_client.line_mode.dialogs import Dialogs
            from terminal_client.line_mode.keyboard import Interrupted

            try:
                await Dialogs(flags.capable_terminal).follow(view, agent.command)
            except (Interrupted, EOFError):
                return 130
            return 0
    if flags.json:
        write(dumps(view).decode())
    elif not open_in_editor(view):
        write(as_text(view))
    return 3 if view.get("consent") else 0  # nobody could agree, so nothing was done


async def _follow(agent: Agent, view: View, as_json: bool) -> None:
    """A run's events, one to a line. The row that has a command leads to the next ones."""
    while view["type"] == "table":
        for cursor, time, event, text in (r["cells"] for r in view["rows"] if "command" not in r):
            fields = {"cursor": int(cursor), "time": time, "event": event, "text": text}
            line = f"{cursor:>8}  {time}  {event:<8}  {text}".rstrip()
            write(dumps(fields).decode() if as_json else line)
        if not (onward := view["rows"] and view["rows"][-1].get("command")):
            return
        await anyio.sleep(view.get("refresh", 0))
        view = await agent.command(onward.split())
