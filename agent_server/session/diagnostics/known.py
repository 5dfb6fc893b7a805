"""Which language server there is for a file."""

import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from agent_server.code.languages import language_of
from agent_server.config.schema import DiagnosticsConfig
from agent_server.policy.paths import is_within

# By family of languages. The first that is installed is used.
_KNOWN = {
    "python": (
        "basedpyright-langserver --stdio",
        "pyright-langserver --stdio",
        "ty server",
        "pylsp",
    ),
    "javascript": ("typescript-language-server --stdio",),
    "go": ("gopls",),
    "rust": ("rust-analyzer",),
    "c": ("clangd --background-index=false",),
}
_LANGUAGE_IDS = {".tsx": "typescriptreact", ".jsx": "javascriptreact", ".sh": "shellscript"}


class Program(NamedTuple):
    name: str
    argv: tuple[str, ...]  # empty if it is configured, but not installed


def program_for(
    path: str, config: DiagnosticsConfig, search_path: str, roots: Sequence[str]
) -> Program | None:
    """Never one in the workspace, where the model could have put it."""
    suffix = os.path.splitext(path)[1]
    for name, server in config.servers.items():
        if suffix in (f".{each.lstrip('.')}" for each in server.extensions):
            found = _installed(os.path.expanduser(server.command), search_path, roots)
            return Program(name, (found, *server.args) if found else ()) if server.command else None
    language = language_of(path)
    for line in _KNOWN.get(language.family, ()) if language else ():
        name, *arguments = line.split()
        if found := _installed(name, search_path, roots):
            return Program(name.removesuffix("-langserver"), (found, *arguments))
    return None


def language_id(path: str) -> str:
    suffix, language = os.path.splitext(path)[1], language_of(path)
    return _LANGUAGE_IDS.get(suffix) or (language.name if language else suffix[1:])


def _installed(command: str, search_path: str, roots: Sequence[str]) -> str | None:
    found = shutil.which(command, path=search_path)
    if not found or not os.path.isabs(found):
        return None
    return None if any(is_within(p, roots) for p in (found, os.path.realpath(found))) else found
