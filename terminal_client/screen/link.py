"""The screen's connection to the server: sessions, commands, and starting it again."""

import asyncio
import contextlib
import time
from argparse import Namespace
from collections.abc import AsyncIterator
from typing import Any

from a3s_acp.client import Agent, connect
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Disconnected, RpcError
from a3s_acp.views import View
from terminal_client.screen.answering import Answering
from terminal_client.screen.model import Prompt
from terminal_client.screen.panels import views
from terminal_client.screen.screen import Screen
from terminal_client.screen.turns import Turns
from terminal_client.sessions import (
    carry_over,
    find_session,
    fork_of,
    fork_offer,
    forked_from,
    put_offers,
    start_session,
)
from terminal_client.slash_commands import command_words
from terminal_client.text_views import as_text

_SLOW_SECONDS = 0.5
_RESTARTS, _RESTART_WINDOW = 3, 60
_RESTARTING = "The server stopped. Starting it again…"


class Link:
    def __init__(self, screen: Screen, flags: Namespace) -> None:
        self._screen, self._model, self.flags = screen, screen.model, flags
        self._listener = Answering(screen)
        self._up = asyncio.Event()
        self._takes_commands = asyncio.Event()  # also during the set-up
        self._in_order = asyncio.Lock()  # so that a message never overtakes a command
        self.turns = Turns(screen, self.call, self.refresh_status)
        self._agent: Agent
        self._commands_running = 0
        self._status_due = False

    async def hold(self) -> None:
        """Until cancelled. Raises if no session can be had."""
        deaths: list[float] = []
        while True:
            with contextlib.suppress(Disconnected):
                async with connect(self._screen.launcher.server, self._listener) as self._agent:
                    await (self._recover() if self._model.session_id else self._begin())
                    if self.flags.update_note and not deaths:
                        self._model.say(self.flags.update_note)
                    self._set_up(True)
                    await self._agent.disconnected.wait()
                    self._set_up(False)
            now = time.monotonic()
            deaths = [at for at in (*deaths, now) if at > now - _RESTART_WINDOW]
            if not self._model.session_id or len(deaths) > _RESTARTS:
                raise Disconnected
            self._screen.flash(_RESTARTING, None)
            self._screen.launcher.start()

    async def ready(self) -> None:
        await self._up.wait()
        await self._listener.commands_known.wait()

    async def call(self, method: str, **params: object) -> Any:
        await self._up.wait()
        return await self._agent.request(method, sessionId=self._model.session_id, **params)

    async def command(self, words: list[str]) -> View:
        """Works without a session too, as the set-up needs."""
        await self._takes_commands.wait()
        return await self._agent.command(words, self._model.session_id or None)

    async def show_command(self, words: list[str]) -> None:
        self._commands_running += 1
        note = f"Running /{words[0]}…"
        slow = asyncio.get_running_loop().call_later(_SLOW_SECONDS, self._screen.flash, note, None)
        try:
            view = await self.command(words)
        finally:
            slow.cancel()
            self._screen.fade(note)
            self._commands_running -= 1
        if words[0] in ("rewind", "redo") and view["type"] == "document":
            await self._load(self._model.session_id, self._model.cwd)  # the conversation may differ
        views.show(self._screen, view, words)
        self.refresh_status()

    def submit(self, prompt: Prompt, steer: bool) -> None:
        self._screen.spawn(self._submit(prompt, steer))

    @property
    def runs_a_command(self) -> bool:
        return self._commands_running > 0

    def interrupt(self) -> None:
        self._agent.cancel(self._model.session_id)

    async def background(self) -> str:
        """Hands the queued messages over too, as far as they are prompts. Returns what to say."""
        async with self._in_order:
            await self._up.wait()
            view, queue = await self.command(["bg"]), self._model.queue
            while queue and not queue[0].draft.startswith("!"):
                self._agent.hand_over(self._model.session_id, queue.pop(0).blocks)
            await self.call("_a3s/status")  # once it replies, it has them all
        return as_text(view)

    async def switch(self, session_id: str | None) -> None:
        """To a saved session, or a new one with the same choices."""
        async with self._leaving():
            await (self._start_afresh() if session_id is None else self._resume(session_id))

    async def fork(self, session_id: str) -> None:
        async with self._leaving():
            await self._fork(session_id or self._model.session_id)

    def refresh_status(self) -> None:
        async def fetch() -> None:
            await asyncio.sleep(0.1)
            self._status_due = False
            with contextlib.suppress(RpcError):  # the next one will do
                self._model.status = await self.call("_a3s/status")

        if not self._status_due:
            self._status_due = True
            self._screen.spawn(fetch())

    @contextlib.asynccontextmanager
    async def _leaving(self) -> AsyncIterator[None]:
        async with self._in_order:
            await self._up.wait()
            left = self._model.session_id
            if self._model.working_since is not None and self.turns.others_idle.is_set():
                raise ValueError("A turn is running. Press Esc first.")
            while self._model.queue:  # behind another's turn, and not meant for the next session
                self._screen.composer.put_back(self._model.queue.pop())
            yield
            if left != self._model.session_id:
                await self._agent.close_session(left)
        self._screen.menu.expire_files()
        self.refresh_status()

    async def _resume(self, session_id: str | None) -> None:
        found = await find_session(self._agent, session_id, self._model.cwd)
        try:
            await self._agent.open_session(*found, replay=False)  # may fail, so before clearing
        except RpcError as error:
            if not await views.agreed(self._screen, fork_offer(error)):
                raise
            await self._fork(found[0])
        else:
            await self._load(*found)

    async def _fork(self, origin: str) -> None:
        model = self._model
        chosen = dict(model.options) if origin == model.session_id else {}
        opened = await self._load(*await fork_of(self._agent, origin, model.cwd))
        await carry_over(self._agent, opened, chosen)
        model.say(forked_from(origin))

    def _set_up(self, up: bool) -> None:
        for event in (self._up, self._takes_commands):
            (event.set if up else event.clear)()
        if up:
            self.refresh_status()
            waiting, self._model.queue[:] = list(self._model.queue), []
            for prompt in waiting:
                self.submit(prompt, steer=False)
        self._screen.redraw()

    async def _begin(self) -> None:
        flags, agent = self.flags, self._agent
        await put_offers(agent, self._guide)
        if flags.verb == "resume":
            await self._resume(next(iter(flags.words), None))
        else:
            self._adopt(await start_session(agent, flags.cwd, self._guide))

    async def _guide(self, view: View) -> bool:
        """Show a view, and wait for the commands that it leads to. False if the user left it."""
        said = len(self._model.entries)
        self._model.connection = "setting up"
        self._takes_commands.set()
        views.show(self._screen, view, [])
        while self._screen.panels or self._commands_running:
            await asyncio.sleep(0.1)
            await asyncio.sleep(0)  # a command chosen just now has yet to start
        self._takes_commands.clear()
        return len(self._model.entries) > said

    async def _recover(self) -> None:
        model = self._model
        if model.title:
            chosen = dict(model.options)  # a resumed session does not come back in yolo by itself
            await carry_over(self._agent, await self._load(model.session_id, model.cwd), chosen)
        else:
            await self._start_afresh()  # nothing has been said, so nothing may have been saved
        self.turns.give_back_unsaved()
        text = "The server stopped and was started again with this session. /logs may say why."
        model.say(text, "warning")
        self._screen.fade(_RESTARTING)

    async def _start_afresh(self) -> None:
        chosen = dict(self._model.options)
        self._adopt(session := await self._agent.new_session(self._model.cwd))
        await carry_over(self._agent, session, chosen)

    async def _load(self, session_id: str, cwd: str) -> Json:
        self.turns.follow(False)
        self._model.begin_session(session_id)
        self._model.cwd = self._screen.composer.cwd = cwd
        self._screen.viewport.top = self._screen.viewport.selection = None
        opened = await self._agent.open_session(session_id, cwd, replay=True)
        self._model.set_options(opened)
        self._model.end_message()
        return opened

    def _adopt(self, session: Json) -> None:
        self.turns.follow(False)
        said = [] if self._model.session_id else self._model.entries
        self._model.begin_session(session["sessionId"])
        self._model.entries = said
        self._model.set_options(session)

    async def _submit(self, prompt: Prompt, steer: bool) -> None:
        model = self._model
        async with self._in_order:
            if not self._up.is_set():
                model.queue.append(prompt)
            elif prompt.draft.startswith("/") and (words := await self._command_words(prompt.text)):
                await self.show_command(words)
            elif model.working_since is None:
                self.turns.start(prompt)
            elif steer and not prompt.draft.startswith(("!", "/", "? ")):
                self.turns.steer(prompt)
            else:
                model.queue.append(prompt)

    async def _command_words(self, text: str) -> list[str] | None:
        await self.ready()
        return command_words(text, self._model.commands)
