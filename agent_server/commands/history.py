"""/ctx: search past sessions, and bring what is found into this one or into memory."""

from typing import TYPE_CHECKING

import anyio.to_thread

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.config.places import folder_key
from agent_server.errors import BadInput, UnknownSession
from agent_server.facts.store import Store
from agent_server.session.approvals import confirm
from agent_server.session.recall import Attachment

if TYPE_CHECKING:
    from agent_server.knowledge.history import Match, Stretch

_MOST_LISTED, _WINDOW = 20, 2
_ATTACHED, _SHOWN, _WHOLE_SESSION = 6000, 200_000, 2_000_000  # characters


@command("ctx", takes_text=True)
async def search_or_attach(ctx: CommandContext, query: str) -> views.View:
    """Search this workspace's sessions. A result's number attaches it to your next message."""
    if not (query.isdecimal() and len(query) < 3):
        return await search(ctx, query)
    from agent_server.knowledge.quoting import quoted

    match = _numbered(ctx, int(query))
    stretch = await _reopen(ctx, match.ref, _WINDOW)
    most = min(_ATTACHED, ctx.session.window // 8)
    text = quoted("an earlier session, attached by the user", stretch.as_text(most))
    ctx.session.recall.attached[match.ref] = Attachment(text, stretch.untrusted)
    count = len(stretch.messages)
    return views.text(f'{count} message(s) of "{match.title}" will go with your next message.')


@command("ctx search", takes_text=True)
async def search(ctx: CommandContext, query: str) -> views.View:
    """Search this workspace's sessions."""
    from agent_server.knowledge import history

    matches, caveat = await history.find(history.of_workspace(ctx.config()), query, _MOST_LISTED)
    if ctx.open_session:
        ctx.open_session.recall.matches = matches
    if not matches:
        return views.text(f"No session of this workspace has that. {caveat}".strip())
    rows: list[views.Row] = [
        {
            "cells": [str(n), m.snippet, m.message.who, m.message.when[:10], m.session, m.ref],
            "command": f"ctx pick {n}" if ctx.open_session else f"ctx show {m.ref}",
        }
        for n, m in enumerate(matches, 1)
    ]
    return views.footnoted(["#", "Text", "From", "When", "Session", "Ref"], rows, caveat)


@command("ctx pick")
async def pick(ctx: CommandContext, number: int) -> views.Picker:
    """Offer what can be done with a result of the last search."""
    match = _numbered(ctx, number)
    offered = {
        f"ctx show {match.ref}": ("read", "with the messages around it"),
        f"ctx {number}": ("attach", "to your next message"),
        f"ctx save {number}": ("remember", "as a memory of this project"),
        f"ctx session {match.session}": ("session", "read all of it"),
    }
    return views.picker(f"{number}. In: {match.title}", offered)


@command("ctx show")
async def show(ctx: CommandContext, ref: str, window: int = _WINDOW) -> views.Document:
    """Print a message in full, with that many messages on each side."""
    return views.text((await _reopen(ctx, ref, window)).as_text(_SHOWN))


@command("ctx session")
async def session(ctx: CommandContext, session: str) -> views.Document:
    """Print a session's messages, with long ones shortened."""
    from agent_server.knowledge import history

    store = Store(ctx.config().folder("sessions_dir"))
    if (log := store.find(folder_key(ctx.places.cwd), session)) is None:
        raise UnknownSession(session)
    return views.text(await anyio.to_thread.run_sync(history.as_text, log, _WHOLE_SESSION))


@command("ctx save")
async def save(ctx: CommandContext, number: int) -> views.Document:
    """Keep a result of the last search as a memory of this project."""
    from agent_server.knowledge.memories import Memories, draft
    from agent_server.knowledge.words import passages

    match = _numbered(ctx, number)
    stretch = await _reopen(ctx, match.ref, 0)
    _, text = next(passages(stretch.centre.text[stretch.start :]))
    new = draft(text, "ctx", "episodic", 0.7).noting(session=match.session, event=match.ref)
    question = f"Remember this, though its session read content from {stretch.untrusted}?"
    if stretch.untrusted and not (
        ctx.session.attended and await confirm(ctx.session, question, str(views.Fence(text)))
    ):
        return views.text("Nothing was saved: it is from an untrusted session.")
    stored, is_new = await Memories(ctx.config()).add(new)
    return views.text(f"{'Saved' if is_new else 'Already known'} as memory {stored.short_id}.")


async def _reopen(ctx: CommandContext, ref: str, window: int) -> "Stretch":
    from agent_server.knowledge import history

    return await history.reopen([history.of_workspace(ctx.config())], ref, window)


def _numbered(ctx: CommandContext, number: int) -> "Match":
    matches = ctx.session.recall.matches
    if not 1 <= number <= len(matches):
        raise BadInput(
            f"There is no result {number}: the last /ctx search found {len(matches)}. "
            f"To search for that number, type /ctx search {number}."
        )
    return matches[number - 1]
