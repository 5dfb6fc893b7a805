"""A session's `Editor`: it reads open documents, and changes them by workspace edit."""

from pathlib import Path

import anyio
import anyio.to_thread
from lsprotocol import types as lsp

from agent_server.errors import ToolError
from agent_server.fronts.lsp.client import Client
from agent_server.fronts.lsp.documents import Document, Documents
from agent_server.workspace import text

_REPORT_SECONDS = 10  # editors hold back didChange for a moment
_REDO = "Read it again and redo the edit."


class Buffers:
    def __init__(self, client: Client, documents: Documents, root: Path) -> None:
        self._client, self._documents, self._root = client, documents, root
        self._last_read: dict[Path, Document | None] = {}
        self._unreported: dict[Path, Document] = {}  # new files that the editor keeps to itself

    def open_files(self) -> list[Path]:
        return self._documents.paths()

    async def read(self, path: Path) -> str | None:
        document = self._last_read[path] = self._buffer(path)
        return document.text if document else None

    async def write(self, path: Path, content: str) -> bool:
        old = self._buffer(path)
        if old:
            await self._change(path, old, content)
        elif not path.exists() and self._can_create(path):
            await self._create(path, content)
        else:
            return False  # a closed file has no version to hold an edit to
        return True

    def _buffer(self, path: Path) -> Document | None:
        return self._documents.at(path) or self._unreported.get(path)

    def _can_create(self, path: Path) -> bool:
        operations = self._client.can("workspace.workspace_edit.resource_operations") or ()
        return lsp.ResourceOperationKind.Create in operations and path.is_relative_to(self._root)

    async def _create(self, path: Path, content: str) -> None:
        empty = Document(path.as_uri(), "", None, self._documents.encoding)
        await self._change(path, empty, content, lsp.CreateFile(empty.uri))
        # In Neovim an empty buffer has a line already, which is now left over at the end.
        if content.endswith("\n") and await self.read(path) == content + "\n":
            await self.write(path, content)
        await self._client.show(path)

    async def _change(
        self, path: Path, old: Document, content: str, *first: lsp.CreateFile
    ) -> None:
        if not self._client.can("workspace.apply_edit"):
            raise ToolError("This editor takes no edits. Give the change in your answer instead.")
        new, edits = await anyio.to_thread.run_sync(_work_out, old, content)
        if self._buffer(path) is not self._last_read.get(path):
            raise ToolError(f"{path} changed in the editor, so nothing was written. {_REDO}")
        params = lsp.ApplyWorkspaceEditParams(self._workspace_edit(old, edits, first), "a3s")
        answer = await self._client.call(lsp.WORKSPACE_APPLY_EDIT, params)
        if not (answer and answer.applied):
            reason = (answer and answer.failure_reason) or "the buffer may have changed"
            raise ToolError(f"The editor did not apply the edit to {path}: {reason}. {_REDO}")
        await self._confirm(path, old, new)

    def _workspace_edit(
        self, old: Document, edits: list[lsp.TextEdit], first: tuple[lsp.CreateFile, ...]
    ) -> lsp.WorkspaceEdit:
        # Neovim takes document changes, but declares only the operations that go in them.
        abilities = ("document_changes", "resource_operations")
        if not any(self._client.can(f"workspace.workspace_edit.{name}") for name in abilities):
            return lsp.WorkspaceEdit(changes={old.uri: edits})
        versioned = lsp.OptionalVersionedTextDocumentIdentifier(old.uri, old.version)
        return lsp.WorkspaceEdit(document_changes=[*first, lsp.TextDocumentEdit(versioned, edits)])

    async def _confirm(self, path: Path, old: Document, new: Document) -> None:
        """Neovim answers "applied" also when it has dropped an edit for an older version."""
        with anyio.move_on_after(_REPORT_SECONDS):
            while (now := self._documents.at(path)) and _lags(now, old, new):
                await self._documents.next_change()
        if now is None:
            self._unreported[path] = new
        elif text.clean(now.text).rstrip("\n") != text.clean(new.text).rstrip("\n"):
            raise ToolError(
                f"The editor's text of {path} is not what this edit should give. The user may "
                "have typed meanwhile. Read it again to see whether the edit is in."
            )


def _lags(now: Document, old: Document, new: Document) -> bool:
    """An editor reports a file that it has just created as empty, or as one empty line."""
    return now.text != new.text and (now.text == old.text or not (old.text or now.text.strip()))


def _work_out(old: Document, content: str) -> tuple[Document, list[lsp.TextEdit]]:
    """The buffer keeps its own line ends, which need not be those of the file on disk."""
    new = old.with_text(text.restore(old.text, content) if old.text else content)
    changes = old.changes_to(new)
    return new, [lsp.TextEdit(old.range(start, end), added) for start, end, added in changes]
