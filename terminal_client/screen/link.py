"""The screen's connection to the server: sessions, turns, commands, and starting it again."""

import asyncio
import contextlib
import shlex
import time
from argparse import Namespace
from typing import Any

from a3s_acp.client import Agent, connect
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Code, Disconnected, RpcError
from a3s_acp.views import View
from terminal_client.screen import terminal
from terminal_client.screen.answering import Answering
from terminal_client.screen.drawing.chrome import STILL
from terminal_client.screen.entries import Message
from terminal_client.screen.model import Prompt
from terminal_client.screen.panels import views
from terminal_client.screen.screen import Screen
from terminal_client.sessions import ENDINGS, find_session

_LONG_TURN_SECONDS = 15
_RESTARTS, _RESTART_WINDOW = 3, 60


class Link:
    def __init__(self, screen: Screen, flags: Namespace) -> None:
        self._screen, self._model, self._flags = screen, screen.model, flags
        self._listener = Answering(screen)
        self._up = asyncio.Event()
        self._agent: Agent
        self._commands_running = 0
        self._status_due = False

    async def hold(self) -> None:
        """Until cancelled. Raises if no session can be had."""
        deaths: list[float] = []
        while True:
            server = self._screen.launcher.take()
            with contextlib.suppress(Disconnected):
                async with connect(server, self._listener) as self._agent:
                    await (self._recover() if self._model.session_id else self._begin())
                    self._set_up(True)
                    await self._agent.disconnected.wait()
            self._set_up(False)
            deaths = [at for at in deaths if at > time.monotonic() - _RESTART_WINDOW] + [
                time.monotonic()
            ]
            if not self._model.session_id or len(deaths) > _RESTARTS:
                raise Disconnected

    async def ready(self) -> None:
        await self._up.wait()
        await self._listener.commands_known.wait()

    async def call(self, method: str, **params: object) -> Any:
        await self._up.wait()
        return await self._agent.request(method, sessionId=self._model.session_id, **params)

    async def command(self, words: list[str]) -> View:
        """Works without a session too, as the set-up needs."""
        return await self._agent.command(words, self._model.session_id or None)

    async def show_command(self, words: list[str]) -> None:
        self._commands_running += 1
        try:
            view = await self.command(words)
        finally:
            self._commands_running -= 1
        if words[0] in ("rewind", "redo") and view["type"] == "document":
            await self._load(self._model.session_id, self._model.cwd)  # the conversation may differ
        views.show(self._screen, view, words)
        self.refresh_status()

    def submit(self, prompt: Prompt, steer: bool) -> None:
        self._screen.spawn(self._submit(prompt, steer))

    def interrupt(self) -> None:
        self._agent.cancel(self._model.session_id)

    async def switch(self, session_id: str | None) -> None:
        """To a saved session, or a new one with the same choices."""
        model, left = self._model, self._model.session_id
        if model.working_since is not None:
            raise ValueError("A turn is running. Press Esc first.")
        if session_id is None:
            chosen = dict(model.options)
            self._adopt(await self._agent.new_session(model.cwd))
            await self._choose(chosen)
        else:
            found = await find_session(self._agent, session_id, model.cwd)
            await self._agent.open_session(*found, replay=False)  # fails before anything is cleared
            await self._load(*found)
        if left != model.session_id:
            await self._agent.request("session/close", sessionId=left)
        self.refresh_status()

    def refresh_status(self) -> None:
        async def fetch() -> None:
            await asyncio.sleep(0.1)
            self._status_due = False
            with contextlib.suppress(RpcError):  # the next one will do
                self._model.status = await self.call("_a3s/status")

        if not self._status_due:
            self._status_due = True
            self._screen.spawn(fetch())

    def _set_up(self, up: bool) -> None:
        (self._up.set if up else self._up.clear)()
        if up:
            self.refresh_status()
            waiting, self._model.queue[:] = list(self._model.queue), []
            for prompt in waiting:
                self.submit(prompt, steer=False)
        self._screen.redraw()

    async def _begin(self) -> None:
        flags, agent = self._flags, self._agent
        for topic in ("trust", "save"):
            if (offer := await self.command(["config", "offer", topic]))["type"] == "picker":
                await self._guide(offer)
        if flags.verb == "resume":
            await self._load(*await find_session(agent, next(iter(flags.words), None), flags.cwd))
            return
        while not self._model.session_id:
            try:
                self._adopt(await agent.new_session(flags.cwd))
            except RpcError as error:
                if error.code != Code.AUTH_REQUIRED:
                    raise
                said = len(self._model.entries)
                await self._guide(await self.command(["config", "setup"]))
                if len(self._model.entries) == said:  # neither saved nor failed: the user left it
                    raise

    async def _guide(self, view: View) -> None:
        """Show a view, and wait until the commands that it leads to are done."""
        self._model.connection = "setting up"
        views.show(self._screen, view, [])
        while self._screen.panels or self._commands_running:
            await asyncio.sleep(0.1)
            await asyncio.sleep(0)  # a command chosen just now has yet to start

    async def _recover(self) -> None:
        chosen = dict(self._model.options)
        await self._load(self._model.session_id, self._model.cwd)
        await self._choose(chosen)
        text = (
            "The server stopped, and has been started again with this session. /logs may say why."
        )
        self._model.say(text, "warning")

    async def _load(self, session_id: str, cwd: str) -> None:
        self._model.begin_session(session_id)
        self._model.cwd = self._screen.composer.cwd = cwd
        self._screen.viewport.top = self._screen.viewport.selection = None
        opened = await self._agent.open_session(session_id, cwd, replay=True)
        self._model.set_options(opened["configOptions"])
        self._model.end_message()

    def _adopt(self, session: Json) -> None:
        said = [] if self._model.session_id else self._model.entries
        self._model.begin_session(session["sessionId"])
        self._model.entries = said
        self._model.set_options(session["configOptions"])

    async def _choose(self, chosen: dict[str, str]) -> None:
        for option, value in chosen.items():
            if self._model.options[option] != value:
                setting = {"configId": option, "value": value, "sessionId": self._model.session_id}
                await self._agent.request("session/set_config_option", **setting)

    async def _submit(self, prompt: Prompt, steer: bool) -> None:
        model = self._model
        if prompt.text.startswith("/") and (words := await self._command_words(prompt.text)):
            await self.show_command(words)
        elif model.working_since is None:
            await self._work(prompt)
        elif steer and not prompt.text.startswith(("!", "/")):
            model.say(prompt.text, "user")
            if (await self.call("_session/steering", prompt=prompt.blocks))["outcome"] == "failed":
                model.queue.append(prompt)
        else:
            model.queue.append(prompt)

    async def _command_words(self, text: str) -> list[str] | None:
        await self.ready()
        name, *rest = text[1:].split(maxsplit=1) or [""]
        known = self._model.commands.get(name)
        if known is None or known.prompts is True or (known.prompts and rest):
            return None
        return shlex.split(text[1:])

    async def _work(self, prompt: Prompt) -> None:
        """This prompt and then the queue. After a failure, what waits goes back to the input."""
        model, screen = self._model, self._screen
        model.working_since = began = time.monotonic()
        model.queue.insert(0, prompt)
        ticking = asyncio.create_task(self._tick())
        try:
            while model.queue:
                await self._run(model.queue.pop(0))
        finally:
            ticking.cancel()
            model.working_since = None
            while model.queue:
                screen.composer.put_back(model.queue.pop())
            screen.menu.forget_files()
            self.refresh_status()
            if time.monotonic() - began > _LONG_TURN_SECONDS:
                terminal.notify(screen.app.output, "The turn has ended")

    async def _run(self, prompt: Prompt) -> None:
        try:
            if prompt.text.startswith("!"):
                result = await self.call("_a3s/shell", command=prompt.text[1:].strip())
            else:
                self._model.add(Message("user", prompt.text))
                self._screen.app.invalidate()
                result = await self.call("session/prompt", prompt=prompt.blocks)
        finally:
            self._model.end_message()
        if ending := ENDINGS.get(result["stopReason"]):
            self._model.say(ending, "warning")

    async def _tick(self) -> None:
        while True:
            self._screen.redraw()
            await asyncio.sleep(1 if STILL or self._screen.panel else 0.1)
