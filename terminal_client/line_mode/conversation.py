"""`a3s code` and `a3s code resume`: read a line, run it, print what happens."""

import asyncio
import contextlib
import shlex
import signal
import subprocess
import sys
from argparse import Namespace
from collections.abc import Awaitable

from a3s_acp import __version__
from a3s_acp.client import Agent, Listener, connect
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Code, Disconnected, RpcError
from terminal_client.line_mode.dialogs import Dialogs
from terminal_client.line_mode.keyboard import Interrupted
from terminal_client.sessions import reopen

_LEAVE = ("/exit", "/quit")
_ENDINGS = {
    "cancelled": "Interrupted.",
    "max_tokens": "The model's output limit cut the reply off.",
    "refusal": "The model refused; that request is left out of the conversation.",
}


async def run(server: subprocess.Popen[bytes], flags: Namespace) -> int:
    conversation = _Conversation(Dialogs.for_terminal(flags.plain))
    async with connect(server, conversation) as agent:
        await conversation.hold(agent, flags)
    return 0


class _Conversation(Listener):
    attended = True

    def __init__(self, dialogs: Dialogs) -> None:
        self._dialogs, self._transcript = dialogs, dialogs.transcript
        self._commands = dialogs.keyboard.commands
        self._commands["exit"] = "Leave."
        self._session_id = ""
        self._usage: Json | None = None

    def on_update(self, params: Json) -> None:
        update = params["update"]
        if update["sessionUpdate"] == "available_commands_update":
            self._commands.update(
                (c["name"], c["description"]) for c in update["availableCommands"]
            )
        elif update["sessionUpdate"] == "usage_update":
            self._usage = update
        else:
            self._transcript.show(update)

    async def on_permission(self, params: Json) -> Json:
        dismissed = await super().on_permission(params)
        return await self._or_interrupt(self._dialogs.approve(params), dismissed)

    async def on_question(self, params: Json) -> Json:
        return await self._or_interrupt(self._dialogs.question(params), {"action": "cancel"})

    async def hold(self, agent: Agent, flags: Namespace) -> None:
        self._agent = agent
        session = await self._open(flags)
        self._session_id = session["sessionId"]
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, agent.cancel, self._session_id)
        chosen = {option["id"]: option["currentValue"] for option in session["configOptions"]}
        where = session.get("cwd", flags.cwd)
        self._transcript.line(
            f"a3s {__version__}, {chosen['model']}, {chosen['mode']} mode", "bold"
        )
        self._transcript.line(f"In {where}. /help lists commands; Ctrl+J adds a line.", "dim")
        while (line := await self._read()) is not None:
            try:
                await self._run(line)
            except Disconnected:
                raise
            except RpcError as error:
                self._transcript.line(error.message, "red")
            except (Interrupted, EOFError):
                pass
        self._transcript.line(f"To go on: a3s code resume {self._session_id}", "dim")

    async def _open(self, flags: Namespace) -> Json:
        agent = self._agent
        if flags.verb == "resume":
            return await reopen(agent, next(iter(flags.words), None), flags.cwd, replay=True)
        try:
            return await agent.new_session(flags.cwd)
        except RpcError as error:
            if error.code != Code.AUTH_REQUIRED or not sys.stdin.isatty():
                raise
        self._transcript.line("No model is set up yet.")
        with contextlib.suppress(Interrupted, EOFError):
            await self._dialogs.follow(agent, await agent.command(["config", "setup"]), None)
        return await agent.new_session(flags.cwd)

    async def _read(self) -> str | None:
        """None when the user wants to leave."""
        warned = False
        self._transcript.line("")
        while True:
            try:
                if line := (await self._dialogs.keyboard.message()).strip():
                    return None if line in _LEAVE else line
            except EOFError:
                return None
            except Interrupted:
                if warned:
                    return None
                warned = True
                self._transcript.line("Press Ctrl+C again to leave.", "dim")

    async def _run(self, line: str) -> None:
        if line.startswith("/") and line[1:].partition(" ")[0] in self._commands:
            try:
                words = shlex.split(line[1:])
            except ValueError as error:
                raise RpcError(
                    Code.INVALID_PARAMS, f"The command cannot be read: {error}."
                ) from None
            view = await self._agent.command(words, self._session_id)
            await self._dialogs.follow(self._agent, view, self._session_id)
            return
        self._usage = None
        prompt = [{"type": "text", "text": line}]
        result = await self._agent.request(
            "session/prompt", sessionId=self._session_id, prompt=prompt
        )
        self._transcript.end_message()
        if ending := _ENDINGS.get(result["stopReason"]):
            self._transcript.line(ending, "yellow")
        self._show_usage()

    def _show_usage(self) -> None:
        if usage := self._usage:
            cost = f", ${usage['cost']['amount']:.2f} so far" if "cost" in usage else ""
            self._transcript.line(f"Context {usage['used'] / usage['size']:.0%} full{cost}", "dim")

    async def _or_interrupt(self, answer: Awaitable[Json], dismissed: Json) -> Json:
        try:
            return await answer
        except (Interrupted, EOFError):
            self._agent.cancel(self._session_id)
            return dismissed
