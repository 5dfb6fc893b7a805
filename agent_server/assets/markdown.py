"""One loader for Markdown files with YAML front matter."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from a3s_acp.codec import Json
from a3s_acp.shapes import ShapeError, parse
from agent_server.errors import BadConfig
from agent_server.policy.rules import parse_rule
from agent_server.policy.scopes import Scope

_MAX_BYTES = 1 << 20
_MAX_FILES = 1000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_RULE_IN_LIST = re.compile(r"[^\s,(]+(?:\((?:[^()]|\([^()]*\))*\)|\(.*)?")
# People write `argument-hint: [file] [line]`, `description: Note: x` and `tools: *`: not YAML.
_PROSE = re.compile(
    r"^(description|argument-hint|[\w-]*tools(?=: *\*)):[ \t]+(?![>|\"'])(.+)$", re.MULTILINE
)

Rules = list[str]


class _Permissions(NamedTuple):
    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []


class _FrontMatter(NamedTuple):
    name: str | None = None
    description: str = ""
    argument_hint: str = ""
    allowed_tools: Rules | None = None
    tools: Rules | None = None
    disallowed_tools: Rules = []
    permissions: _Permissions = _Permissions()
    kind: str = ""


class Asset(NamedTuple):
    name: str
    path: Path
    description: str
    argument_hint: str
    kind: str
    body: str
    scope: Scope

    @property
    def restricts(self) -> bool:
        return bool(self.kind or self.scope.deny or self.scope.ask) or self.scope.only is not None

    def prompt(self, arguments: str) -> str:
        if "$ARGUMENTS" in self.body:
            return self.body.replace("$ARGUMENTS", arguments)
        return f"{self.body}\n\n{arguments}".strip()


def read_folder(
    folder: Path, within: Path | None, report: Callable[[str], None]
) -> Iterator[Asset]:
    """A broken file is reported and skipped, and so is a link that leads out of `within`."""
    for path in sorted(islice(folder.rglob("*.md"), _MAX_FILES)):
        try:
            if within and not Path(os.path.realpath(path)).is_relative_to(within):
                raise BadConfig("it is a link to something outside the workspace")
            yield _read(path)
        except (OSError, BadConfig, ShapeError) as error:
            report(f"{path} is skipped: {error}")


def _read(path: Path) -> Asset:
    if not path.is_file() or os.path.getsize(path) > _MAX_BYTES:
        raise BadConfig(f"it is not a file of at most {_MAX_BYTES >> 20} MiB")
    text = path.read_text("utf-8-sig", "replace")
    header = _FRONT_MATTER.match(text)
    if "\0" in text or (header is None and text.lstrip().startswith("---")):
        raise BadConfig("it is not UTF-8, or its front matter has no closing ---")
    given = parse(_FrontMatter, _fields(header[1]) if header else {})
    listed = given.tools if given.allowed_tools is None else given.allowed_tools
    rules = given.permissions
    scope = Scope(
        source=path.name,
        only=None if listed is None else [*map(parse_rule, listed)],
        deny=[*map(parse_rule, given.disallowed_tools + rules.deny)],
        ask=[*map(parse_rule, rules.ask)],
        allow=[*map(parse_rule, rules.allow)],
    )
    body = text[header.end() if header else 0 :].strip()
    description = " ".join(given.description.split()) or body.partition("\n")[0][:100]
    name = re.sub(r"[^\w.:-]+", "-", given.name or path.stem)[:64]
    return Asset(name, path, description, given.argument_hint, given.kind, body, scope)


def _fields(source: str) -> Json:
    import yaml

    try:
        values = yaml.load(_PROSE.sub(r"\1: >-\n \2", source), yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise BadConfig(f"its front matter is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise BadConfig("its front matter should be lines of name: value")
    named = {re.sub(r"-|(?<=[a-z])(?=[A-Z])", "_", key).lower(): v for key, v in values.items()}
    for key in named.keys() & {"tools", "allowed_tools", "disallowed_tools"}:
        listed = [named[key]] if isinstance(named[key], str) else named[key]
        if listed == [""]:
            del named[key]
        elif isinstance(listed, list) and all(isinstance(each, str) for each in listed):
            named[key] = [rule for each in listed for rule in _RULE_IN_LIST.findall(each)]
    return named
