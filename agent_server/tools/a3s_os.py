"""The tools for A3S OS. Those that act declare no effects, so they ask."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from a3s_acp.codec import Json, dumps
from a3s_acp.shapes import AtLeast
from agent_server.errors import Failure, ToolError
from agent_server.remote.a3s_os import capabilities, functions
from agent_server.remote.a3s_os.client import Client
from agent_server.session.remote_ui import capturing
from agent_server.session.tool import Result, ToolContext, harmless, tool

_MOST_TASKS = 200
_LONGEST_MS = 3_600_000


@tool("search", lambda given: f"Look up on A3S OS: {given['query'] or given['module']}", harmless)
async def os_search(
    ctx: ToolContext,
    query: Annotated[str, "English keywords, to find operations"] = "",
    module: Annotated[str, "To describe it"] = "",
    operation: Annotated[str | None, "With module, to get its parameters"] = None,
) -> Result:
    """Find what A3S OS can do. Without arguments, it lists the modules."""

    async def look(client: Client) -> Any:
        if module:
            return await capabilities.ask(client, "describe", module=module, operation=operation)
        if query:
            return [hit._asdict() for hit in await capabilities.search(client, query)]
        return await capabilities.ask(client, "list")

    return await _answered(ctx, look)


@tool("execute", "Run {module} {operation} on A3S OS")
async def os_execute(ctx: ToolContext, module: str, operation: str, params: Json = {}) -> Result:  # noqa: B006
    """Run one operation of A3S OS, as the user. Get its parameters from os_search first."""

    async def run(client: Client) -> Any:
        return _with_view(
            client, {"data": await capabilities.execute(client, module, operation, params)}
        )

    return await _answered(ctx, run)


@tool("execute", lambda given: f"Run {len(given['tasks'])} task(s) on {given['worker']}, on A3S OS")
async def runtime(
    ctx: ToolContext,
    worker: Annotated[str, "A tool agent's name or UUID"],
    tasks: Annotated[list[Any], "Independent inputs: strings or objects"],
    timeout_ms: Annotated[int, AtLeast(1), "Default 600000"] = 600_000,
) -> Result:
    """Run tasks in parallel on an A3S OS worker, and get their results in order. The same tasks
    for the same worker give the same batch, and are not run again."""
    if not 0 < len(tasks) <= _MOST_TASKS or not all(isinstance(t, str | dict) for t in tasks):
        raise ToolError(f"Give 1 to {_MOST_TASKS} tasks, each a string or an object.")

    def show(text: str) -> None:
        ctx.show(text)
        ctx.partial_output = ctx.partial_output or f"{text}It goes on at the OS."

    async def run(client: Client) -> Any:
        chosen = await functions.worker_id(client, worker)
        body = {"inputs": tasks, "idempotencyKey": functions.idempotency_key(chosen, tasks)}
        seconds = min(timeout_ms, _LONGEST_MS) / 1000
        return _with_view(client, await functions.run_batch(client, chosen, body, seconds, show))

    return await _answered(ctx, run)


def _with_view(client: Client, outcome: Json) -> Json:
    """First, where no limit on the output cuts it off."""
    return ({"view": client.view._asdict()} if client.view else {}) | outcome


async def _answered(ctx: ToolContext, work: Callable[[Client], Awaitable[Any]]) -> Result:
    client = Client(ctx.session.catalog.config, capturing(ctx.session))
    ctx.sources.append("A3S OS")
    try:
        return Result(dumps(await work(client)).decode())
    except Failure as failure:  # as a result, since it may quote the OS and must mark us
        return Result(str(failure), ok=False)
