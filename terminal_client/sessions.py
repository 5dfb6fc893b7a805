"""Find a saved session again."""

import os
import subprocess

from a3s_acp.client import Agent
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Code, RpcError


def server_stopped(server: subprocess.Popen[bytes]) -> str:
    code = server.wait()
    cause = f"signal {-code}" if code < 0 else f"exit code {code}"
    return f"The server stopped ({cause}). `a3s code resume` goes on from there."


async def reopen(agent: Agent, session_id: str | None, cwd: str, *, replay: bool) -> Json:
    """The newest one here, or the named one, in the folder that it was working in."""
    for scope in (cwd, None) if session_id else (cwd,):
        async for saved in agent.sessions(scope):
            if session_id in (None, saved["sessionId"]):
                folder = saved["cwd"] if os.path.isdir(saved["cwd"]) else cwd
                opened = await agent.open_session(saved["sessionId"], folder, replay=replay)
                return {**opened, "cwd": folder}
    if session_id is None:
        raise RpcError(Code.NOT_FOUND, f"There is no saved session for {cwd}.")
    return {**await agent.open_session(session_id, cwd, replay=replay), "cwd": cwd}
