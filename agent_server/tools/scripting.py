"""Many calls from one piece of JavaScript, of which the model sees only the result."""

import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio

from a3s_acp.codec import Json
from agent_server.errors import ToolError
from agent_server.jobs.scripts.calls import Host, Limits
from agent_server.jobs.scripts.running import check_source, run_script
from agent_server.jobs.workflows.flow import as_text
from agent_server.policy.effects import Effects
from agent_server.session.tool import Result, ToolContext, in_order, tool
from agent_server.workspace import disk

Allowed = Annotated[list[str] | None, "All that it may call; by default any but task and its like"]
_DEFAULTS = Limits()


def _effects(arguments: Json) -> Effects:
    """Only the reading of its file: each of the script's calls goes through the gate."""
    return Effects(reads=[arguments["path"]] if arguments["path"] else [], alone=True)


@tool("other", lambda given: f"Run {given['path'] or 'a script'}", _effects)
async def program(
    ctx: ToolContext,
    type: Literal["script"] = "script",
    language: Literal["javascript", "js"] = "javascript",
    source: str | None = None,
    path: Annotated[Path | None, "A .js or .mjs file, in place of source"] = None,
    inputs: Any = {},  # noqa: B006
    allowed_tools: Allowed = None,
    limits: Limits = _DEFAULTS,
) -> Result:
    """Run JavaScript that calls tools, and see only what it returns. Define `async function
    run(ctx, inputs)`. `await ctx.tool(name, args)` gives {output, exitCode}, also if the tool
    fails, and throws if the call is denied or over a limit. ctx.grep(pattern, opts),
    glob(pattern, opts), ls(path), bash(command) and readFile(path, opts) give just the output, as
    you would see it; readText(path) gives a whole file without line numbers. In Promise.all,
    reads run together. There is no import, eval, fetch or timer."""
    if bool(source) == (path is not None):
        raise ToolError("Give either source or path.")
    code = check_source(await _source_in(ctx, path) if path else source or "")

    async def work(host: Host) -> Result:
        value, log = await run_script(host, code, inputs)
        if value is None:
            return Result("The script returned nothing." + (log and f" It printed:\n{log}"))
        return Result(as_text(value))

    return await _hosted(Host(ctx, allowed_tools, limits), work)


@tool("other", lambda given: f"Run workflow {given['run_id'] or ''}".strip(), in_order)
async def dynamic_workflow(
    ctx: ToolContext,
    source: str,
    input: Any = {},  # noqa: B006
    run_id: Annotated[str | None, "The same id, source and input resume a run"] = None,
    allowed_tools: Allowed = None,
    limits: Annotated[Limits, "For each step"] = _DEFAULTS,
) -> Result:
    """Run staged work that retries, and resumes after a crash. `source` is JavaScript that defines
    `async function run(ctx, inputs)`. It is called with inputs.kind "workflow" at the start and
    after each batch of steps: look at inputs.input, step_outputs and step_failures (by step_id),
    and return {type: "schedule_steps", steps: [{step_id, step_name, input, retry?}]}, {type:
    "complete", output} or {type: "fail", error}. For each step it is called with inputs.kind
    "step", step_name and that input: do the work with `await ctx.tool(name, args)`, which gives
    {output, exitCode}, and return JSON, or throw to retry. retry is {max_attempts: 3, delay_ms: 0,
    on_exhausted: "fail_run" or "continue_workflow"}. A step named parallel_task runs agents
    instead: its input is {tasks: [{agent, description, prompt}]}, and it yields {output,
    exit_code}."""
    from agent_server.jobs.workflows.resuming import run_workflow

    code, host = check_source(source), Host(ctx, allowed_tools, limits)
    return await _hosted(host, lambda host: run_workflow(host, code, input, run_id))


async def _source_in(ctx: ToolContext, path: Path) -> str:
    if path.suffix.lower() not in (".js", ".mjs"):
        raise ToolError(f"{path} is not a .js or .mjs file.")
    if (snapshot := await ctx.session.files.snapshot(path)).raw is None:
        raise disk.missing(path)
    return snapshot.text


async def _hosted(host: Host, work: Callable[[Host], Awaitable[Result]]) -> Result:
    """Adds what the model must know, whatever the script has chosen to say."""
    try:
        async with contextlib.aclosing(host.engines):
            result = await work(host)
    except ToolError as error:
        result = Result(str(error), ok=False)
    except anyio.get_cancelled_exc_class():
        host.ctx.partial_output = f"{host.ctx.partial_output}\n{host.acts()}".strip()
        raise
    notes = [f"[{note}]" for note in host.notes if note not in result.output]
    lines = [result.output, *notes, "" if result.ok else host.acts()]
    return result._replace(output="\n".join(filter(None, lines)))
