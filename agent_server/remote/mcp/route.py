"""From a server's settings to a transport."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

import anyio.to_thread
from anyio.abc import TaskGroup

from agent_server.config.mcp import ServerSpec
from agent_server.config.places import Places
from agent_server.remote.mcp.secrecy import refuse_provider_keys
from agent_server.remote.mcp.stdio import Stdio
from agent_server.remote.mcp.transport import Transport

if TYPE_CHECKING:
    from agent_server.remote.mcp.credentials import Credentials


class Surroundings(NamedTuple):
    places: Places
    environment: Mapping[bytes, bytes]  # without provider keys
    pass_env: Sequence[str]
    warn: Callable[[str], None] = lambda text: None
    on_offers: Callable[[], None] = lambda: None  # its tools or prompts have changed


class Route:
    def __init__(self, spec: ServerSpec, around: Surroundings) -> None:
        self._spec, self._around = spec, around
        self.credentials: Credentials | None = None  # of a remote one, once it has been tried

    async def open(self, tasks: TaskGroup, log: Callable[[bytes], None]) -> Transport:
        spec, around = self._spec, self._around
        refuse_provider_keys(spec, around.pass_env)
        if not spec.is_remote:
            return Stdio(spec, around.places, around.environment, log)
        await anyio.to_thread.run_sync(import_module, "agent_server.remote.mcp.http")  # slow
        from agent_server.remote import web
        from agent_server.remote.mcp import credentials, http

        self.credentials = self.credentials or credentials.Credentials(spec, around.places)
        web.origin(self.credentials.url)
        return http.Http(self.credentials, tasks, legacy=spec.settings.transport == "sse")
