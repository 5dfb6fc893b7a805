"""Run one of the clients against a started server."""

import gc
import subprocess
import sys
from argparse import Namespace

import anyio

from a3s_acp.jsonrpc import Disconnected, RpcError
from a3s_acp.messages import exit_code
from terminal_client.inert import complain
from terminal_client.sessions import server_stopped


def run_client(server: subprocess.Popen[bytes], flags: Namespace) -> int:
    if flags.verb == "exec":
        from terminal_client.headless import run
    elif flags.verb == "batch":
        from terminal_client.batch import run
    elif flags.verb in (None, "resume"):
        from terminal_client.line_mode.conversation import run
    else:
        from terminal_client.one_command import run
    gc.freeze()
    gc.enable()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        return anyio.run(run, server, flags)
    except Disconnected:
        if server.wait() == 2:
            return 2  # it has said what is wrong with the flags
        complain(server_stopped(server))
        return 1
    except RpcError as error:
        complain(error.message)
        return exit_code(error)
