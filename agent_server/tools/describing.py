"""The describe-and-call tool. Calls through it are unwrapped by the tool path, before the gate."""

from a3s_acp.codec import Json, dumps
from agent_server.session import tool as definition
from agent_server.session.tool import Result, ToolContext


@definition.tool("other", "Look up the {name} tool", definition.harmless)
async def tool(ctx: ToolContext, name: str, arguments: Json | None = None) -> Result:
    """Use a further tool. With only `name`, describes its arguments; with `arguments`, runs it."""
    return Result(dumps(ctx.session.tool_named(name).declaration()).decode())
