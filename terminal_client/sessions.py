"""What the clients have in common about sessions."""

import os
import subprocess

from a3s_acp.client import Agent
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Code, RpcError

ENDINGS = {
    "cancelled": "Interrupted.",
    "max_tokens": "The model's output limit cut the reply off.",
    "refusal": "The model refused; that request is left out of the conversation.",
}


def server_stopped(server: subprocess.Popen[bytes]) -> str:
    code = server.wait()
    cause = f"signal {-code}" if code < 0 else f"exit code {code}"
    return f"The server stopped ({cause}). `a3s code resume` goes on from there."


async def find_session(agent: Agent, session_id: str | None, cwd: str) -> tuple[str, str]:
    """The newest one here, or the named one: its id, and the folder that it was working in."""
    for scope in (cwd, None) if session_id else (cwd,):
        async for saved in agent.sessions(scope):
            if session_id in (None, saved["sessionId"]):
                return saved["sessionId"], saved["cwd"] if os.path.isdir(saved["cwd"]) else cwd
    if session_id is None:
        raise RpcError(Code.NOT_FOUND, f"There is no saved session for {cwd}.")
    return session_id, cwd


async def reopen(agent: Agent, session_id: str | None, cwd: str, *, replay: bool) -> Json:
    session_id, cwd = await find_session(agent, session_id, cwd)
    return {**await agent.open_session(session_id, cwd, replay=replay), "cwd": cwd}
