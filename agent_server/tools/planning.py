"""The plan that the user sees, and the way out of plan mode."""

from typing import Annotated

from agent_server.errors import ToolError
from agent_server.facts.types import Plan, Step
from agent_server.session.events import Approval, Option
from agent_server.session.tool import Result, ToolContext, in_order, tool

_MAX_STEPS = 100
_OPTIONS = [
    Option("default", "Accept, and ask before each change", "once"),
    Option("auto", "Accept, and edit without asking", "always"),
    Option("plan", "Keep planning", "reject"),
]


@tool("think", "Update the plan", in_order)
async def update_plan(ctx: ToolContext, plan: list[Step]) -> Result:
    """Show your steps for work that takes three or more. Send the whole list each time, with one
    step in_progress, and mark each completed as you finish it."""
    if len(plan) > _MAX_STEPS:
        raise ToolError(f"A plan has at most {_MAX_STEPS} steps. Merge some.")
    ctx.session.record(Plan(plan))
    return Result("Plan updated.")


@tool("switch_mode", "Accept this plan?", in_order)
async def present_plan(ctx: ToolContext, plan: Annotated[str, "Markdown"]) -> Result:
    """In plan mode, ask the user to accept your plan. If they do, you may make changes."""
    session = ctx.session
    if session.mode != "plan":
        raise ToolError("This is not plan mode. Go ahead with the work.")
    approval = Approval(ctx.call, "accepting it allows changes", _OPTIONS, document=plan)
    async with session.approvals:
        decision = await session.approve(approval)
    if decision is None:
        return Result("Nobody is there to accept it. Give the plan as your final answer.")
    if decision.option is None or decision.option.kind == "reject":
        said = f"They say: {decision.message}" if decision.message else "Ask what to change."
        return Result(f"The user did not accept the plan. {said}", ok=False)
    session.choose("mode", decision.option.id)
    return Result("The user accepted the plan. Carry it out now.")
