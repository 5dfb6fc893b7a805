"""What each side says that it can do."""

from typing import Any, NamedTuple

from a3s_acp import __version__
from a3s_acp.codec import Json
from a3s_acp.messages import PROTOCOL_VERSION

AUTH_METHOD = "config"
AGENT = {
    "protocolVersion": PROTOCOL_VERSION,
    "agentInfo": {"name": "a3s", "title": "A3S Code", "version": __version__},
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True, "embeddedContext": True},
        "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "delete": {}},
        "_meta": {"a3s": {"send": True, "command": True}},
    },
    "authMethods": [
        {
            "id": AUTH_METHOD,
            "name": "Use the a3s config",
            "description": "Run `a3s code` in a terminal once to set up a model.",
        }
    ],
}


class ClientCan(NamedTuple):
    read_files: bool = False
    write_files: bool = False
    show_notices: bool = False
    show_terminals: bool = False
    show_forms: bool = False
    ask_someone: bool = True

    @classmethod
    def of(cls, capabilities: Json) -> "ClientCan":
        def has(*path: str) -> bool:
            value: Any = capabilities
            for key in path:
                value = value.get(key) if isinstance(value, dict) else None
            return value is not None and value is not False

        return cls(
            read_files=has("fs", "readTextFile"),
            write_files=has("fs", "writeTextFile"),
            show_notices=has("session", "notices"),
            show_terminals=has("_meta", "terminal_output"),
            show_forms=has("elicitation", "form"),
            ask_someone=not has("_meta", "a3s", "unattended"),
        )
