"""What the clients have in common about sessions."""

import os
import subprocess
from collections.abc import Awaitable, Callable

from a3s_acp.client import Agent
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Code, RpcError
from a3s_acp.views import Picker, View, consent
from terminal_client.choices import RUNNING, choices_of

# Takes the user through a view and all that it leads to. False if they left it unanswered.
Guide = Callable[[View], Awaitable[bool]]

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
    """The newest one here, the named one, or one imported from that file: its id and its folder."""
    if session_id == RUNNING:
        running = await agent.command(["attach"])
        if running["type"] != "table":
            raise RpcError(Code.NOT_FOUND, "No session is running. Try `a3s code resume`.")
        session_id = running["rows"][0]["command"].split()[-1]
    if session_id and (os.path.isfile(session_id) or session_id.endswith(".jsonl")):
        imported = await agent.command(["sessions", "import", os.path.abspath(session_id)])
        assert imported["type"] == "document"
        return imported["text"].split()[-1], cwd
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


async def fork_of(agent: Agent, session_id: str, cwd: str) -> tuple[str, str]:
    """The copy's id and folder. It is open, and has yet to be replayed."""
    session_id, cwd = await find_session(agent, session_id, cwd)
    return (await agent.fork_session(session_id, cwd))["sessionId"], cwd


def forked_from(session_id: str) -> str:
    return f"This is a fork. To go back to the original: /resume {session_id}"


def others_working(update: Json) -> bool | None:
    """Whether a turn that another client started is running, if this update tells."""
    working: bool | None = update.get("_meta", {}).get("a3s", {}).get("working")
    return working


def fork_offer(error: RpcError) -> Picker:
    """For a session that is open elsewhere and cannot be joined. Any other error is raised."""
    if error.code != Code.SESSION_BUSY:
        raise error
    question = "That session is open in another a3s process. Go on here in a fork of it?"
    offered = {
        "": ("no", "leave it; once it is closed there, it can be resumed"),
        f"fork {error.data['sessionId']}": ("yes", "make a copy; the original stays as it is"),
    }
    return consent(question, offered)


async def put_offers(agent: Agent, guide: Guide) -> None:
    """Whether to trust the workspace and to save a found key, where that is undecided."""
    for topic in ("trust", "save"):
        if (offer := await agent.command(["config", "offer", topic]))["type"] == "picker":
            await guide(offer)


async def start_session(agent: Agent, cwd: str, guide: Guide) -> Json:
    """With no model, the set-up comes first: again after a mistake, until it is saved or left."""
    while True:
        try:
            return await agent.new_session(cwd)
        except RpcError as error:
            if error.code != Code.AUTH_REQUIRED:
                raise
            if not await guide(await agent.command(["config", "setup"])):
                raise


async def carry_over(agent: Agent, session: Json, chosen: dict[str, str]) -> None:
    """Give a session that was just opened the choices that another had, unless it is shared."""
    if session.get("_meta", {}).get("a3s", {}).get("joined"):
        return
    for option, value in chosen.items():
        if choices_of(session)[option] != value:
            setting = {"sessionId": session["sessionId"], "configId": option, "value": value}
            await agent.request("session/set_config_option", **setting)
