"""Split a Markdown file into its YAML front matter and its body."""

import re

from a3s_acp.codec import Json
from agent_server.errors import BadConfig

MAX_HEADER = 16 << 10
_MAX_NESTING = 1000
_OPENING = re.compile(r"\s*---[^\S\n]*\n")
_CLOSING = re.compile(r"^---[^\S\n]*$", re.MULTILINE)
# Descriptions of Claude Code's agents go on, unindented, with example dialogues.
_ENTRY_START = re.compile(r"(?<=\n)(?!(?:Context|Examples?|user|assistant):)(?=[\w-]+:)")
_PLAIN_LINE = re.compile(r"([\w-]+):[^\S\n]+(\S.*)")
_PROSE_KEYS = ("description", "argument-hint", "argument_hint", "when_to_use")
# A quoted text, perhaps going on in the next line, or the start of a block.
_QUOTED = re.compile(r""""([^"\\]|\\.)*("\s*(#.*)?)?|'([^']|'')*('\s*(#.*)?)?|[>|][-+\d ]*(#.*)?""")


def split(text: str) -> tuple[Json, str]:
    """Names come in snake_case, and every scalar as text."""
    if (opening := _OPENING.match(text)) is None:
        return {}, text.strip()
    if (closing := _CLOSING.search(text, opening.end())) is None:
        raise BadConfig(f"its front matter has no closing --- within {MAX_HEADER >> 10} KiB")
    return fields_of(text[opening.end() : closing.start()]), text[closing.end() :].strip()


def fields_of(source: str) -> Json:
    if len(source) > MAX_HEADER:
        raise BadConfig(f"its front matter is over {MAX_HEADER >> 10} KiB")
    values: Json = {}
    rest = ["\n"]  # stands for the opening line, so that an error names the file's own line
    for entry in _ENTRY_START.split(source):
        if plain := _plain(entry):
            values[plain[0]] = plain[1]
        rest.append("\n" * entry.count("\n") if plain else entry)
    if (structured := "".join(rest)).strip():
        values |= _yaml(structured)
    return {re.sub(r"-|(?<=[a-z])(?=[A-Z])", "_", key).lower(): v for key, v in values.items()}


def _plain(entry: str) -> tuple[str, str] | None:
    """An entry that needs no YAML parser, or that one would refuse or cut short.

    People write `argument-hint: [file] [line]`, `description: Note: fixes #1` and `tools: *`.
    """
    first, _, more = entry.strip().partition("\n")
    if (found := _PLAIN_LINE.fullmatch(first.strip())) is None:
        return None
    key, value = found.groups()
    if key.lower() in _PROSE_KEYS and not _QUOTED.fullmatch(value):
        lines = (line for line in more.split("\n") if not line.startswith("#"))
        return key, " ".join([value, *lines]).strip()
    simple = value[0].isalnum() and " #" not in value
    return (key, value) if (simple or value == "*") and not more else None


def _yaml(source: str) -> Json:
    if max(map(source.count, ("[", "{", "- ", "? "))) > _MAX_NESTING:  # libyaml would recurse
        raise BadConfig(f"its front matter has over {_MAX_NESTING:,} nested or listed items")
    import yaml

    try:
        values = yaml.load(source.expandtabs(2).replace("\xa0", " "), yaml.CBaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        why = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise BadConfig(f"its front matter is not YAML: {why}") from None
    if not isinstance(values, dict):
        raise BadConfig("its front matter should be lines of name: value")
    return values
