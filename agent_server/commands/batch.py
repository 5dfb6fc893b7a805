"""Run a file of tasks."""

from typing import Literal

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command


@command("batch", as_turn=True)
async def batch(
    ctx: CommandContext, file: str, again: Literal["again"] | None = None
) -> views.Table:
    """Run the tasks in a JSONL file, or go on with them. With `again`, start over."""
    from agent_server.jobs.batch.running import run_batch

    counts, results = await run_batch(ctx.session, ctx.places.expand(file).resolve(), bool(again))
    cells = [*([status, str(count)] for status, count in counts.items()), ["results", str(results)]]
    return views.table(["Status", "Tasks"], cells)
