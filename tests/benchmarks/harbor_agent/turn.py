"""Runs in the task's container: one turn, as `a3s code exec` would do it, but the session stays.

A session's end stops all that its commands started, and many tasks are judged by a server that the
agent left running. So this closes its output after the result, and lives until the container ends.
"""

import json
import os
import sys
from pathlib import Path

import anyio

from a3s_acp.client import Listener, connect
from a3s_acp.jsonrpc import RpcError
from a3s_acp.launch import Options, spawn


class Events(Listener):
    def __init__(self, file):
        self._file = file

    def on_update(self, params):
        print(json.dumps({"type": "update", **params}), file=self._file, flush=True)


async def main(job, events):
    async with connect(spawn(Options(**job["options"]).to_command()), Events(events)) as agent:
        try:
            session = await agent.request("session/new", cwd=os.getcwd(), mcpServers=job["servers"])
            result = await agent.send(job["prompt"], session["sessionId"])
        except RpcError as error:
            result = {"stopReason": "error", "error": error.message}
        for file in (events, sys.stdout):
            print(json.dumps({"type": "result", **result}), file=file, flush=True)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        await agent.disconnected.wait()


if __name__ == "__main__":
    with open(sys.argv[2], "a") as log:
        anyio.run(main, json.loads(Path(sys.argv[1]).read_text()), log)
