"""pygls's message loop over our pipe, which never blocks the event loop."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

import anyio
from pygls.io_ import run_async
from pygls.protocol import JsonRPCProtocol

from a3s_acp.pipes import LinePipe


class _Input(asyncio.StreamReader):
    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    async def readexactly(self, n: int) -> bytes:
        if n > self._most:
            raise ValueError(f"a message is over the limit of {self._most >> 20} MiB")
        return await super().readexactly(n)


class _Output:
    def __init__(self, pipe: LinePipe) -> None:
        self._pipe = pipe

    def write(self, data: bytes) -> None:
        self._pipe.send(data)

    def close(self) -> None:
        self._pipe.close_output()


def attach(protocol: JsonRPCProtocol, pipe: LinePipe) -> None:
    protocol.set_writer(_Output(pipe))


async def receive(
    protocol: JsonRPCProtocol, pipe: LinePipe, most: int, report: Callable[[Exception, Any], Any]
) -> str | None:
    """Until the input ends. Returns why, if it could no longer be followed."""
    reader, problem = _Input(most), None

    async def feed() -> None:
        while data := await pipe.read():
            reader.feed_data(data)
        reader.feed_eof()

    async with anyio.create_task_group() as feeding:
        feeding.start_soon(feed)
        try:
            await run_async(threading.Event(), reader, protocol, None, report)
        except (ValueError, EOFError) as error:
            problem = str(error)
        feeding.cancel_scope.cancel()
    return problem
