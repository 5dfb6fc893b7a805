"""Lines from the user."""

import sys
import termios
from collections.abc import Iterable

import anyio.to_thread
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings


class Interrupted(Exception):
    """Ctrl+C at a prompt."""


class _Commands(Completer):
    def __init__(self, commands: dict[str, str]) -> None:
        self._commands = commands

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        for name, description in self._commands.items():
            if typed and f"/{name}".startswith(typed):
                yield Completion(f"/{name}", -len(typed), display_meta=description)


class Keyboard:
    """Raises EOFError at Ctrl+D, and Interrupted at Ctrl+C."""

    def __init__(self, redraw: bool) -> None:
        self.commands: dict[str, str] = {}
        self._messages: PromptSession[str] | None = None
        if sys.stdin.isatty() and sys.stdout.isatty():
            keys = KeyBindings()
            for chord in (["c-j"], ["escape", "enter"]):
                keys.add(*chord)(lambda event: event.current_buffer.insert_text("\n"))
            self._messages = PromptSession(
                key_bindings=keys,
                completer=_Commands(self.commands) if redraw else None,
                reserve_space_for_menu=4,
                interrupt_exception=Interrupted,
            )

    async def message(self) -> str:
        if self._messages is None:
            return await _piped_line("> ")
        return await self._messages.prompt_async("> ", handle_sigint=False)

    async def answer(self, label: str, secret: bool = False) -> str:
        if self._messages is None:
            return (await _piped_line(label)).strip()
        # What was typed before the question appeared must not answer it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        clear_typeahead(self._messages.input)
        asking: PromptSession[str] = PromptSession(interrupt_exception=Interrupted)
        return (await asking.prompt_async(label, is_password=secret, handle_sigint=False)).strip()


async def _piped_line(label: str) -> str:
    print(label, end="", flush=True)
    line = await anyio.to_thread.run_sync(sys.stdin.buffer.readline)
    print()
    if not line:
        raise EOFError
    return line.decode("utf-8-sig", "replace").rstrip("\r\n")
