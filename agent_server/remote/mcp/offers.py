"""What a server lists, under names that every provider and every rule can take."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import anyio.to_thread

from a3s_acp.codec import Json
from a3s_acp.shapes import ShapeError, parse
from agent_server.remote.mcp.connection import Connection, Refused

_WORD = re.compile(r"""(?:"([^"]*)"|'([^']*)'|(\S+))(?:\s+|$)""")


class RemoteTool(NamedTuple):
    name: str
    description: str = ""
    inputSchema: Json = {"type": "object"}


class Argument(NamedTuple):
    name: str
    required: bool = False


class Prompt(NamedTuple):
    name: str
    description: str = ""
    arguments: list[Argument] = []

    @property
    def hint(self) -> str:
        return " ".join(f"<{a.name}>" if a.required else f"[{a.name}]" for a in self.arguments)

    def filled(self, typed: str) -> dict[str, str]:
        """A word or a quoted text for each argument, in order. The last takes the rest."""
        given, rest = {}, typed.strip()
        for argument in self.arguments:
            if word := _WORD.match(rest):
                whole = argument is self.arguments[-1] and word.end() < len(rest)
                given[argument.name] = rest if whole else word[word.lastindex or 0]
                rest = rest[word.end() :]
        return given


class Resource(NamedTuple):
    name: str = ""
    description: str = ""
    uri: str = ""
    uriTemplate: str = ""


Named = TypeVar("Named", RemoteTool, Prompt)


async def read_offers(
    server: str, connection: Connection
) -> tuple[dict[str, RemoteTool], dict[str, Prompt], list[str]]:
    """Its tools, its prompts, and what had to be left out."""
    listed = await connection.listed("tools/list", "tools")
    tools, problems = await anyio.to_thread.run_sync(_by_name, server, RemoteTool, listed)
    try:
        listed = await connection.listed("prompts/list", "prompts")
    except Refused as refusal:
        return tools, {}, [*problems, f"its prompts ({refusal})"]
    prompts, more = await anyio.to_thread.run_sync(_by_name, server, Prompt, listed)
    return tools, prompts, problems + more


def _by_name(
    server: str, shape: type[Named], listed: Iterable[Any]
) -> tuple[dict[str, Named], list[str]]:
    """By `mcp__server__name`, and what is wrong with those that are left out."""
    items, problems = {}, []
    for entry in listed:
        try:
            item = parse(shape, entry)
            items[item.name] = item
        except ShapeError as error:
            name = entry.get("name") if isinstance(entry, dict) else entry
            problems.append(f"{str(name)[:100]} ({error})")
    # A name that needs no change comes first, so that no other can take its place.
    chosen: dict[str, str] = {}
    taken: set[str] = set()
    for name in sorted(items, key=lambda name: (_plain(name) != name, name)):
        candidate, number = _plain(name), 1
        while candidate.lower() in taken:
            candidate = f"{_plain(name)}_{(number := number + 1)}"
        taken.add(candidate.lower())
        chosen[name] = f"mcp__{server}__{candidate}"
    return {chosen[name]: item for name, item in items.items()}, problems


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name[:128]) or "_"
