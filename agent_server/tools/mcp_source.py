"""A session's MCP servers, as a source of tools. Loaded only if there are any."""

from collections.abc import Sequence

import anyio

from a3s_acp.codec import Json
from agent_server.config.mcp import ServerSpec, of_client
from agent_server.facts.types import Declaration
from agent_server.remote.mcp import briefing
from agent_server.remote.mcp.offers import Prompt
from agent_server.remote.mcp.route import Surroundings
from agent_server.remote.mcp.server import Server
from agent_server.session.events import CommandsChanged, Notice
from agent_server.session.session import Session
from agent_server.session.tool import Tool
from agent_server.tools.mcp import awaited, searcher, tools_of

TOPIC = "mcp"
# How long after a server's start a turn still waits for it. Later, the model gets a notice.
_WAIT_SECONDS = 1
_UNATTENDED_WAIT_SECONDS = 10


class McpSource:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._of_client: dict[str, ServerSpec] = {}
        self.servers: dict[str, Server] = {}
        self.prompts: dict[str, tuple[Server, Prompt]] = {}
        self._tools: dict[str, Tool] = {}  # by name in lower case
        self._names: dict[Server, list[str]] = {}
        self._ending: dict[str, Server] = {}
        self._search = searcher(self)
        self._started, self._closed = 0.0, False

    def find(self, name: str) -> Tool | None:
        if name == self._search.name:
            return self._search
        if (server := self.server_of(name)) and not server.has_listed:
            return awaited(server, name.lower())
        return self._tools.get(name.lower())

    def names(self) -> list[str]:
        searching = [self._search.name] if self.servers else []
        return searching + [tool.name for tool in self._tools.values()]

    def remote_tools(self) -> list[Tool]:
        return [*self._tools.values()]

    def server_of(self, name: str) -> Server | None:
        words = name.split("__", 2)
        return self.servers.get(words[1]) if len(words) == 3 and words[0] == "mcp" else None

    def declarations(self, without: Sequence[str]) -> list[Declaration]:
        tools = (tool for tool in self._tools.values() if tool.name not in without)
        return briefing.worth_declaring([tool.declaration() for tool in tools])

    def topics(self, session: Session) -> dict[str, str]:
        told = session.state.told
        servers = {f"{TOPIC}:{n}": s for n, s in self.servers.items() if s.state != "disabled"}
        topics = {TOPIC: briefing.HOW_TO_USE} if servers else {}
        for topic in told:
            if topic.startswith(f"{TOPIC}:"):
                topics[topic] = f"MCP server {topic.partition(':')[2]} is gone, with its tools."
        texts = briefing.about({server: self._names.get(server, []) for server in servers.values()})
        for topic, server in servers.items():
            awaits = not (server.has_listed or server.problem)  # and will likely be as it was
            topics[topic] = told[topic] if awaits and topic in told else texts[server]
        return topics

    def configure(self, restart: Sequence[str] = ()) -> None:
        """A server whose settings are the same keeps running, unless it is named."""
        session, config = self._session, self._session.catalog.config
        wanted = {} if self._closed else config.mcp_servers | self._of_client
        stale = [n for n, s in self.servers.items() if wanted.get(n) != s.spec or n in restart]
        for name in stale:
            self._ending[name] = self.servers.pop(name)
            self._ending[name].stop()
        environment, pass_env = session.shell.environment, config.settings.pass_env
        around = Surroundings(session.places, environment, pass_env, self._warn, self._gather)
        for name, spec in wanted.items():
            if name not in self.servers:
                self.servers[name] = Server(spec, around, self._ending.pop(name, None))
                self._started = anyio.current_time()
        if stale:
            self._gather()

    def set_clients_servers(self, entries: Sequence[Json]) -> None:
        self._of_client = {}
        for entry in entries:
            try:
                spec = of_client(entry)
                self._of_client[spec.name] = spec
            except ValueError as error:
                name = str(entry.get("name"))[:100]
                self._warn(f"The client's MCP server {name} is ignored: {error}")
        self.configure()

    async def prepare(self) -> None:
        seconds = _WAIT_SECONDS if self._session.attended else _UNATTENDED_WAIT_SECONDS
        with anyio.CancelScope(deadline=self._started + seconds):
            for server in [*self.servers.values()]:
                await server.settled()
        for server in self.servers.values():
            if server.spec.is_remote:  # the network may be back, or the user signed in
                server.wake()
            elif server.state == "starting" and not self._session.attended:
                self._warn(f"MCP server {server.name} is still starting; going on without it.")

    async def close(self) -> None:
        self._closed = True
        self.configure()
        for server in [*self._ending.values()]:
            await server.close()

    def _gather(self) -> None:
        """In the order of their names, so that the prompt does not depend on who was first."""
        servers = [self.servers[name] for name in sorted(self.servers)]
        tools = {server: tools_of(server) for server in servers}
        self._names = {server: [tool.name for tool in its] for server, its in tools.items()}
        self._tools = {tool.name.lower(): tool for its in tools.values() for tool in its}
        prompts = {name: (s, prompt) for s in servers for name, prompt in s.prompts.items()}
        changed, self.prompts = prompts != self.prompts, prompts
        if changed and not self._closed:
            self._session.emit(CommandsChanged())

    def _warn(self, text: str) -> None:
        if self._session.steering is None:
            self._session.warn(text)
        else:
            self._session.emit(Notice("warning", text))
