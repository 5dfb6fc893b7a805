"""What an MCP package says about its server."""

import os
import shlex
from typing import Any, NamedTuple

from a3s_acp.shapes import ShapeError, parse
from agent_server.assets.packages import Package
from agent_server.config.layer import with_text_items
from agent_server.errors import BadConfig

_RUNNERS = {".py": "python3", ".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "sh"}


class Declared(NamedTuple):
    transport: str = "stdio"
    entrypoint: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    headers: dict[str, str] = {}
    tools: Any = []
    main: str = ""  # of a package.json, as is `bin`
    bin: Any = None

    @property
    def tool_names(self) -> list[str]:
        listed = self.tools if isinstance(self.tools, list | dict) else [self.tools]
        names = [each.get("name") if isinstance(each, dict) else each for each in listed]
        if not all(isinstance(name, str) and name for name in names):
            raise BadConfig("Each of its tools needs a name.")
        return [*map(str, names)]


def declared_by(package: Package) -> Declared:
    settings = package.settings()
    settings |= {key: with_text_items(settings[key]) for key in ("args", "env") if key in settings}
    try:
        return parse(Declared, settings)
    except ShapeError as error:
        raise BadConfig(f"{package.entry}: {error}") from None


def command_of(package: Package) -> list[str]:
    """To be run in the package's folder."""
    declared = declared_by(package)
    if declared.command:
        return [declared.command, *declared.args]
    programs = declared.bin.values() if isinstance(declared.bin, dict) else [declared.bin]
    usual = (name for name in ("server.py", "main.py") if os.path.isfile(package.folder / name))
    named = (declared.entrypoint.strip(), *programs, declared.main, *usual)
    if not (line := next((each for each in named if each and isinstance(each, str)), "")):
        raise BadConfig("It names no entrypoint or command. Add one in mcp.server.json.")
    runner = _RUNNERS.get(os.path.splitext(line)[1])
    if os.path.isfile(package.folder / line):
        return [*filter(None, [runner]), os.path.join(".", line), *declared.args]
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise BadConfig(f"Its entrypoint cannot be read: {error}.") from None
    if len(words) == 1 and (runner or "/" in line):
        raise BadConfig(f"Its entrypoint {line} does not exist.")
    return [*words, *declared.args]
