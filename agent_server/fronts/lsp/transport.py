"""pygls's message loop over our pipe, which never blocks the event loop."""

import asyncio
import threading

import anyio
from lsprotocol import types as lsp
from pygls.io_ import run_async
from pygls.lsp.server import LanguageServer

from a3s_acp.pipes import LinePipe

_MAX_MESSAGE = 128 << 20


class _Input(asyncio.StreamReader):
    async def readexactly(self, n: int) -> bytes:
        if n > _MAX_MESSAGE:
            raise ValueError(f"a message is over the limit of {_MAX_MESSAGE >> 20} MiB")
        return await super().readexactly(n)


class _Output:
    def __init__(self, pipe: LinePipe) -> None:
        self._pipe = pipe

    def write(self, data: bytes) -> None:
        self._pipe.send(data)

    def close(self) -> None:
        self._pipe.close_output()


async def exchange(server: LanguageServer, pipe: LinePipe) -> None:
    """Until the input ends, or can no longer be followed."""
    reader, protocol = _Input(), server.protocol
    protocol.set_writer(_Output(pipe))

    async def feed() -> None:
        while data := await pipe.read():
            reader.feed_data(data)
        reader.feed_eof()

    async with anyio.create_task_group() as feeding:
        feeding.start_soon(feed)
        try:
            await run_async(threading.Event(), reader, protocol, None, server.report_server_error)
        except (ValueError, EOFError) as error:
            message = f"a3s stops, because it cannot read its input: {error}"
            server.window_show_message(lsp.ShowMessageParams(lsp.MessageType.Error, message))
        feeding.cancel_scope.cancel()
