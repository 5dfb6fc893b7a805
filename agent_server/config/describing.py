"""What the settings' types say about them, for the language server and the reference."""

import json
from typing import Any, Literal, get_args, get_origin

from a3s_acp.shapes import AtLeast, fields, unwrap
from agent_server.config.layer import canonical, is_record

_KINDS = {str: "string", int: "whole number", float: "number", bool: "true or false"}


def resolve(record: Any, written: str) -> tuple[Any, str]:
    """An alias may stand for a setting of an inner block."""
    name, _, inner = canonical(written).partition(".")
    if (
        inner
        and name in fields(record)
        and (block := block_of(unwrap(fields(record)[name].shape)[0]))
    ):
        return block, inner
    return record, name


def shape_of(record: Any, written: str) -> Any:
    record, name = resolve(record, written)
    return unwrap(fields(record)[name].shape)[0] if name in fields(record) else None


def block_of(shape: Any) -> Any:
    """The record that a setting's braces hold, if it has any."""
    inner = get_args(shape)[-1] if get_origin(shape) in (dict, list) else shape
    return inner if is_record(inner) else None


def settings_of(record: Any) -> list[str]:
    """A field without a default is its block's label."""
    return [name for name, field in fields(record).items() if not field.required]


def label_shape(shape: Any) -> Any:
    members = fields(block).values() if (block := block_of(shape)) else ()
    return next((unwrap(field.shape)[0] for field in members if field.required), None)


def choices_of(shape: Any) -> tuple[Any, ...]:
    if get_origin(shape) is list:
        return choices_of(get_args(shape)[0])
    return get_args(shape) if get_origin(shape) is Literal else (True, False) * (shape is bool)


def kind_of(shape: Any) -> str:
    if block_of(shape):
        return "block" if is_record(shape) else "block with a label"
    if get_origin(shape) is Literal:
        return " | ".join(map(json.dumps, get_args(shape)))
    if get_origin(shape) is list:
        return f"list of {kind_of(unwrap(get_args(shape)[0])[0])}"
    return _KINDS.get(shape, "object")


def describe(record: Any, name: str) -> str:
    shape, notes = unwrap(fields(record)[name].shape)
    sentences = [f"{note}." for note in notes if isinstance(note, str)]
    sentences += [f"At least {note.minimum}." for note in notes if isinstance(note, AtLeast)]
    if labels := choices_of(label_shape(shape)):
        sentences.append(f"The label is one of: {', '.join(labels)}.")
    if (default := record._field_defaults.get(name)) != "" and type(default) in _KINDS:
        sentences.append(f"Default: `{json.dumps(default)}`.")
    return " ".join(sentences)
