"""Saved sessions, and what the current one has going on."""

import time
from itertools import islice

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.errors import BadInput
from agent_server.session.background import Work
from agent_server.workspace.shell import Job

_MOST_LISTED = 50


@command("sessions")
async def sessions(ctx: CommandContext) -> views.View:
    """List the newest saved sessions of this folder."""
    rows: list[views.Row] = [
        {
            "cells": [
                each.title or "(nothing said yet)",
                time.strftime("%Y-%m-%d %H:%M", time.localtime(each.updated)),
                each.id,
            ],
            "command": f"resume {each.id}",
        }
        for each in islice(ctx.host.saved(ctx.places.cwd), _MOST_LISTED)
    ]
    if not rows:
        return views.text("None here.")
    return {"type": "table", "columns": ["Title", "Updated", "Id"], "rows": rows}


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
