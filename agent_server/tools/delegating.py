"""Hand work to a child session."""

from typing import Annotated

from a3s_acp.codec import Json
from a3s_acp.shapes import AtLeast
from agent_server.errors import ToolError
from agent_server.jobs.children import ROLES, run_child
from agent_server.policy.effects import Effects
from agent_server.session.session import Role
from agent_server.session.tool import Result, ToolContext, tool


def _role(agent: str) -> Role:
    if role := ROLES.get(agent.lower().removesuffix("-purpose")):
        return role
    raise ToolError(f"There is no agent {agent}. The agents are: {', '.join(ROLES)}.")


def _effects(arguments: Json) -> Effects:
    """None of its own: each of the child's calls goes through the gate."""
    return Effects(alone=not _role(arguments["agent"]).read_only)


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
    outcome = await run_child(ctx.session, _role(agent), prompt, output_schema, max_steps)
    if outcome.stop == "done":
        return Result(outcome.text)
    why = outcome.error or {"rounds": "it ran out of steps"}.get(outcome.stop, outcome.stop)
    return Result(f"{outcome.text}\n[The agent did not finish: {why}]".lstrip(), ok=False)
