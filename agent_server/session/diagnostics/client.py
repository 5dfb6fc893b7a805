"""Our side of the conversation with a language server. Importing this takes half a second."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import anyio
from lsprotocol.converters import get_converter
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCProtocol
from pygls.uris import to_fs_path

from a3s_acp.codec import Json
from a3s_acp.pipes import LinePipe
from a3s_acp.shapes import ShapeError, parse
from agent_server.errors import Failure
from agent_server.session.diagnostics.known import language_id
from agent_server.workspace import lsp_pipe

_MAX_MESSAGE = 8 << 20
_MOST_OPEN = 20
_QUIET_SECONDS = 0.3  # a server that numbers no versions may publish in several steps
_ASK_AGAIN = (-32801, -32802)  # the content was modified; the server cancelled
_TSSERVER = "typescript.tsserverRequest"
_CAPABILITIES = {
    "textDocument": {"publishDiagnostics": {"versionSupport": True}, "diagnostic": {}},
    "workspace": {"configuration": True, "workspaceFolders": True},
    "experimental": {"serverStatusNotification": True},  # rust-analyzer's word that it has loaded
}
_OPTIONS = {"checkOnSave": False, "disableAutomaticTypingAcquisition": True}


class Problem(NamedTuple):
    line: int
    message: str


class _Position(NamedTuple):
    line: int


class _Range(NamedTuple):
    start: _Position


class _Diagnostic(NamedTuple):
    range: _Range
    message: str
    severity: int = 1


class _Protocol(JsonRPCProtocol):
    """Messages stay plain data, so that one odd field does not lose a whole one."""

    notified: Callable[[str, Any], None]

    def structure_message(self, data: dict[str, Any]) -> Any:
        if "jsonrpc" in data:
            data.setdefault("params" if "method" in data else "result", None)
        return super().structure_message(data)

    def handle_message(self, message: Any) -> None:
        if hasattr(message, "id"):
            super().handle_message(message)
        else:
            self.notified(message.method, message.params)


class Client:
    """Make it in a thread; use it on the event loop, for one check at a time."""

    def __init__(self, root: Path, python: str | None) -> None:
        self._root = root
        self._rpc = rpc = JsonRPCClient(_Protocol, get_converter)
        assert isinstance(rpc.protocol, _Protocol)
        rpc.protocol.notified = self._notified
        settings = {"python": {"pythonPath": python}} if python else {}

        @rpc.feature("workspace/configuration")
        def configuration(params: Json) -> list[object]:
            return [settings.get(item.get("section"), {}) for item in params["items"]]

        for method in ("client/registerCapability", "workspace/diagnostic/refresh"):
            rpc.feature(method)(lambda params: None)
        self._can: Json = {}
        self._texts: dict[str, str] = {}  # of the open files, the least recently used first
        self._versions: dict[str, int] = {}
        self._published: dict[str, Json] = {}  # since each was last sent
        self._known: dict[str, list[Problem]] = {}  # since anything was last sent
        self._version, self._loading = 0, False
        self._news: anyio.Event | None = None

    @property
    def open_files(self) -> list[str]:
        return [*self._texts]

    def attach(self, pipe: LinePipe) -> None:
        lsp_pipe.attach(self._rpc.protocol, pipe)

    async def listen(self, pipe: LinePipe) -> str | None:
        report = self._rpc.report_server_error
        return await lsp_pipe.receive(self._rpc.protocol, pipe, _MAX_MESSAGE, report)

    async def initialize(self) -> None:
        folder = {"uri": self._root.as_uri(), "name": self._root.name}
        about = {"processId": None, "rootUri": folder["uri"], "workspaceFolders": [folder]}
        answer = await self._request(
            "initialize", **about, capabilities=_CAPABILITIES, initializationOptions=_OPTIONS
        )
        self._can = answer.get("capabilities") or {}
        self._loading = (answer.get("serverInfo") or {}).get("name") == "rust-analyzer"
        self._notify("initialized")
        self._notify("workspace/didChangeConfiguration", settings={})

    def changed_on_disk(self, kinds: Mapping[str, int]) -> None:
        if kinds:
            changes = [{"uri": Path(path).as_uri(), "type": kind} for path, kind in kinds.items()]
            self._notify("workspace/didChangeWatchedFiles", changes=changes)
            self._known.clear()

    def show(self, path: str, content: str) -> None:
        """From now on the server takes this for the file's text."""
        old, self._texts[path] = self._texts.pop(path, None), content
        if old == content:
            return
        self._versions[path] = self._version = self._version + 1
        self._published.pop(path, None)
        self._known.clear()
        document = {"uri": Path(path).as_uri(), "version": self._version}
        if old is None:
            opened = document | {"languageId": language_id(path), "text": content}
            self._notify("textDocument/didOpen", textDocument=opened)
        else:
            whole = [{"text": content}]
            self._notify("textDocument/didChange", textDocument=document, contentChanges=whole)

    def close(self, path: str) -> None:
        del self._texts[path], self._versions[path]
        self._published.pop(path, None)
        self._known.clear()
        self._notify("textDocument/didClose", textDocument={"uri": Path(path).as_uri()})

    def close_oldest(self) -> None:
        for path in self.open_files[:-_MOST_OPEN]:
            self.close(path)

    async def errors(self, path: str) -> list[Problem]:
        """In the text that was last shown. It waits for as long as the server is silent."""
        while self._loading:
            await self._next_news()
        if path not in self._known:
            try:
                self._known[path] = await self._fetch(path)
            except (ShapeError, LookupError, TypeError):
                raise Failure("its answer is not a list of diagnostics") from None
        return self._known[path]

    async def _fetch(self, path: str) -> list[Problem]:
        uri = Path(path).as_uri()
        if _TSSERVER in (self._can.get("executeCommandProvider") or {}).get("commands", ()):
            return await self._ask_tsserver(uri)
        if self._can.get("diagnosticProvider") is not None:
            found = await self._request("textDocument/diagnostic", textDocument={"uri": uri})
            listed = found["items"]
        else:
            listed = await self._await_published(path)
        errors = (each for each in parse(list[_Diagnostic], listed) if each.severity == 1)
        return [Problem(each.range.start.line + 1, each.message) for each in errors]

    async def _ask_tsserver(self, uri: str) -> list[Problem]:
        """Its language server publishes nothing for a file that stays clean."""
        found = []
        for kind in ("syntactic", "semantic"):
            arguments = [f"{kind}DiagnosticsSync", {"file": uri}]
            asked = {"command": _TSSERVER, "arguments": arguments}
            found += (await self._request("workspace/executeCommand", **asked))["body"]
        return [Problem(e["start"]["line"], e["text"]) for e in found if e["category"] == "error"]

    async def _await_published(self, path: str) -> object:
        while path not in self._published:
            await self._next_news()
        latest = None
        while self._published[path] is not latest:
            if (latest := self._published[path]).get("version") is None:
                await anyio.sleep(_QUIET_SECONDS)
        return self._published[path]["diagnostics"]

    def _notified(self, method: str, params: Any) -> None:
        if method == "experimental/serverStatus":
            self._loading = not params["quiescent"]
        elif method == "textDocument/publishDiagnostics":
            path = os.path.normpath(to_fs_path(params["uri"]) or "")
            if path in self._versions and params.get("version") in (None, self._versions[path]):
                self._published[path] = params
                self._known.pop(path, None)
        if self._news:
            self._news.set()

    async def _next_news(self) -> None:
        self._news = anyio.Event()
        await self._news.wait()

    def _notify(self, method: str, **params: object) -> None:
        self._rpc.protocol.notify(method, params)

    async def _request(self, method: str, **params: object) -> Json:
        while True:
            try:
                answer = await self._rpc.protocol.send_request_async(method, params)
            except JsonRpcException as error:
                if error.code not in _ASK_AGAIN:
                    raise Failure(f"it answered: {error.message[:200]}") from None
                await anyio.sleep(0.05)
            else:
                return answer if isinstance(answer, dict) else {}
