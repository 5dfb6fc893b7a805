"""Set up MCP servers, and look at them as a user would."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

from support.commands import rows
from support.world import eventually

ODD = str(Path(__file__).with_name("mcp_odd_server.py"))
SDK = str(Path(__file__).with_name("mcp_sdk_server.py"))


def odd_entry(*options):
    return {"command": sys.executable, "args": ["-IS", ODD, *options]}


def block(name, more="", **settings):
    """A server in config.acl."""
    lines = (f"{key} = {json.dumps(value)}" for key, value in settings.items())
    return f'mcp_servers "{name}" {{ {"  ".join(lines)}  {more} }}\n'


def odd(name, *options, more=""):
    return block(name, more, **odd_entry(*options))


@contextlib.contextmanager
def sdk_over_http():
    """Gives the servers' addresses."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-P", SDK, "http"], env={}, **pipes) as process:
        yield json.loads(process.stdout.readline())


def states(agent):
    return {name: state for name, state, *_ in rows(agent, "mcp")}


def settled(agent):
    """Each server's state, once none is on its way."""
    eventually(lambda: not {"starting", "reconnecting"} & {*states(agent).values()})
    return states(agent)


def declared(request):
    return [tool["function"]["name"] for tool in request.json()["tools"]]
