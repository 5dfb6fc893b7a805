"""Hand work to a child session."""

from typing import Annotated

from a3s_acp.codec import Json, dumps, loads
from a3s_acp.shapes import AtLeast
from agent_server.jobs.children import ROLES, role_named, run_child
from agent_server.policy.effects import Effects
from agent_server.session.tool import Result, ToolContext, tool


def _effects(arguments: Json) -> Effects:
    """None of its own: each of the child's calls goes through the gate."""
    role = ROLES.get(arguments["agent"])
    return Effects(alone=not (role and role.read_only))


@tool("think", "{agent}: {description}", _effects)
async def task(
    ctx: ToolContext,
    agent: Annotated[str, "explore, plan or review (read-only); verification; general"],
    description: Annotated[str, "A few words"],
    prompt: Annotated[str, "The whole task; it sees nothing of this conversation"],
    max_steps: Annotated[int | None, AtLeast(1)] = None,
    output_schema: Annotated[Json | None, "JSON Schema for its answer"] = None,
) -> Result:
    """Give a self-contained job, such as a broad search, to an agent with its own context, and
    get back only its report."""
    role = role_named(ctx.session, agent)
    outcome, mark = await run_child(ctx.session, role, prompt, output_schema, max_steps)
    if mark and outcome.stop == "done" and _is_closed(output_schema):
        return Result(dumps(loads(outcome.text)).decode())  # a repeated key could hold any text
    if mark:
        ctx.sources.append(mark)
    if outcome.stop == "done":
        return Result(outcome.text)
    why = outcome.error or {"rounds": "it ran out of steps"}.get(outcome.stop, outcome.stop)
    return Result(f"{outcome.text}\n[The agent did not finish: {why}]".lstrip(), ok=False)


def _is_closed(schema: Json | None) -> bool:
    from agent_server.session.output_schema import is_closed

    return is_closed(schema)
