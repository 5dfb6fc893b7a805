"""/codemap, /impact and /search: the code index, for the user."""

import os

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.workspace.shell import without_keys

_MAP_TOKENS = 3000


@command("codemap")
async def codemap(ctx: CommandContext, path: str = "") -> views.View:
    """Map the most central files and definitions of the workspace, or of a folder."""
    within = os.path.realpath(ctx.places.expand(path)) if path else None
    return await _ask(ctx, "ranking.repository_map", path=within, tokens=_MAP_TOKENS)


@command("impact")
async def impact(ctx: CommandContext, target: str) -> views.View:
    """Show what a change to a file, a folder or a definition can reach."""
    path = os.path.realpath(ctx.places.expand(target))
    if os.path.exists(path) or "/" in target:
        return await _ask(ctx, "dependencies.impact", path=path, name=None)
    return await _ask(ctx, "dependencies.impact", path=None, name=target)


@command("search", takes_text=True)
async def search(ctx: CommandContext, words: str) -> views.View:
    """Find functions and types by words of their names."""
    return await _ask(ctx, "lookup.search", query=words)


async def _ask(ctx: CommandContext, asked: str, /, **arguments: object) -> views.View:
    from agent_server.code.client import Code

    files = ctx.open_session.files if ctx.open_session else None
    code = Code(ctx.gate(), without_keys(()), ctx.progress(), files)
    return views.text(await code.ask(asked, **arguments))
