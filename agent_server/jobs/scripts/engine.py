"""The server's end of the processes that run scripts."""

import contextlib
import os
import signal
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import NamedTuple

import anyio

from a3s_acp.codec import Json, dumps, loads
from a3s_acp.shapes import parse
from agent_server.errors import ToolError
from agent_server.workspace.processes import PipedProcess, module_command

_START_SECONDS = 60
_MAX_COMPLAINT = 300


class ScriptFailed(ToolError):
    pass


class Request(NamedTuple):
    id: int
    name: str
    arguments: str  # JSON


class Progress(NamedTuple):
    """What a script did before it had to wait."""

    calls: list[Request] = []
    log: str = ""  # the end of all that it has printed
    value: str | None = None  # JSON, once it has returned
    error: str | None = None


class Engine:
    def __init__(self, environment: Mapping[bytes, bytes]) -> None:
        command = module_command("agent_server.jobs.scripts.worker")
        self._complaint = b""
        self._process = PipedProcess(command, Path("/"), environment, self._note)
        self._pipe = self._process.pipe
        self._lines = self._pipe.lines()

    async def until_ready(self) -> None:
        with anyio.move_on_after(_START_SECONDS):
            await self._progress()
            return
        raise ScriptFailed(f"The JavaScript engine did not start in {_START_SECONDS} s.")

    async def start(self, source: str, inputs: object, history: bytes) -> Progress:
        """A workflow's `history` is JSON already, as it is too large to encode for each step."""
        opening = b'%s\n{"inputs":%s,"history":%s}\n' % (dumps(source), dumps(inputs), history)
        self._pipe.send(opening)
        return await self._progress()

    async def tell(self, message: Json) -> Progress:
        self._pipe.send(dumps(message) + b"\n")
        return await self._progress()

    async def close(self) -> None:
        self._pipe.close_output()
        if self._process.exit_code is None:
            os.kill(self._process.pid, signal.SIGKILL)
        with anyio.CancelScope(shield=True):
            await self._process.wait()
        self._process.close()
        self._process.close_pipe()

    def _note(self, data: bytes) -> None:
        self._complaint = (self._complaint + data)[-_MAX_COMPLAINT:]

    async def _progress(self) -> Progress:
        if (line := await anext(self._lines, None)) is None:
            await self._process.wait()
            said = self._complaint.decode(errors="replace").strip()
            code = self._process.exit_code
            raise ScriptFailed(f"The JavaScript engine ended with code {code}. {said}".strip())
        try:
            return parse(Progress, loads(line) if isinstance(line, bytes) else None)
        except ValueError:
            raise ScriptFailed("The script has changed built-ins that `ctx` relies on.") from None


class Engines:
    """Those of one tool call. Each script gets a fresh context, in a process that may be used."""

    def __init__(self, environment: Mapping[bytes, bytes]) -> None:
        self._environment = environment
        self._idle: list[Engine] = []

    @contextlib.asynccontextmanager
    async def one(self) -> AsyncIterator[Engine]:
        is_new = not self._idle
        engine = Engine(self._environment) if is_new else self._idle.pop()
        try:
            if is_new:
                await engine.until_ready()
            yield engine
        except BaseException:
            await engine.close()
            raise
        self._idle.append(engine)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().close()
