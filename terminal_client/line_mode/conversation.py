"""`a3s code` and `a3s code resume`: read a line, run it, print what happens."""

import shlex
import subprocess
from argparse import Namespace
from collections.abc import Awaitable

import anyio

from a3s_acp import __version__
from a3s_acp.client import Agent, Listener, connect
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Code, Disconnected, RpcError
from a3s_acp.messages import exit_code
from terminal_client.inert import inert
from terminal_client.line_mode.dialogs import Dialogs
from terminal_client.line_mode.keyboard import Interrupted
from terminal_client.sessions import ENDINGS, reopen

_LEAVE = ("/exit", "/quit")
_COMMANDS_SECONDS = 5


async def run(server: subprocess.Popen[bytes], flags: Namespace) -> int:
    conversation = _Conversation(Dialogs.for_terminal(flags.plain))
    async with connect(server, conversation) as agent:
        return await conversation.hold(agent, flags)


class _Conversation(Listener):
    attended = True

    def __init__(self, dialogs: Dialogs) -> None:
        self._dialogs, self._transcript = dialogs, dialogs.transcript
        self._keyboard = dialogs.keyboard
        self._keyboard.commands["exit"] = "Leave."
        self._commands_known = anyio.Event()
        self._with_views: set[str] = set()  # the other commands are prompts
        self._prompted = False
        self._session_id = ""
        self._exit_code = 0
        self._usage: Json | None = None

    def on_update(self, params: Json) -> None:
        update = params["update"]
        if update["sessionUpdate"] == "available_commands_update":
            for command in update["availableCommands"]:
                self._keyboard.commands[command["name"]] = inert(command["description"])
                if not command.get("_meta", {}).get("a3s", {}).get("prompt"):
                    self._with_views.add(command["name"])
            self._commands_known.set()
        elif update["sessionUpdate"] == "usage_update":
            self._usage = update
        else:
            self._transcript.show(update)

    async def on_permission(self, params: Json) -> Json:
        dismissed = await super().on_permission(params)
        return await self._or_interrupt(self._dialogs.approve(params), dismissed)

    async def on_question(self, params: Json) -> Json:
        return await self._or_interrupt(self._dialogs.question(params), {"action": "cancel"})

    async def hold(self, agent: Agent, flags: Namespace) -> int:
        """Returns the exit code: a script that pipes its lines in must learn of a failure."""
        self._agent = agent
        try:
            session = await self._open(flags)
        except (Interrupted, EOFError):
            return 130
        self._session_id = session["sessionId"]
        self._keyboard.on_interrupt = lambda: agent.cancel(self._session_id)
        self._greet(session, flags)
        while (line := await self._read()) is not None:
            try:
                await self._run(line)
            except RpcError as error:
                self._show_error(error)
                self._exit_code = exit_code(error)
            except (Interrupted, EOFError):
                pass
        if self._prompted or flags.verb == "resume":
            self._transcript.line(f"To go on: a3s code resume {self._session_id}", "dim")
        return 0 if self._keyboard.is_terminal else self._exit_code

    async def _open(self, flags: Namespace) -> Json:
        agent = self._agent
        for topic in ("trust", "save") if self._keyboard.is_terminal else ():
            if (offer := await agent.command(["config", "offer", topic]))["type"] == "picker":
                await self._dialogs.follow(agent, offer, None)
        if flags.verb == "resume":
            return await reopen(agent, next(iter(flags.words), None), flags.cwd, replay=True)
        try:
            return await agent.new_session(flags.cwd)
        except RpcError as error:
            if error.code != Code.AUTH_REQUIRED or not self._keyboard.is_terminal:
                raise
        self._transcript.line("No model is set up yet.")
        await self._set_up()
        return await agent.new_session(flags.cwd)

    async def _set_up(self) -> None:
        """Again after a mistake, until it is saved or skipped."""
        providers = await self._agent.command(["config", "setup"])
        while True:
            try:
                return await self._dialogs.follow(self._agent, providers, None)
            except RpcError as error:
                self._show_error(error)

    def _greet(self, session: Json, flags: Namespace) -> None:
        say = self._transcript.line
        chosen = {option["id"]: option["currentValue"] for option in session["configOptions"]}
        if flags.verb == "resume":
            say("")
        say(f"a3s {__version__}, {chosen['model']}, {chosen['mode']} mode", "bold")
        say(f"In {session.get('cwd', flags.cwd)}", "dim")
        say(f"/help lists commands, {self._keyboard.hint}.", "dim")

    async def _read(self) -> str | None:
        """None when the user wants to leave."""
        warned = False
        self._transcript.line("")
        while True:
            try:
                if line := (await self._keyboard.message()).strip():
                    return None if line in _LEAVE else line
            except EOFError:
                return None
            except Interrupted:
                if warned or not self._keyboard.is_terminal:
                    return None
                warned = True
                self._transcript.line("Press Ctrl+C again to leave.", "dim")

    async def _run(self, line: str) -> None:
        if line.startswith("/"):
            with anyio.move_on_after(_COMMANDS_SECONDS):
                await self._commands_known.wait()
            if line[1:].partition(" ")[0] in self._with_views:
                return await self._command(line[1:])
        return await self._prompt(line)

    async def _command(self, line: str) -> None:
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise RpcError(Code.INVALID_PARAMS, f"The command cannot be read: {error}.") from None
        view = await self._agent.command(words, self._session_id)
        await self._dialogs.follow(self._agent, view, self._session_id)

    async def _prompt(self, text: str) -> None:
        self._usage, self._prompted = None, True
        prompt = [{"type": "text", "text": text}]
        self._set_working(True)
        try:
            result = await self._agent.request(
                "session/prompt", sessionId=self._session_id, prompt=prompt
            )
        finally:
            self._set_working(False)
        self._exit_code = exit_code(result | {"blocked": False}) or self._exit_code
        if ending := ENDINGS.get(result["stopReason"]):
            self._transcript.line(ending, "yellow")
        if usage := self._usage:
            self._show_usage(usage)

    def _set_working(self, working: bool) -> None:
        self._keyboard.set_working(working)
        self._transcript.set_working(working)

    def _show_usage(self, usage: Json) -> None:
        cost = f", ${usage['cost']['amount']:.2f} so far" if "cost" in usage else ""
        self._transcript.line(f"\nContext {usage['used'] / usage['size']:.0%} full{cost}", "dim")

    def _show_error(self, error: RpcError) -> None:
        if isinstance(error, Disconnected):
            raise error
        self._transcript.line(error.message, "red")

    async def _or_interrupt(self, answer: Awaitable[Json], dismissed: Json) -> Json:
        self._set_working(False)
        try:
            reply = await answer
        except (Interrupted, EOFError):
            self._agent.cancel(self._session_id)
            return dismissed
        self._set_working(True)
        return reply
