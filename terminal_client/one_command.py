"""`a3s code COMMAND`: run one of the server's commands, and print its view."""

import subprocess
import sys
from argparse import Namespace

from a3s_acp.client import Listener, connect
from a3s_acp.codec import dumps
from terminal_client.inert import write
from terminal_client.text_views import as_text, open_in_editor


async def run(server: subprocess.Popen[bytes], flags: Namespace) -> int:
    async with connect(server, Listener()) as agent:
        view = await agent.command([flags.verb, *flags.words])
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
    return 0
