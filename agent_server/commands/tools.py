"""/tools"""

import json

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.tools.registry import Registry


@command("tools")
async def list_tools(ctx: CommandContext, name: str = "") -> views.View:
    """List the tools whose names contain a word, or show one tool's arguments."""
    toolbox = ctx.open_session.toolbox if ctx.open_session else Registry()
    found = [tool.declaration() for tool in toolbox.tools() if name.lower() in tool.name.lower()]
    if one := next((each for each in found if each["name"].lower() == name.lower()), None):
        schema = json.dumps(one["parameters"], indent=2, ensure_ascii=False)
        return views.text(f"{one['name']}: {one['description']}\n\n{schema}")
    rows: list[views.Row] = [
        {
            "cells": [each["name"], " ".join(each["description"][:200].split())],
            "command": f"tools {each['name']}",
        }
        for each in found
    ]
    return views.footnoted(["Tool", "Does"], rows, "" if rows else "No tool has such a name.")
