"""The editor's open documents, and positions in them.

pygls has its own, but also ends lines at form feeds and U+2028, which shifts every later position.
"""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import anyio
from lsprotocol import types as lsp
from pygls.uris import to_fs_path

from agent_server.errors import BadInput
from agent_server.workspace.text import differences

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def path_of(uri: str) -> Path | None:
    """With links resolved, as tools get their paths. None if it is no file's."""
    path = to_fs_path(uri)
    return Path(os.path.realpath(path)) if path and "\0" not in path else None


def _split(text: str) -> list[str]:
    """Lines with their ends. After a final end comes an empty line, where a cursor can be."""
    lines = _LINE.findall(text)
    return lines[:-1] if text and text[-1] not in "\r\n" else lines


class Document:
    """One version of a buffer. It never changes."""

    def __init__(self, uri: str, text: str, version: int | None, encoding: str) -> None:
        self.uri, self.text, self.version, self.encoding = uri, text, version, encoding
        self._codec, self._unit = _CODECS[encoding]

    @cached_property
    def path(self) -> Path | None:
        return path_of(self.uri)

    @cached_property
    def lines(self) -> list[str]:
        return _split(self.text)

    @cached_property
    def starts(self) -> list[int]:
        """The offset of each line, and then of the text's end."""
        return [0, *accumulate(map(len, self.lines))]

    def with_text(self, text: str, version: int | None = None) -> "Document":
        return Document(self.uri, text, version, self.encoding)

    def after(self, params: lsp.DidChangeTextDocumentParams) -> "Document":
        """Splits only the changed lines, since a rename or a formatter sends hundreds at once."""
        lines = [*self.lines]
        for change in params.content_changes:
            if not isinstance(change, lsp.TextDocumentContentChangePartial):
                lines = _split(change.text)
                continue
            ends = (self._locate(lines, each) for each in (change.range.start, change.range.end))
            (first, start), (last, end) = sorted(ends)
            above = max(first - 1, 0)  # its CR may be about to get an LF
            kept = "".join(lines[above:first]) + lines[first][:start]
            new = _split(kept + change.text + lines[last][end:])
            lines[above : last + 1] = new if last == len(lines) - 1 else new[:-1]
        document = self.with_text("".join(lines), params.text_document.version)
        document.lines = lines
        return document

    def offset(self, position: lsp.Position) -> int:
        line, column = self._locate(self.lines, position)
        return self.starts[line] + column

    def _locate(self, lines: list[str], position: lsp.Position) -> tuple[int, int]:
        """A position past the end of its line, or of the text, means that end."""
        if position.line >= len(lines):
            return len(lines) - 1, len(lines[-1])
        units = lines[position.line].rstrip("\r\n").encode(self._codec, "replace")
        before = units[: position.character * self._unit].decode(self._codec, "ignore")
        return position.line, len(before)

    def line_at(self, offset: int) -> int:
        return min(bisect_right(self.starts, offset), len(self.lines)) - 1

    def position(self, offset: int) -> lsp.Position:
        line = self.line_at(offset)
        units = self.text[self.starts[line] : offset].encode(self._codec, "replace")
        return lsp.Position(line, len(units) // self._unit)

    def range(self, start: int, end: int) -> lsp.Range:
        return lsp.Range(self.position(start), self.position(end))

    def span(self, place: lsp.Range) -> tuple[int, int]:
        start, end = sorted([self.offset(place.start), self.offset(place.end)])
        return start, end

    def line_span(self, first: int, last: int) -> tuple[int, int]:
        """These lines, without the white space around them."""
        start, end = self.starts[first], self.starts[last + 1]
        content = self.text[start:end]
        if not content.strip():
            return start, start
        return end - len(content.lstrip()), start + len(content.rstrip())

    def changes_to(self, new: "Document") -> Iterator[tuple[int, int, str]]:
        """Each stretch that differs: its start, its end, and what takes its place."""
        for first, beyond, new_first, new_beyond in differences(self.lines, new.lines):
            start, end = self.starts[first], self.starts[beyond]
            removed, added = self.text[start:end], "".join(new.lines[new_first:new_beyond])
            head = _shared_length(removed, added, "\r")
            tail = _shared_length(removed[head:][::-1], added[head:][::-1], "\n")
            if removed != added:
                yield start + head, end - tail, added[head : len(added) - tail]


def _shared_length(one: str, other: str, half_of_crlf: str) -> int:
    """Of their common start, short of a place inside a CRLF, which no position can name."""
    shared = os.path.commonprefix([one, other])  # noqa: RUF071
    return len(shared.removesuffix(half_of_crlf))


class Documents:
    def __init__(self) -> None:
        self.encoding = "utf-16"
        self._open: dict[str, Document] = {}
        self._changed = anyio.Event()

    def find(self, uri: str) -> Document | None:
        """Editors spell one file's URI in several ways."""
        return self._open.get(uri) or self.at(path_of(uri))

    def get(self, uri: str) -> Document:
        if document := self.find(uri):
            return document
        raise BadInput(f"{uri[:300]} is not open in the editor.")

    def at(self, path: Path | None) -> Document | None:
        return next((each for each in self._open.values() if path and each.path == path), None)

    def paths(self) -> list[Path]:
        return [path for each in self._open.values() if (path := each.path)]

    def open(self, item: lsp.TextDocumentItem) -> Document:
        return self._put(Document(item.uri, item.text, item.version, self.encoding))

    def change(self, params: lsp.DidChangeTextDocumentParams) -> Document:
        return self._put(self.get(params.text_document.uri).after(params))

    def close(self, uri: str) -> None:
        self._open.pop(uri, None)

    async def next_change(self) -> None:
        await self._changed.wait()

    def _put(self, document: Document) -> Document:
        self._open[document.uri] = document
        self._changed.set()
        self._changed = anyio.Event()
        return document
