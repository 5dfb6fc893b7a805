"""/help"""

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command, commands


@command("help")
async def list_commands(ctx: CommandContext) -> views.Table:
    """List the commands."""
    unique = [each for name, each in commands().items() if name == each.name]
    rows = [[f"{each.name} {each.arguments}".strip(), each.description] for each in unique]
    return views.table(["Command", "Does"], rows)
