"""Embed a workspace ahead of its first search."""

import time

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.session.events import Notice

_NOTICE_SECONDS = 15  # each stays in the transcript


@command("embed", as_turn=True)
async def embed(ctx: CommandContext) -> views.Document:
    """Embed all of this workspace's code that is not embedded yet, for vector_search."""
    from agent_server.semantic.search import CodeSearch

    due = 0.0

    def tell(progress: str) -> None:
        nonlocal due
        if ctx.open_session and time.monotonic() > due:
            due = time.monotonic() + _NOTICE_SECONDS
            ctx.open_session.emit(Notice("info", progress))

    await CodeSearch(ctx.config(), ctx.gate(), tell).embed_all()
    return views.text("All of the code is embedded.")
