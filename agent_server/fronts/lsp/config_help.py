"""Completion and hover in a config file, from the settings' types and never from their values."""

import json
import re
from typing import Any, Literal, NamedTuple, get_args, get_origin

from lsprotocol import types as lsp

from a3s_acp.shapes import AtLeast, fields, unwrap
from agent_server.config import acl
from agent_server.config.layer import canonical, is_record
from agent_server.config.schema import UNUSED, Settings
from agent_server.fronts.lsp.documents import Document

_WORD = re.compile(r"\w*")
_KINDS = {str: "string", int: "whole number", float: "number", bool: "true or false"}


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
        shape = _shape(record, name)
        values = _choices(shape if assigned else _label_shape(shape))
        spell = str if quoted else json.dumps
        kind = lsp.CompletionItemKind.EnumMember
        return [item(json.dumps(each).strip('"'), spell(each), kind) for each in values]
    items = []
    is_alone = not document.text[end : document.starts[document.line_at(end) + 1]].strip()
    for setting in [] if quoted else _settings(record):
        shape = _shape(record, setting)
        new = setting + (" " if _block(shape) else " = ") * is_alone
        items.append(entry := item(setting, new, lsp.CompletionItemKind.Property))
        entry.detail = _kind(shape)
        entry.documentation = lsp.MarkupContent(markup, _describe(record, setting))
    return items


def hover(document: Document, position: lsp.Position, markup: lsp.MarkupKind) -> lsp.Hover | None:
    start, end = _word_at(document, position)
    place = _place(document.text, start)
    if place.record is None or start == end:
        return None
    record, name = _resolve(place.record, place.name or document.text[start:end])
    if name in fields(record):
        text = f"{name}: {_kind(_shape(record, name))}\n\n{_describe(record, name)}"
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
            blocks.append(_block(_shape(blocks[-1], name)) if blocks[-1] and name else None)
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


def _resolve(record: Any, written: str) -> tuple[Any, str]:
    """An alias may stand for a setting of an inner block."""
    name, _, inner = canonical(written).partition(".")
    if (
        inner
        and name in fields(record)
        and (block := _block(unwrap(fields(record)[name].shape)[0]))
    ):
        return block, inner
    return record, name


def _shape(record: Any, written: str) -> Any:
    record, name = _resolve(record, written)
    return unwrap(fields(record)[name].shape)[0] if name in fields(record) else None


def _block(shape: Any) -> Any:
    """The record that a setting's braces hold, if it has any."""
    inner = get_args(shape)[-1] if get_origin(shape) in (dict, list) else shape
    return inner if is_record(inner) else None


def _settings(record: Any) -> list[str]:
    """A field without a default is its block's label."""
    return [name for name, field in fields(record).items() if not field.required]


def _label_shape(shape: Any) -> Any:
    members = fields(block).values() if (block := _block(shape)) else ()
    return next((unwrap(field.shape)[0] for field in members if field.required), None)


def _choices(shape: Any) -> tuple[Any, ...]:
    if get_origin(shape) is list:
        return _choices(get_args(shape)[0])
    return get_args(shape) if get_origin(shape) is Literal else (True, False) * (shape is bool)


def _kind(shape: Any) -> str:
    if _block(shape):
        return "block" if is_record(shape) else "block with a label"
    if get_origin(shape) is Literal:
        return " | ".join(map(json.dumps, get_args(shape)))
    if get_origin(shape) is list:
        return f"list of {_kind(unwrap(get_args(shape)[0])[0])}"
    return _KINDS.get(shape, "object")


def _describe(record: Any, name: str) -> str:
    shape, notes = unwrap(fields(record)[name].shape)
    sentences = [f"{note}." for note in notes if isinstance(note, str)]
    sentences += [f"At least {note.minimum}." for note in notes if isinstance(note, AtLeast)]
    if labels := _choices(_label_shape(shape)):
        sentences.append(f"The label is one of: {', '.join(labels)}.")
    if (default := record._field_defaults.get(name)) != "" and type(default) in _KINDS:
        sentences.append(f"Default: `{json.dumps(default)}`.")
    return " ".join(sentences)
