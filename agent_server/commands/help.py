"""/help"""

from a3s_acp import views
from agent_server.commands.registry import (
    Command,
    CommandContext,
    command,
    commands,
    written_commands,
)


@command("help")
async def list_commands(ctx: CommandContext) -> views.Table:
    """List the commands."""
    rows = [
        [_brief(each), each.description] if name == each.name else [name, f"Same as {each.name}."]
        for name, each in commands().items()
        if name == each.name or " " not in name
    ]
    written = written_commands(ctx.open_session.library) if ctx.open_session else {}
    rows += [
        [f"{name} {each.argument_hint[:20]}".strip(), each.description[:200]]
        for name, each in written.items()
    ]
    return views.table(["Command", "Does"], rows)


def _brief(listed: Command) -> str:
    """One long list of arguments would squeeze every description."""
    arguments = listed.arguments.split()
    return " ".join([listed.name, *arguments[:1], *["..."] * (len(arguments) > 1)])
