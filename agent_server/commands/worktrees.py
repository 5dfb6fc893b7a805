"""Agents' worktrees, and the changes from them that were not applied."""

import os
from typing import TYPE_CHECKING, Literal

from anyio.to_thread import run_sync

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.errors import BadInput
from agent_server.facts.types import Reminder, Title, TurnEnd, UserMessage, new_id

if TYPE_CHECKING:
    from agent_server.workspace.change_sets import ChangeSet
    from agent_server.workspace.worktrees import Worktree

_MOST_DIFF = 500_000


@command("worktree")
async def worktree(ctx: CommandContext) -> views.View:
    """List agents' worktrees, and their changes that were not applied."""

    def row(each: "Worktree") -> views.Row:
        changes, name = each.changes, each.changes.name
        if not changes.is_saved:
            return {"cells": [name, changes.title, f"in {each.path}"]}
        cells = [name, changes.title, f"{len(changes.deltas):,} file(s) not applied"]
        return {"cells": cells, "command": f"worktree ask {name}"}

    found = await _worktrees(ctx)
    if not (rows := await run_sync(lambda: [*map(row, found)])):
        return views.text("No agent has a worktree here, and no changes are waiting.")
    return views.footnoted(["Id", "Task", "Changes"], rows)


@command("worktree ask")
async def ask(ctx: CommandContext, id: str) -> views.Picker:
    """Offer what can be done with an agent's changes."""
    changes = await _changes(ctx, id)
    verbs = {"diff": "show them", "apply": "merge them into your files", "discard": "delete them"}
    offered = {f"worktree {verb} {changes.name}": (verb, does) for verb, does in verbs.items()}
    return views.picker(changes.title, offered)


@command("worktree diff")
async def diff(ctx: CommandContext, id: str) -> views.Document:
    """Show an agent's changes that were not applied."""
    from agent_server.jobs.merging import diff_of

    changes = await _changes(ctx, id)
    text = await run_sync(lambda: diff_of(changes, changes.deltas, _MOST_DIFF))
    return {"type": "document", "text": str(views.Fence(text, "diff")), "format": "markdown"}


@command("worktree apply")
async def apply(ctx: CommandContext, id: str) -> views.Document:
    """Merge an agent's changes into your files. /undo takes that back."""
    from agent_server.jobs.merging import merge

    session, changes = ctx.session, await _changes(ctx, id)
    session.require_idle()
    typed, end = f"/worktree apply {changes.name}", TurnEnd("cancelled")
    if session.state.title is None:
        session.record(Title(typed))
    # A turn of its own, since turns are what undo takes back.
    session.record(UserMessage(new_id(), [{"type": "text", "text": typed}]))
    try:
        notes, complete = await merge(session, changes, "")
        how = "All were applied" if complete else "Not all could be applied"
        session.record(Reminder(f"That merged an agent's changes into the files. {how}."))
        end = TurnEnd("done")
    finally:
        await session.checkpoints.settle()
        session.settle(end)
    return views.text(notes)


@command("worktree discard")
async def discard(
    ctx: CommandContext, id: str, sure: Literal["yes", "no"] | None = None
) -> views.View:
    """Delete an agent's changes that were not applied."""
    changes = await _changes(ctx, id)
    if sure is None:
        question = f"Delete the changes of {changes.title}? There is no other copy."
        return views.yes_or_no(question, ["worktree", "discard", changes.name])
    if sure == "yes":
        await run_sync(changes.discard)
    return views.text("Deleted them." if sure == "yes" else "They are kept.")


async def _worktrees(ctx: CommandContext) -> "list[Worktree]":
    from agent_server.workspace.worktrees import worktrees_of

    session = ctx.open_session
    return await run_sync(
        worktrees_of, ctx.places, session.shell.environment if session else os.environb
    )


async def _changes(ctx: CommandContext, given: str) -> "ChangeSet":
    found = [each.changes for each in await _worktrees(ctx) if each.changes.name.startswith(given)]
    if len(found) != 1:
        raise BadInput(f"There is no one worktree {given[:100]}. /worktree lists them.")
    if not found[0].is_saved:
        raise BadInput("That worktree is still in use.")
    return found[0]
