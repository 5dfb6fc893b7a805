"""A server that we start, and talk to on its standard input and output."""

import os
from collections.abc import AsyncIterator, Callable, Mapping

import anyio

from a3s_acp.pipes import Oversized
from agent_server.config.mcp import ServerSpec
from agent_server.config.places import Places
from agent_server.errors import Failure
from agent_server.remote.failures import Unreachable
from agent_server.remote.mcp.transport import Transport
from agent_server.workspace.processes import PipedProcess, env_outside

_EXIT_SECONDS = 0.5


class Stdio(Transport):
    def __init__(
        self,
        spec: ServerSpec,
        places: Places,
        environment: Mapping[bytes, bytes],
        log: Callable[[bytes], None],
    ) -> None:
        """`log` gets its standard error, and the lines of its output that are no messages."""
        super().__init__()
        self._log = log
        if not spec.settings.command:
            raise Failure("it has no command")
        folder = spec.folder(places)
        try:
            if spec.starts_apart:
                folder.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
                folder.mkdir(parents=True, exist_ok=True)
            env = _environment(spec, places, environment)
            self._process = PipedProcess(spec.argv(places), folder, env, log)
        except (OSError, ValueError) as error:
            why = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
            raise Failure(f"it cannot be started: {why}") from None
        self._pipe = self._process.pipe

    async def lines(self) -> AsyncIterator[bytes | Oversized]:
        async for line in self._pipe.lines():
            if isinstance(line, Oversized) or b'"jsonrpc"' in line:
                yield line
            else:
                self._log(line + b"\n")

    def send(self, line: bytes) -> None:
        self._pipe.send(line)

    async def drain(self) -> None:
        """A pipe keeps its order."""

    async def why_closed(self) -> Failure:
        with anyio.move_on_after(_EXIT_SECONDS):
            await self._process.wait()
        code = self._process.exit_code
        return Unreachable("it closed its output" if code is None else f"it exited with {code}")

    async def close(self) -> None:
        """Call once nothing reads the lines. The end of its input is its cue to exit."""
        self._pipe.close_output()
        with anyio.move_on_after(_EXIT_SECONDS):
            await self._process.wait()
        await self._process.stop()
        self._process.close_pipe()


def _environment(
    spec: ServerSpec, places: Places, inherited: Mapping[bytes, bytes]
) -> dict[bytes, bytes]:
    env = dict(inherited)
    if spec.project is None and (spec.starts_apart or spec.folder(places) != places.cwd):
        # It starts for any project, trusted or not, whose files must not stand in for it.
        env = env_outside([str(places.root)], env)
    env[b"PWD"] = os.fsencode(spec.folder(places))
    return env | {os.fsencode(k): os.fsencode(v) for k, v in spec.settings.env.items()}
