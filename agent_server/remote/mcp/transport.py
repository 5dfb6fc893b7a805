"""What carries a connection's messages."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator

from a3s_acp.codec import Json
from a3s_acp.pipes import Oversized
from agent_server.errors import Failure

MODERN = "2026-07-28"  # the revision without a handshake or a session
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CANCELLED = "notifications/cancelled"


class Transport(ABC):
    always_answers = False  # even a request that the server does not know

    def __init__(self) -> None:
        self.version: str | None = None  # once a handshake has settled it
        self.schemas: dict[str, Json] = {}  # of the tools, which may want arguments in headers

    @abstractmethod
    def lines(self) -> AsyncIterator[bytes | Oversized]: ...

    @abstractmethod
    def send(self, line: bytes) -> None: ...

    @abstractmethod
    async def drain(self) -> None:
        """Until what is sent next cannot overtake the notifications sent so far."""

    @abstractmethod
    async def why_closed(self) -> Failure: ...

    @abstractmethod
    async def close(self) -> None: ...

    async def listen(self) -> None:  # noqa: B027
        """Take in what a server with a session says unasked, if that needs a stream of its own."""
