"""An editor made of pytest-lsp's client, with buffers that take workspace edits.

Its arithmetic on positions is its own, so that it can disagree with the server's.
"""

import asyncio
import contextlib
import functools
import re
import subprocess
import sys
import threading
from pathlib import Path

from lsprotocol import types as lsp
from pygls.io_ import run_async
from pygls.protocol import default_converter
from pygls.uris import to_fs_path
from pytest_lsp import LanguageClient, client_capabilities
from pytest_lsp.client import register_lsp_features

from support import warm
from support.world import A3S

_UNITS = {
    "utf-8": lambda text: len(text.encode()),
    "utf-16": lambda text: sum(1 + (ord(character) > 0xFFFF) for character in text),
    "utf-32": len,
}


@functools.cache
def _converter():
    """lsprotocol's own takes every code action that has a command for a bare command."""
    converter = default_converter()

    def action(data, _):
        is_bare = isinstance(data["command"], str)
        return converter.structure(data, lsp.Command if is_bare else lsp.CodeAction)

    converter.register_structure_hook(lsp.Command | lsp.CodeAction, action)
    return converter


async def until(condition):
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


@contextlib.asynccontextmanager
async def editing(world, *flags, like="neovim@v0.11.0", encoding="utf-16", folders=None):
    """`like` is the capabilities to declare, or the name of a real editor that has them."""
    editor = Editor(world, encoding)
    capabilities = client_capabilities(like) if isinstance(like, str) else like
    capabilities.general = lsp.GeneralClientCapabilities(position_encodings=[encoding])
    folders = [lsp.WorkspaceFolder(each.as_uri(), each.name) for each in folders or [world.work]]
    async with _connected(editor.client, world, [A3S, "code", "lsp", *flags]):
        params = lsp.InitializeParams(capabilities, workspace_folders=folders)
        editor.server = (await editor.client.initialize_session(params)).capabilities
        yield editor
        await editor.client.shutdown_session()


@contextlib.asynccontextmanager
async def _connected(client, world, command):
    """As `client.start_io`, but from the warm parent, which saves most of a test's time."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": sys.__stderr__}
    server = warm.Process(command, cwd=world.root, env=world.env, **streams)
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), server.stdout)
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, server.stdin)
    client.protocol.set_writer(writer)
    listening = asyncio.create_task(run_async(threading.Event(), reader, client.protocol))
    try:
        yield
        await listening
        assert server.wait() == 0
    finally:
        server.kill()
        writer.close()
        await listening


class Buffer:
    def __init__(self, editor, uri, text):
        self._editor, self.uri, self.text, self.version = editor, uri, text, 1
        self.id = lsp.TextDocumentIdentifier(uri)
        editor.client.text_document_did_open(
            lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "text", 1, text))
        )

    def position(self, offset):
        *above, line = re.split(r"\r\n|\r|\n", self.text[:offset])
        return lsp.Position(len(above), _UNITS[self._editor.encoding](line))

    def range(self, part):
        start = self.text.index(part)
        return lsp.Range(self.position(start), self.position(start + len(part)))

    def span(self, place):
        """Fails for a position that is inside a character or a CRLF."""
        inside_crlf = {found.start() + 1 for found in re.finditer("\r\n", self.text)}
        offsets = [n for n in range(len(self.text) + 1) if n not in inside_crlf]
        positions = [*map(self.position, offsets)]
        return offsets[positions.index(place.start)], offsets[positions.index(place.end)]

    def at(self, place):
        return self.text[slice(*self.span(place))]

    def type(self, old, new):
        self.apply([lsp.TextEdit(self.range(old), new)])

    def apply(self, edits):
        changes = []
        for edit in reversed(edits):
            start, end = self.span(edit.range)
            self.text = self.text[:start] + edit.new_text + self.text[end:]
            changes.append(lsp.TextDocumentContentChangePartial(edit.range, edit.new_text))
        self.version += 1
        named = lsp.VersionedTextDocumentIdentifier(self.version, self.uri)
        self._editor.client.text_document_did_change(
            lsp.DidChangeTextDocumentParams(named, changes)
        )

    def close(self):
        self._editor.client.text_document_did_close(lsp.DidCloseTextDocumentParams(self.id))

    async def diagnostics(self):
        """Those for the present version."""
        published = self._editor.published
        await until(lambda: self.uri in published and published[self.uri].version == self.version)
        return published[self.uri].diagnostics

    async def marked(self):
        return [(self.at(each.range), each.message) for each in await self.diagnostics()]

    async def actions(self, place, diagnostics=(), **context):
        context = lsp.CodeActionContext([*diagnostics], **context)
        params = lsp.CodeActionParams(self.id, place, context)
        offered = await self._editor.client.text_document_code_action_async(params)
        return {action.title: action for action in offered}


class Editor:
    """`answer` gets each message request, and returns a button's title or None."""

    def __init__(self, world, encoding):
        self.world, self.encoding = world, encoding
        self.client = LanguageClient(converter_factory=_converter)
        register_lsp_features(self.client)
        self.buffers, self.published, self.edits, self.questions = {}, {}, [], []
        self.answer = lambda question: question.actions[0].title
        self.before_edit = lambda: None
        self.admits_refusal = True
        self.client.protocol.fm.features.update(
            {
                lsp.WORKSPACE_APPLY_EDIT: self._apply,
                lsp.WINDOW_SHOW_MESSAGE_REQUEST: self._ask,
                lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS: lambda p: self.published.update({p.uri: p}),
            }
        )

    def open(self, name, text, saved=None):
        """A file whose buffer holds `text`. On disk it has `saved`, by default the same."""
        return self.open_uri(self.world.write(name, saved or text).as_uri(), text)

    def open_uri(self, uri, text):
        self.buffers[uri] = Buffer(self, uri, text)
        return self.buffers[uri]

    async def run(self, command, buffer, *script, **arguments):
        return await self.choose(
            lsp.Command("", command, arguments=[{"uri": buffer.uri, **arguments}]), *script
        )

    async def choose(self, action, *script):
        """Run a code action, while the model plays `script`."""
        self.world.model.play(script)
        command = action.command if isinstance(action, lsp.CodeAction) else action
        params = lsp.ExecuteCommandParams(command.command, command.arguments)
        return await self.client.workspace_execute_command_async(params)

    @property
    def messages(self):
        return [each.message for each in self.client.messages]

    def shown(self, index=-1):
        return Path(to_fs_path(self.client.shown_documents[index].uri)).read_text()

    @property
    def prompt(self):
        """All that the model was sent in the last request."""
        return "\n".join(
            str(m["content"]) for m in self.world.model.requests[-1].json()["messages"]
        )

    async def _ask(self, question):
        self.questions.append(question)
        title = self.answer(question)
        title = await title if asyncio.isfuture(title) else title
        return title and lsp.MessageActionItem(title)

    def _apply(self, params):
        self.edits.append(params.edit)
        self.before_edit()
        for uri, edits in (params.edit.changes or {}).items():
            self.buffers[uri].apply(edits)
        for change in params.edit.document_changes or ():
            if isinstance(change, lsp.CreateFile):
                Path(to_fs_path(change.uri)).touch(exist_ok=False)
                self.open_uri(change.uri, "")
                continue
            buffer = self.buffers[change.text_document.uri]
            if change.text_document.version not in (None, buffer.version):
                return lsp.ApplyWorkspaceEditResult(not self.admits_refusal, "it is outdated")
            buffer.apply(change.edits)
        return lsp.ApplyWorkspaceEditResult(True)
