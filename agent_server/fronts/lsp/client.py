"""What we ask of the editor and show in it, within what it says that it can do."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anyio
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from agent_server.errors import ToolError
from agent_server.facts.types import new_id
from agent_server.masking import mask

_ANSWER_SECONDS = 30
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Some editors draw messages on a terminal, and some make `[a](command:b)` a live link."""
    return _UNPRINTABLE.sub("\ufffd", mask(text).replace("\r\n", "\n")).replace("](", "] (")


class Client:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._warned: set[str] = set()

    def can(self, capability: str) -> Any:
        """By its dotted name. None if it is not declared."""
        found: Any = self._server.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return found

    def notify(self, method: str, params: object) -> None:
        self._server.protocol.notify(method, params)

    def say(self, text: str, kind: lsp.MessageType = lsp.MessageType.Info) -> None:
        self.notify(lsp.WINDOW_SHOW_MESSAGE, lsp.ShowMessageParams(kind, plain(text)))

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.say(text, lsp.MessageType.Warning)

    def log(self, text: str) -> None:
        params = lsp.LogMessageParams(lsp.MessageType.Info, plain(text))
        self.notify(lsp.WINDOW_LOG_MESSAGE, params)

    def publish(self, uri: str, version: int | None, found: list[lsp.Diagnostic]) -> None:
        params = lsp.PublishDiagnosticsParams(uri, found, version)
        self.notify(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)

    async def choose(self, text: str, choices: Sequence[str]) -> str | None:
        """None if the editor cannot ask; empty if the user dismisses the question."""
        by_title = {plain(choice): choice for choice in choices}
        items = [*map(lsp.MessageActionItem, by_title)]
        params = lsp.ShowMessageRequestParams(lsp.MessageType.Info, plain(text), items)
        try:
            answer = await self._request(lsp.WINDOW_SHOW_MESSAGE_REQUEST, params)
        except JsonRpcException:
            return None
        return by_title.get(answer.title, "") if answer else ""

    async def show(self, path: Path) -> bool:
        if not self.can("window.show_document.support"):
            return False
        params = lsp.ShowDocumentParams(path.as_uri(), take_focus=True)
        try:
            answer = await self.call(lsp.WINDOW_SHOW_DOCUMENT, params)
        except ToolError:
            return False
        return bool(answer and answer.success)

    async def call(self, method: str, params: object) -> Any:
        """A request that the editor answers by itself."""
        try:
            with anyio.move_on_after(_ANSWER_SECONDS):
                return await self._request(method, params)
        except JsonRpcException as error:
            raise ToolError(f"The editor refused {method}: {error.message}") from None
        raise ToolError(f"The editor did not answer {method} within {_ANSWER_SECONDS} s.")

    async def _request(self, method: str, params: object) -> Any:
        request_id = new_id()
        try:
            return await self._server.protocol.send_request_async(method, params, request_id)
        except anyio.get_cancelled_exc_class():
            self.notify(lsp.CANCEL_REQUEST, lsp.CancelParams(request_id))
            raise
