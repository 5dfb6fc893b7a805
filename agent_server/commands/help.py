"""/help"""

from a3s_acp import views
from agent_server.commands.registry import Command, CommandContext, command, commands


@command("help")
async def list_commands(ctx: CommandContext) -> views.Table:
    """List the commands."""
    unique = [each for name, each in commands().items() if name == each.name]
    return views.table(["Command", "Does"], [[_brief(each), each.description] for each in unique])


def _brief(listed: Command) -> str:
    """One long list of arguments would squeeze every description."""
    arguments = listed.arguments.split()
    return " ".join([listed.name, *arguments[:1], *["..."] * (len(arguments) > 1)])
