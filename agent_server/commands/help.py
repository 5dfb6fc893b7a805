"""/help"""

from contextlib import suppress

from a3s_acp import views
from agent_server.commands.registry import (
    Command,
    CommandContext,
    command,
    commands,
    gateway_commands,
    written_commands,
)
from agent_server.errors import BadConfig


@command("help")
async def list_commands(ctx: CommandContext) -> views.Table:
    """List the commands."""
    rows = [
        [_brief(each), each.description] if name == each.name else [name, f"Same as {each.name}."]
        for name, each in commands().items()
        if name == each.name or " " not in name
    ]
    with suppress(BadConfig):  # help must work with a broken config too
        if gateway := gateway_commands(ctx.config()):
            rows += [[f"{name} {takes}".strip(), does] for name, takes, does in gateway.LISTED]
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
