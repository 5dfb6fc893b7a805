"""Run commands, and look after those in the background."""

import time
from typing import Annotated, Literal

import anyio

from a3s_acp.shapes import AtLeast
from agent_server.errors import ToolError
from agent_server.policy.effects import Effects
from agent_server.session.tool import Result, ToolContext, in_order, tool

DEFAULT_TIMEOUT_MS = 120_000
_MAX_TIMEOUT_MS = 3_600_000
_START_SECONDS = 0.5  # long enough to see a background command fail at once


@tool("execute", "{command}", lambda arguments: Effects(commands=[arguments["command"]]))
async def bash(
    ctx: ToolContext,
    command: str,
    timeout: Annotated[int, AtLeast(1), "Milliseconds; default 120000"] = DEFAULT_TIMEOUT_MS,
    background: Annotated[bool, "Keep it running as a job, for servers and watchers"] = False,
) -> Result:
    """Run a bash command: tests, builds, git. Each call starts afresh in the working directory,
    with no terminal and no input. For files, use read, grep, glob and edit instead."""
    return await run_command(ctx, command, timeout, background)


@tool("other", "Jobs: {action}", in_order)
async def job(
    ctx: ToolContext,
    action: Literal["list", "read", "stop"],
    id: int | None = None,
    wait: Annotated[int, AtLeast(0), "For read: milliseconds to wait for it to end"] = 0,
) -> Result:
    """List background jobs, read what one has printed since the last read, or stop one."""
    jobs = ctx.session.shell.jobs
    if action == "list":
        listed = [f"{each.number}: {each.status()}: {each.command}" for each in jobs.values()]
        return Result("\n".join(listed) or "There are no jobs.")
    if id is None or (found := jobs.get(id)) is None:
        raise ToolError(f"Give a job's id. The jobs are: {', '.join(map(str, jobs)) or 'none'}.")
    if action == "stop":
        await found.process.stop()
    with anyio.move_on_after(min(wait, _MAX_TIMEOUT_MS) / 1000):
        while found.is_running():
            await anyio.sleep(0.1)
    status = "stopped" if action == "stop" else found.status()
    return Result(f"{found.take_output().rstrip()}\n[Job {id}: {status}]".lstrip("\n"))


async def run_command(ctx: ToolContext, command: str, timeout: int, background: bool) -> Result:
    shell, started = ctx.session.shell, time.time()
    shell.make_room()
    seconds = _START_SECONDS if background else min(timeout, _MAX_TIMEOUT_MS) / 1000
    running = shell.start(command)
    try:
        exited = await shell.follow(running, seconds, ctx.show)
    except anyio.get_cancelled_exc_class():
        await running.process.stop()
        ctx.partial_output = running.take_output()
        raise
    finally:
        ctx.session.files.commands.append((started, time.time()))
    code, notes = running.process.exit_code if exited else None, []
    if not exited and not background:
        await running.process.stop()
        notes.append(f"Stopped after {seconds:g} s. Raise timeout (in ms), or set background.")
    elif shell.keep_if_running(running):
        how = f'{{"name": "job", "arguments": {{"action": "read", "id": {running.number}}}}}'
        notes.append(f'Running as job {running.number}. Call tool with {how}, or "stop".')
    if code:
        notes.append(f"Exit code {code}")
    output = "\n".join(filter(None, [running.take_output().rstrip(), *(f"[{n}]" for n in notes)]))
    return Result(output, ok=not code and (exited or background), exit_code=code)
