"""What each side says that it can do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from a3s_acp import __version__
from a3s_acp.codec import Json
from a3s_acp.hooks import ClientHook
from a3s_acp.shapes import ShapeError, parse
from agent_server.config.schema import HookConfig
from agent_server.errors import BadConfig, BadInput
from agent_server.session.hooks import matched_tools

INFO = {"name": "a3s", "title": "A3S Code", "version": __version__}
SESSION_CAPABILITIES: Json = {"delete": {}, "fork": {}, "title": {}, "additionalDirectories": {}}
EXTENSIONS = {"a3s": {"send": True, "command": True, "hooks": True}}
STEERING = {"steering": {"supported": True}}
AUTH_ID = "config"
AUTH_METHOD = {
    "name": "Use the a3s config",
    "description": "Run `a3s code` in a terminal once to set up a model.",
}


class ClientCan(NamedTuple):
    read_files: bool = False
    write_files: bool = False
    show_notices: bool = False
    show_folds: bool = False
    show_children: bool = False
    show_terminals: bool = False
    show_forms: bool = False
    titles_are_markdown: bool = False
    ask_someone: bool = True
    may_join: bool = False  # not if headless: that counts on its own flags, and on being alone
    is_script: bool = False  # it never sent initialize
    hooks: Sequence[HookConfig] = ()

    @classmethod
    def of(cls, capabilities: Json, info: Json | None) -> "ClientCan":
        def at(*path: str) -> Any:
            value: Any = capabilities
            for key in path:
                value = value.get(key) if isinstance(value, dict) else None
            return value

        def has(*path: str) -> bool:
            return at(*path) is not None and at(*path) is not False

        try:
            offered = parse(list[ClientHook], at("_meta", "a3s", "hooks") or [])
            hooks = [*map(_hook_config, offered)]
        except (ShapeError, BadConfig) as error:
            raise BadInput(f"_meta.a3s.hooks: {error}") from None
        return cls(
            read_files=has("fs", "readTextFile"),
            write_files=has("fs", "writeTextFile"),
            show_notices=has("session", "notices"),
            show_folds=has("session", "compaction"),
            show_children=has("subagents"),
            show_terminals=has("_meta", "terminal_output"),
            show_forms=has("elicitation", "form"),
            titles_are_markdown=(info or {}).get("name") == "zed",
            ask_someone=not has("_meta", "a3s", "unattended"),
            may_join=not (has("_meta", "a3s", "unattended") or has("_meta", "a3s", "alone")),
            hooks=hooks,
        )


def _hook_config(hook: ClientHook) -> HookConfig:
    config = parse(HookConfig, {**hook, "on_error": hook.get("onError")})
    matched_tools(config)
    return config
