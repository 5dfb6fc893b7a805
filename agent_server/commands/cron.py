"""/cron: the loops' schedules, and their entries in the user's crontab."""

from typing import Literal

from anyio.to_thread import run_sync

from a3s_acp import views
from agent_server.commands.loops import NO_LOOPS, loop_named
from agent_server.commands.registry import CommandContext, command
from agent_server.errors import BadInput, Failure


@command("cron")
async def cron(ctx: CommandContext) -> views.View:
    """Show the loops' schedules, and which are installed in your crontab."""
    from agent_server.jobs.loops.records import Records
    from agent_server.jobs.loops.schedule import Crontab, next_run, schedule_of
    from agent_server.jobs.loops.spec import loop_names

    try:
        entries, problem = (await run_sync(Crontab, ctx.places)).entries, ""
    except Failure as error:
        entries, problem = {}, str(error)

    def row(name: str) -> views.Row:
        installed = " ".join(entries.get(name, "").split()[:5])
        try:
            each = loop_named(ctx, name)
            schedule, records = schedule_of(each), Records(each.folder)
            last = f"{records.progress.run} {records.status}".strip()
        except Failure as error:
            schedule, last = None, str(error)
        state = "unknown" if problem else "yes" if installed else "no"
        is_stale = bool(installed and schedule and installed != schedule)
        due = next_run(installed) if installed else None
        cells = [
            name,
            installed or schedule or "none",
            f"yes, but its cadence is now {schedule}" if is_stale else state,
            f"{due:%Y-%m-%d %H:%M}" if due else "",
            last,
        ]
        verb = "remove" if installed and not is_stale else "install"
        return {"cells": cells, "command": f"cron {verb} {name}"}

    if not (names := sorted({*loop_names(ctx.places), *entries})):
        return views.text(f"{NO_LOOPS} {problem}".strip())
    columns = ["Loop", "Schedule", "Installed", "Next run", "Last run"]
    return views.footnoted(columns, [*map(row, names)], problem)


@command("cron install")
async def install(
    ctx: CommandContext, loop: str, sure: Literal["yes", "no"] | None = None
) -> views.View:
    """Have cron run a loop at its cadence, after showing the entry."""
    from agent_server.jobs.loops.schedule import Crontab, entry_for

    if sure == "no":
        return views.text("Nothing was installed.")
    if not (each := loop_named(ctx, loop)).is_trusted:
        raise BadInput(each.distrust)
    entry, crontab = entry_for(each, ctx.host.options), await run_sync(Crontab, ctx.places)
    if sure is None:
        question = (
            f"Run {loop} with nobody watching, for up to {each.tokens_per_day:,} tokens a day? "
            f"This line goes into your crontab: {entry}"
        )
        return views.yes_or_no(question, ["cron", "install", loop])
    await run_sync(crontab.set, loop, entry)
    return views.text(
        f"Installed. The last run's output will be in {each.folder.private / 'cron.log'}.\n"
        "Cron does not have your shell's variables, so the model's key must be in config.acl."
    )


@command("cron remove")
async def remove(ctx: CommandContext, loop: str) -> views.Document:
    """Take a loop out of your crontab."""
    from agent_server.jobs.loops.schedule import Crontab

    if loop not in (crontab := await run_sync(Crontab, ctx.places)).entries:
        raise BadInput(f"Your crontab has no entry for the loop {loop[:100]} of this workspace.")
    await run_sync(crontab.set, loop, None)
    return views.text(f"Cron no longer runs {loop}.")
