"""The model can see what fills its window and what it spends, and limit that further."""

from typing import Annotated

from a3s_acp.shapes import AtLeast
from agent_server.session.budget import tokens_left, tokens_spent
from agent_server.session.folding.makeup import makeup_of
from agent_server.session.tool import Result, ToolContext, harmless, in_order, tool


@tool("think", "Measure the context", harmless)
async def context(ctx: ToolContext) -> Result:
    """See what fills your window, what has been folded, and when the next fold comes."""
    now = await makeup_of(ctx.session)
    head = f"About {now.used:,} of {now.window:,} tokens."
    return Result("\n".join([head, *_lines(now.parts), now.about_folding()]))


@tool("think", "Check the token budget", in_order)
async def tokenbudget(
    ctx: ToolContext,
    limit: Annotated[int | None, AtLeast(1), "Stop this turn before so many more tokens"] = None,
) -> Result:
    """See the tokens spent and left, and each tool's share of your window. Each request counts in
    full. A limit is enforced, and can only be lowered."""
    session, spent = ctx.session, tokens_spent(ctx.session)
    if limit is not None:
        session.turn.budget = min(spent + limit, session.turn.budget or spent + limit)
    left, now = tokens_left(session), await makeup_of(session)
    lines = [
        f"Spent: {spent:,} tokens, of which {session.state.totals.cached:,} were cached.",
        "There is no budget." if left is None else f"Left: {max(0, left):,}.",
        f"The next request takes about {now.used:,}. Of that, results of:",
        *(_lines(now.by_tool) or ["- none"]),
    ]
    return Result("\n".join(lines))


def _lines(sizes: dict[str, int]) -> list[str]:
    return [f"- {name}: {size:,}" for name, size in sizes.items()]
