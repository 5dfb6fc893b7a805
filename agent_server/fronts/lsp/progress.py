"""One piece of work in the editor's status line."""

import contextlib

from lsprotocol import types as lsp

from agent_server.errors import ToolError
from agent_server.facts.types import new_id
from agent_server.fronts.lsp.client import Client, plain

_MAX_MESSAGE = 120


class Progress:
    def __init__(self, client: Client, token: lsp.ProgressToken | None) -> None:
        """`token` is the one that came with the request, if any did."""
        self._client, self.token = client, token
        self._showing: str | None = None

    async def begin(self, title: str) -> None:
        if self.token is None and self._client.can("window.work_done_progress"):
            params = lsp.WorkDoneProgressCreateParams(new_id())
            with contextlib.suppress(ToolError):
                await self._client.call(lsp.WINDOW_WORK_DONE_PROGRESS_CREATE, params)
                self.token = params.token
        self._showing = ""
        self._send(lsp.WorkDoneProgressBegin(title=title, cancellable=True))

    def report(self, message: str) -> None:
        if message != self._showing:
            self._showing = message
            line = plain(" ".join(message.split()))[:_MAX_MESSAGE]
            self._send(lsp.WorkDoneProgressReport(message=line, cancellable=True))

    def end(self) -> None:
        if self._showing is not None:
            self._send(lsp.WorkDoneProgressEnd())

    def _send(self, value: object) -> None:
        if self.token is not None:
            self._client.notify(lsp.PROGRESS, lsp.ProgressParams(self.token, value))
