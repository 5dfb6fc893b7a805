"""Lines from the user, as the terminal or a pipe delivers them."""

import asyncio
import os
import select
import signal
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

import anyio

from a3s_acp.jsonrpc import Code, RpcError
from terminal_client.inert import inert

BACKGROUND = "/bg"

_STDIN = 0
_LOCAL_FLAGS = 3  # in a terminal's attributes
_MAX_LINE = 16 << 20
_PASTE_SECONDS = 0.05
_TERMINAL_LINE = 4095  # bytes; Linux drops the rest of a longer line without a word


class Interrupted(Exception):
    """Ctrl+C at a prompt."""


class Keyboard:
    """Raises EOFError at Ctrl+D, and Interrupted at Ctrl+C."""

    hint = "Ctrl+C interrupts, Ctrl+D leaves"

    def __init__(self) -> None:
        self.is_terminal = os.isatty(_STDIN)
        self.commands: set[str] = set()  # the names to complete
        self.on_interrupt: Callable[[], None] = lambda: None  # Ctrl+C while nothing is asked
        self.on_background: Callable[[], object] = lambda: None  # /bg while the agent works
        self._unread, self._is_watching = bytearray(), False
        self._waiting: anyio.CancelScope | None = None
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self._interrupt)

    async def message(self) -> str:
        lines = [await self._line("> ")]
        # Nobody types this fast, so the lines were pasted and belong together.
        with suppress(EOFError):
            while self.is_terminal and (b"\n" in self._unread or _has_input(_PASTE_SECONDS)):
                lines.append(await self._line(""))
        if self.is_terminal and any(len(line.encode()) >= _TERMINAL_LINE for line in lines):
            print("Not sent: the terminal cut a line at 4,095 bytes. Put long text in a file.")
            return ""
        return "\n".join(lines)

    async def answer(self, label: str, secret: bool = False) -> str:
        self._drop_typed_ahead()
        with self._without_echo() if secret else nullcontext():
            return (await self._line(label, secret)).strip()

    def set_working(self, working: bool) -> None:
        """Told whenever the agent starts work, and when it stops or asks something."""
        loop = asyncio.get_running_loop()
        if self._is_watching:
            loop.remove_reader(_STDIN)
        self._is_watching = working and self.is_terminal
        if self._is_watching:
            loop.add_reader(_STDIN, self._watch)

    def _watch(self) -> None:
        """The terminal hands over whole lines. All but /bg wait for the next prompt."""
        line = b""
        with suppress(OSError):  # the terminal was closed
            line = os.read(_STDIN, 1 << 16) if _has_input(0) else b""
        if line.strip() == BACKGROUND.encode():
            self.on_background()
        elif line and len(self._unread) < _MAX_LINE:
            self._unread += line
        else:
            Keyboard.set_working(self, False)

    def _drop_typed_ahead(self) -> None:
        """What was typed before a question appeared must not answer it."""
        if self.is_terminal:
            termios.tcflush(_STDIN, termios.TCIFLUSH)
            self._unread.clear()

    @contextmanager
    def _without_echo(self) -> Iterator[None]:
        if not self.is_terminal:
            yield
            return
        before, quiet = termios.tcgetattr(_STDIN), termios.tcgetattr(_STDIN)
        quiet[_LOCAL_FLAGS] &= ~termios.ECHO
        termios.tcsetattr(_STDIN, termios.TCSANOW, quiet)
        try:
            yield
        finally:
            with suppress(termios.error):  # the terminal was closed
                termios.tcsetattr(_STDIN, termios.TCSANOW, before)

    def _interrupt(self) -> None:
        if self._waiting:
            self._waiting.cancel()
        else:
            self.on_interrupt()

    async def _line(self, label: str, secret: bool = False) -> str:
        print(label, end="", flush=True)
        try:
            while b"\n" not in self._unread:
                if len(self._unread) > _MAX_LINE:
                    raise RpcError(Code.INVALID_PARAMS, f"A line is over {_MAX_LINE >> 20} MiB.")
                if not (data := await self._read()):
                    break
                self._unread += data
            if not self._unread:
                raise EOFError
        except BaseException:
            print(flush=True)
            raise
        first, _, self._unread = self._unread.partition(b"\n")
        line = first.decode("utf-8-sig", "replace").removesuffix("\r")
        if secret or not self.is_terminal:
            print("" if secret else inert(line), flush=True)
        return line

    async def _read(self) -> bytes:
        if not _has_input(0):  # a file always has, and cannot be waited for
            try:
                with anyio.CancelScope() as waiting:
                    self._waiting = waiting
                    await anyio.wait_readable(_STDIN)
            finally:
                self._waiting = None
            if waiting.cancelled_caught:
                raise Interrupted
        return os.read(_STDIN, 1 << 16)


def _has_input(within: float) -> bool:
    return bool(select.select([_STDIN], [], [], within)[0])
