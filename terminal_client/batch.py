"""`a3s code batch`: progress on stderr, and then a line of JSON for each task."""

import os
import subprocess
import sys
from argparse import Namespace

from a3s_acp.client import Listener, connect
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Disconnected
from terminal_client.headless import cancel_on_signals
from terminal_client.inert import complain, report, write

_GO_ON = "Run the same command to go on."


class _Progress(Listener):
    def on_update(self, params: Json) -> None:
        if (update := params["update"])["sessionUpdate"] == "notice":
            (report if update["severity"] == "info" else complain)(update["title"])


async def run(server: subprocess.Popen[bytes], flags: Namespace) -> int:
    words = ["batch", *map(os.path.abspath, flags.words[:1]), *flags.words[1:]]
    try:
        async with connect(server, _Progress()) as agent:
            session_id = (await agent.new_session(flags.cwd))["sessionId"]
            cancel_on_signals(agent, server, session_id)
            view = await agent.command(words, session_id)
    except Disconnected:
        if server.wait() == 2:
            raise
        complain(f"The server stopped. {_GO_ON}")
        return 1
    if view["type"] != "table":
        complain(f"Interrupted. {_GO_ON}")
        return 130
    counts = {row["cells"][0]: row["cells"][1] for row in view["rows"]}
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    with open(counts.pop("results"), encoding="utf-8", newline="\n") as results:
        for line in results:
            write(line.removesuffix("\n"))
    report(", ".join(f"{count} {status}" for status, count in counts.items()))
    if "blocked" in counts:
        complain("Some work was blocked. Permit it with --allow RULE or --mode, and run it again.")
    return 1 if counts.keys() - {"done", "blocked"} else 3 if "blocked" in counts else 0
