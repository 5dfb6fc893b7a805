"""Start a package's MCP server on this machine, and hold its tools against its manifest."""

import os
import re

from agent_server.assets.packages import Package
from agent_server.assets.servers import command_of, declared_by
from agent_server.config.mcp import ServerSpec, server_name
from agent_server.config.merged import Config
from agent_server.config.schema import McpServerConfig
from agent_server.errors import Failure
from agent_server.remote.mcp.route import Surroundings
from agent_server.remote.mcp.server import Server
from agent_server.workspace.shell import without_keys


async def served_tools(package: Package, config: Config) -> list[str]:
    """None is called, since a call may have effects."""
    declared, (program, *arguments) = declared_by(package), command_of(package)
    pass_env = config.settings.pass_env
    inherited = without_keys(pass_env) | {b"PYTHONDONTWRITEBYTECODE": b"1"}

    def value_of(variable: re.Match[str]) -> str:
        return os.fsdecode(inherited.get(os.fsencode(variable[1]), b""))

    env = {name: re.sub(r"\$\{(\w+)\}", value_of, value) for name, value in declared.env.items()}
    settings = McpServerConfig(command=program, args=arguments, env=env)
    spec = ServerSpec(server_name(package.name), settings, str(package.entry), package.folder)
    server = Server(spec, Surroundings(config.places, inherited, pass_env))
    try:
        await server.settled()
        if server.state != "ready":
            raise Failure(f"{package.name} does not run here: {server.problem}")
        served = [tool.name for tool in server.tools.values()]
    finally:
        await server.close()
    if missing := [name for name in declared.tool_names if name not in served]:
        raise Failure(f"{package.name} runs, but lacks tools that it lists: {', '.join(missing)}.")
    return served
