"""A server's tools and resources as tools of ours. None declares effects, so each call asks."""

import re
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any

import anyio
import anyio.to_thread

from a3s_acp.codec import Json, dumps
from agent_server.errors import Failure, ToolError
from agent_server.facts.types import Declaration
from agent_server.remote.mcp.briefing import declaration
from agent_server.remote.mcp.content import content_of
from agent_server.remote.mcp.server import Server
from agent_server.session.arguments import for_display
from agent_server.session.tool import Result, Tool, ToolContext, harmless, tool

if TYPE_CHECKING:
    from agent_server.tools.mcp_source import McpSource

_MAX_FOUND = 15
_MAX_RESOURCES = 300
_PROGRESS_SECONDS = 0.1
_RELIST_SECONDS = 2


def tools_of(server: Server) -> list[Tool]:
    tools = [_proxy(server, declaration(name, each)) for name, each in server.tools.items()]
    if "resources" in server.greeting.capabilities:
        name, taken = f"mcp__{server.name}__read_resource", {each.name.lower() for each in tools}
        while name in taken:
            name += "_"
        tools.append(_resource_reader(server, name))
    return tools


def awaited(server: Server, name: str) -> Tool:
    """Stands in for any tool of a server that has not listed its tools, as after a resume."""

    async def run(ctx: ToolContext, /, **arguments: Any) -> Result:
        await server.connected()
        if (real := next((t for t in tools_of(server) if t.name.lower() == name), None)) is None:
            raise ToolError(f"There is no tool {name[:100]}. Look for it with mcp_search.")
        result = await real.function(ctx, **arguments)
        assert isinstance(result, Result)
        return result

    note = f"Its server is not connected ({server.state}). mcp_search waits for it."
    declared: Declaration = {"name": name, "description": note, "parameters": {"type": "object"}}
    return Tool(run, "other", _title(name), None, {}, declared)


def searcher(source: "McpSource") -> Tool:
    @tool("search", "Search MCP tools for {query}", harmless)
    async def mcp_search(
        ctx: ToolContext, query: Annotated[str, "Words from a name or a description"]
    ) -> Result:
        """Find tools of MCP servers. A server's name alone lists that server's tools."""
        for server in [*source.servers.values()]:
            await server.settled()
        every = [each.declaration() for each in source.remote_tools()]
        if named := source.servers.get(query.strip().lower()):
            names = [each["name"] for each in every if source.server_of(each["name"]) is named]
            lines = [named.scrub(named.greeting.instructions[:8000]), ", ".join(names)]
        else:
            lines = await anyio.to_thread.run_sync(_best, every, query)
        unready = (s for s in source.servers.values() if s.state not in ("ready", "disabled"))
        lines += [f"[MCP server {s.name} is not connected: {s.problem}.]" for s in unready]
        return Result("\n".join(lines).strip())

    return mcp_search


def _best(declarations: Iterable[Declaration], query: str) -> list[str]:
    words = re.findall(r"[^\W_]+", query.lower())[:20]

    def score(each: Declaration) -> int:
        name, description = each["name"][5:].lower(), each["description"].lower()
        return sum(3 * (word in name) + (word in description) for word in words)

    found = sorted((d for d in declarations if not words or score(d)), key=score, reverse=True)
    lines = [f"{d['name']}: {' '.join(d['description'][:200].split())}" for d in found[:_MAX_FOUND]]
    more = len(found) - len(lines)
    return lines + [f"[{more} weaker matches.]"] * bool(more) or ["No tool matches."]


def _proxy(server: Server, declared: Declaration) -> Tool:
    name = declared["name"]
    remote_name = server.tools[name].name

    async def run(ctx: ToolContext, /, **arguments: Any) -> Result:
        params = {"name": remote_name, "arguments": arguments}
        answer = await server.request("tools/call", params, _progress(ctx, server))
        with anyio.move_on_after(_RELIST_SECONDS):
            await server.up_to_date()
        return await _result(ctx, server, answer)

    return _tool(server, run, declared)


def _resource_reader(server: Server, name: str) -> Tool:
    async def run(ctx: ToolContext, /, uri: object = None, **unused: Any) -> Result:
        if uri:
            return await _result(
                ctx, server, await server.request("resources/read", {"uri": str(uri)})
            )
        found = await server.resources()
        lines = [f"{r.uri or r.uriTemplate}: {r.description[:200] or r.name}" for r in found]
        lines[_MAX_RESOURCES:] = [f"[{len(found):,} in all.]"] * (len(found) > _MAX_RESOURCES)
        return Result(server.scrub("\n".join(lines)) or "It has no resources.")

    declared: Declaration = {
        "name": name,
        "description": "Read one of this server's resources. Without uri, list them.",
        "parameters": {"type": "object", "properties": {"uri": {"type": "string"}}},
    }
    return _tool(server, run, declared)


def _tool(server: Server, run: Callable[..., Awaitable[Result]], declared: Declaration) -> Tool:
    async def marked(ctx: ToolContext, /, **arguments: Any) -> Result:
        """Its errors are the server's words too, so they go to hooks and mark the session."""
        ctx.sources.append(source_name(server))
        try:
            return await run(ctx, **arguments)
        except Failure as failure:
            return Result(str(failure), ok=False)

    return Tool(marked, "other", _title(declared["name"]), None, {}, declared)


def source_name(server: Server) -> str:
    return f"the MCP server {server.name}"


async def _result(ctx: ToolContext, server: Server, answer: Json) -> Result:
    blobs = ctx.session.log.blobs
    text, images = await anyio.to_thread.run_sync(content_of, answer, blobs, server.scrub)
    text = text or ("See the image." if images else "It returned nothing.")
    return Result(text, ok=not answer.get("isError"), images=images)


def _progress(ctx: ToolContext, server: Server) -> Callable[[str], None]:
    due = 0.0

    def show(text: str) -> None:
        nonlocal due
        if (now := anyio.current_time()) >= due:
            due = now + _PROGRESS_SECONDS
            ctx.show(f"{server.scrub(text)}\n")

    return show


def _title(name: str) -> Callable[[Json], str]:
    """With the arguments, since some clients show only the title when they ask for approval."""
    short = name.removeprefix("mcp__").replace("__", ": ", 1)
    return lambda given: f"{short} {dumps(for_display(given)).decode()}" if given else short
