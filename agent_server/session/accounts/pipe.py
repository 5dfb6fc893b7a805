"""A program that we exchange lines of JSON with."""

import asyncio
import os
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from a3s_acp.codec import Json, dumps, loads_fragment
from agent_server.models.failures import ProviderError
from agent_server.models.http import IF_SLOW
from agent_server.workspace.processes import Process

_MAX_UNREAD = 256 << 20


class Pipe:
    def __init__(self, argv: Sequence[str], env: Mapping[bytes, bytes], patience: float) -> None:
        self.unread: deque[Json] = deque()
        self.ended = False
        self._name, self._patience = Path(argv[0]).name, patience
        self._loop, self._arrived = asyncio.get_running_loop(), asyncio.Event()
        self._line, self._unsent, self._unread_bytes = bytearray(), bytearray(), 0
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        theirs, self._input = os.pipe()
        try:
            # In the root folder, it finds no project whose settings it might follow.
            self._process = Process(argv, Path("/"), env, self._take, self._errors.fileno(), theirs)
        except OSError as error:
            os.close(self._input)
            raise ProviderError("fatal", f"Cannot run {argv[0]}: {error.strerror}") from None
        finally:
            os.close(theirs)
        os.set_blocking(self._input, False)

    def send(self, message: Json) -> None:
        self._unsent += dumps(message) + b"\n"
        self._write()

    async def receive(self) -> Json:
        while not self.unread:
            self._unread_bytes = 0
            if self.ended:
                self._errors.seek(max(0, os.fstat(self._errors.fileno()).st_size - 600))
                said = " ".join(self._errors.read().decode(errors="replace").split())
                cause = f"The {self._name} CLI stopped: {said or 'it gave no reason'}"
                raise ProviderError("fatal", cause, "Try again; if it goes on, update the CLI.")
            self._arrived.clear()
            with anyio.move_on_after(self._patience) as silence:
                await self._arrived.wait()
            if silence.cancelled_caught:
                cause = f"The {self._name} CLI was silent for {self._patience:g} s"
                raise ProviderError("transient", cause, IF_SLOW)
        return self.unread.popleft()

    async def close(self) -> None:
        self._loop.remove_writer(self._input)
        await self._process.stop()
        os.close(self._input)
        self._errors.close()

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._input, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # `receive` reports why
            self._unsent.clear()
        if self._unsent:
            self._loop.add_writer(self._input, self._write)
        else:
            self._loop.remove_writer(self._input)

    def _take(self, data: bytes) -> None:
        self._arrived.set()
        self._unread_bytes += len(data)
        self.ended |= not data or self._unread_bytes > _MAX_UNREAD
        if self.ended:
            return
        *endings, rest = data.split(b"\n")
        for ending in endings:
            with suppress(ValueError):  # a launcher may print a banner
                if isinstance(message := loads_fragment(bytes(self._line + ending)), dict):
                    self.unread.append(message)
            self._line.clear()
        self._line += rest
