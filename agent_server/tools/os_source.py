"""The tools of A3S OS, which exist only while the user is signed in."""

from collections.abc import Sequence
from importlib import import_module

from agent_server.config.os_sign_in import signed_in
from agent_server.facts.types import Declaration
from agent_server.session.session import Session
from agent_server.session.tool import Tool

_TOPIC = "os"
_TOOLS = {
    "runtime": "parallel tasks on a worker",
    "os_search": "find its operations",
    "os_execute": "run one",
}


class OsSource:
    def __init__(self, session: Session) -> None:
        self._session, self._names = session, list[str]()

    def configure(self) -> None:
        config = self._session.catalog.config
        self._names = [*_TOOLS] if signed_in(config.settings.os, config.places) else []

    def names(self) -> list[str]:
        return self._names

    def find(self, name: str) -> Tool | None:
        known = name in self._names
        return getattr(import_module("agent_server.tools.a3s_os"), name) if known else None

    def declarations(self, without: Sequence[str]) -> list[Declaration]:
        return []

    def topics(self, session: Session) -> dict[str, str]:
        tools = [f"{n} ({_TOOLS[n]})" for n in self._names if n not in session.withheld_tools]
        if tools:
            return {_TOPIC: f"For A3S OS, tool also has: {'; '.join(tools)}."}
        return {_TOPIC: "The tools for A3S OS are gone."} if _TOPIC in session.state.told else {}

    async def prepare(self) -> None: ...
    async def close(self) -> None: ...
