"""Completion and hover in a config file, from the settings' types and never from their values."""

import json
import re
from typing import Any, NamedTuple

from lsprotocol import types as lsp

from a3s_acp.shapes import fields
from agent_server.config import acl
from agent_server.config.describing import (
    block_of,
    choices_of,
    describe,
    kind_of,
    label_shape,
    resolve,
    settings_of,
    shape_of,
)
from agent_server.config.schema import UNUSED, Settings
from agent_server.fronts.lsp.documents import Document

_WORD = re.compile(r"\w*")


class _Place(NamedTuple):
    """Where a word begins."""

    record: Any  # of the enclosing block; None if that is no block of settings
    name: str | None = None  # of the setting whose label or value it is
    assigned: bool = False  # it comes after the =
    quoted: bool = False


def complete(
    document: Document, position: lsp.Position, markup: lsp.MarkupKind
) -> list[lsp.CompletionItem]:
    start, end = _word_at(document, position)
    record, name, assigned, quoted = _place(document.text, start)
    if record is None:
        return []

    def item(label: str, new: str, kind: lsp.CompletionItemKind) -> lsp.CompletionItem:
        edit = lsp.TextEdit(document.range(start, end), new)
        return lsp.CompletionItem(label, kind=kind, text_edit=edit)

    if name:
        shape = shape_of(record, name)
        values = choices_of(shape if assigned else label_shape(shape))
        spell = str if quoted else json.dumps
        kind = lsp.CompletionItemKind.EnumMember
        return [item(json.dumps(each).strip('"'), spell(each), kind) for each in values]
    items = []
    is_alone = not document.text[end : document.starts[document.line_at(end) + 1]].strip()
    for setting in [] if quoted else settings_of(record):
        shape = shape_of(record, setting)
        new = setting + (" " if block_of(shape) else " = ") * is_alone
        items.append(entry := item(setting, new, lsp.CompletionItemKind.Property))
        entry.detail = kind_of(shape)
        entry.documentation = lsp.MarkupContent(markup, describe(record, setting))
    return items


def hover(document: Document, position: lsp.Position, markup: lsp.MarkupKind) -> lsp.Hover | None:
    start, end = _word_at(document, position)
    place = _place(document.text, start)
    if place.record is None or start == end:
        return None
    record, name = resolve(place.record, place.name or document.text[start:end])
    if name in fields(record):
        text = f"{name}: {kind_of(shape_of(record, name))}\n\n{describe(record, name)}"
    elif name in UNUSED.get(record, ()):
        text = f"{name} is a setting of A3S Code that this version does not use."
    else:
        return None
    return lsp.Hover(lsp.MarkupContent(markup, text), document.range(start, end))


def _word_at(document: Document, position: lsp.Position) -> tuple[int, int]:
    at, text = document.offset(position), document.text
    line_start = document.starts[document.line_at(at)]
    before, after = _WORD.findall(text[line_start:at][::-1])[0], _WORD.match(text, at)
    return at - len(before), after.end() if after else at


def _place(text: str, offset: int) -> _Place:
    """Goes by tokens, because a file that is being typed seldom parses."""
    if offset > acl.MAX_BYTES:
        return _Place(None)
    blocks: list[Any] = [Settings]
    name, assigned, brackets = None, False, 0
    for token in acl.TOKEN.finditer(text, 0, offset):
        kind, word = token.lastgroup, token[0]
        rest_of_line = "\n" not in text[token.end() : offset] if kind == "stray" else False
        if kind == "stray" and word in "\"'" and rest_of_line:
            return _Place(blocks[-1], name, assigned, quoted=True)
        if word == "/*" or (token.end() == offset and kind == "skip" and _ends_in_comment(word)):
            return _Place(None)
        if word == "{":
            blocks.append(block_of(shape_of(blocks[-1], name)) if blocks[-1] and name else None)
        elif word == "}" and len(blocks) > 1:
            blocks.pop()
        brackets = max(0, brackets + (word in ("[", "(")) - (word in ("]", ")")))
        is_atom = kind in ("name", "string", "number")
        line_ended = kind == "skip" and "\n" in word and not text.startswith("{", token.end())
        if word in ("{", "}"):
            name, assigned, brackets = None, False, 0
        elif word in ("=", ":"):
            assigned = True
        elif not brackets and (line_ended or word in ("]", ")") or (is_atom and assigned)):
            name, assigned = None, False
        elif not brackets and is_atom and name is None:
            name = word.strip("\"'")
    return _Place(None if brackets and name is None else blocks[-1], name, assigned)


def _ends_in_comment(skipped: str) -> bool:
    return bool(re.search("[#/]", re.sub(r"(?s)/\*.*?\*/", "", skipped).rpartition("\n")[2]))
