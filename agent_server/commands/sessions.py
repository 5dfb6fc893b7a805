"""Saved sessions, and what the current one has going on."""

from itertools import islice
from typing import Literal

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.errors import BadInput, UnknownSession
from agent_server.facts.store import local_minute
from agent_server.session.background import Work
from agent_server.session.presence import holders
from agent_server.workspace.shell import Job

_MOST_LISTED = 50


@command("sessions")
async def sessions(ctx: CommandContext) -> views.View:
    """List the newest saved sessions of this folder, and which of them are running."""
    states = {held.session: held.state for held in holders(ctx.places.user_dir).values()}
    rows: list[views.Row] = [
        {
            "cells": [
                each.title or "(nothing said yet)",
                local_minute(each.updated),
                each.id,
                states.get(each.id, ""),
            ],
            "command": f"resume {each.id}",
        }
        for each in islice(ctx.host.saved(ctx.places.cwd), _MOST_LISTED)
    ]
    if not rows:
        return views.text("None here.")
    return {"type": "table", "columns": ["Title", "Updated", "Id", "State"], "rows": rows}


@command("sessions delete")
async def delete(
    ctx: CommandContext, session: str | None = None, answer: Literal["yes", "no"] | None = None
) -> views.View:
    """Delete a saved session for good. Its forks stay."""
    current = ctx.open_session and ctx.open_session.id
    if session is None:
        others = (each for each in ctx.host.saved(ctx.places.cwd) if each.id != current)
        offered = {
            f"sessions delete {each.id}": (each.title or each.id, local_minute(each.updated))
            for each in islice(others, _MOST_LISTED)
        }
        if not offered:
            return views.text("There is no other session here.")
        return views.picker("Delete which session?", offered)
    if session in ctx.host.sessions:
        raise BadInput(f"Session {session} is open. Leave it first.")
    if answer is None:
        question = f'Delete "{await ctx.host.title_of(session) or session}" for good?'
        return views.yes_or_no(question, ["sessions", "delete", session])
    if answer == "no":
        return views.text("Kept.")
    if not await ctx.host.delete(session):
        raise UnknownSession(session)
    return views.text(f"Deleted session {session}.")


@command("sessions import", takes_rest=True)
async def import_log(ctx: CommandContext, file: str) -> views.Document:
    """Make a session of one of A3S Code's .a3s/effect-log files."""
    made = await ctx.host.import_log(ctx.places.expand(file), ctx.places.cwd)
    return views.text(f"Imported as a new session. To go on in it: a3s code resume {made}")


@command("fork")
async def fork(ctx: CommandContext, session: str | None = None) -> views.Document:
    """Copy a session, by default this one, to go on in two directions."""
    copy = await ctx.host.fork(session or ctx.session.id)
    return views.text(f"Forked as a new session. To go on in it: a3s code resume {copy}")


@command("title", "rename", takes_text=True)
async def title(ctx: CommandContext, text: str | None = None) -> views.Document:
    """Show or change this session's title."""
    if text is not None:
        await ctx.host.rename(ctx.session.id, text)
    return views.text(ctx.session.state.title or "This session has no title yet.")


@command("jobs")
async def jobs(ctx: CommandContext) -> views.View:
    """List this session's background jobs."""
    rows: list[views.Row] = [
        {"cells": [str(number), job.status(), job.command], "command": f"jobs ask {number}"}
        for number, job in ctx.session.jobs.items()
    ]
    if not rows:
        return views.text("There are no jobs.")
    return {"type": "table", "columns": ["Job", "Status", "Command"], "rows": rows}


@command("jobs ask")
async def ask_to_stop(ctx: CommandContext, job: int) -> views.Picker:
    """Offer to stop a background job."""
    choices = {"jobs": ("keep it", ""), f"jobs stop {job}": ("stop it", "")}
    return views.picker(f"Job {job}: {_job(ctx, job).command}", choices)


@command("jobs stop")
async def stop_job(ctx: CommandContext, job: int) -> views.Document:
    """Stop a background job."""
    await _job(ctx, job).stop()
    return views.text(f"Stopped job {job}.")


def _job(ctx: CommandContext, number: int) -> Job | Work:
    if number not in ctx.session.jobs:
        raise BadInput(f"There is no job {number}.")
    return ctx.session.jobs[number]
