"""A keyboard with editing, history and completion, for a terminal that can move its cursor."""

from collections.abc import Iterable
from contextlib import ExitStack

import anyio
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.shortcuts import CompleteStyle

from terminal_client.inert import inert
from terminal_client.line_mode.keyboard import Interrupted, Keyboard


class _Commands(Completer):
    def __init__(self, commands: set[str]) -> None:
        self._commands = commands

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        for name in sorted(self._commands):
            if typed and f"/{name}".startswith(typed):
                yield Completion(f"/{name}", -len(typed))


class LineEditor(Keyboard):
    hint = "Ctrl+J adds a line, Ctrl+C interrupts, Ctrl+D leaves"

    def __init__(self) -> None:
        super().__init__()
        self._muted, self._draft = ExitStack(), ""
        # A withdrawn question must have given the terminal back before the next prompt takes it.
        self._terminal = anyio.Lock()
        keys = KeyBindings()
        for chord in (["c-j"], ["escape", "enter"]):
            keys.add(*chord)(lambda event: event.current_buffer.insert_text("\n"))
        is_empty = Condition(lambda: not self._messages.default_buffer.text)
        keys.add("escape", "escape", filter=is_empty)(lambda event: event.app.exit("/rewind"))
        self._messages: PromptSession[str] = PromptSession(
            key_bindings=keys,
            completer=_Commands(self.commands),
            complete_style=CompleteStyle.READLINE_LIKE,  # a list printed at Tab, and no menu
            interrupt_exception=Interrupted,
        )

    async def message(self) -> str:
        async with self._terminal:
            draft, self._draft = self._draft + inert(self._unread.decode(errors="replace")), ""
            self._unread.clear()
            try:
                ask = self._messages.prompt_async
                return await ask([("bold", "> ")], default=draft, handle_sigint=False)
            except anyio.get_cancelled_exc_class():  # another client has started a turn
                self._draft = self._messages.default_buffer.text
                raise

    async def answer(self, label: str, secret: bool = False) -> str:
        self._drop_typed_ahead()
        clear_typeahead(self._messages.input)
        asking: PromptSession[str] = PromptSession(interrupt_exception=Interrupted)
        async with self._terminal:
            typed = await asking.prompt_async(label, is_password=secret, handle_sigint=False)
        return typed.strip()

    def set_working(self, working: bool) -> None:
        """Keys typed meanwhile appear at the next prompt, and not in the midst of the reply."""
        super().set_working(working)
        self._muted.close()
        if working:
            self._muted.enter_context(self._without_echo())
