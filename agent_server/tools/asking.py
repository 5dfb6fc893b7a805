"""Put a question to the user."""

from typing import Annotated

from agent_server.session.events import Question
from agent_server.session.tool import Result, ToolContext, in_order, tool


@tool("other", "Question: {question}", in_order)
async def ask_user(
    ctx: ToolContext,
    question: str,
    options: Annotated[list[str] | None, "Suggested answers, best first"] = None,
) -> Result:
    """Ask the user, only when the answer changes what you do and you cannot find it yourself."""
    async with ctx.session.approvals:
        answer = await ctx.session.ask(Question(ctx.call.id, question, options or []))
    if answer is None:
        return Result(
            "The user cannot be asked from here. If one choice is safe and likely, take it and "
            "say so. Otherwise end your turn with the question."
        )
    return Result(f"The user answers: {answer}" if answer else "The user chose not to answer.")
