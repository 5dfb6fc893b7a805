"""ACode's `.acode/config.json`, of which the permissions are used."""

from pathlib import Path
from typing import Literal, NamedTuple

from a3s_acp.codec import loads
from a3s_acp.shapes import parse
from agent_server.config.layer import read_source
from agent_server.errors import BadConfig

FILE = Path(".acode", "config.json")


class _Permissions(NamedTuple):
    mode: Literal["default", "bypassPermissions"] = "default"
    allow: list[str] = []
    deny: list[str] = []


class _Content(NamedTuple):
    permissions: _Permissions = _Permissions()


class AcodeFile(NamedTuple):
    path: Path
    bypasses: bool
    allow: list[str]
    deny: list[str]
    trusted: bool = True

    @property
    def needs_trust(self) -> list[str]:
        return ["bypassPermissions"] * self.bypasses + ["permissions.allow"] * bool(self.allow)


def read(path: Path) -> AcodeFile:
    try:
        rules = parse(_Content, loads(read_source(path).strip() or "{}")).permissions
    except ValueError as error:
        raise BadConfig(f"{path}: {error}") from None
    return AcodeFile(path, rules.mode == "bypassPermissions", rules.allow, rules.deny)
