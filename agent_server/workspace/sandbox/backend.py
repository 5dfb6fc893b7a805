"""What a sandbox is asked to enforce, and what each system's back end provides."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from agent_server.errors import Failure


class NoSandbox(Failure):
    """Says what to install or allow."""


class Confinement(NamedTuple):
    """All else can be read, but not written. The deeper path wins, then the later field."""

    cwd: Path
    temporary: Path
    visible: list[str]  # even if inside a folder that the back end replaces, such as /tmp
    writable: list[str]
    read_only: list[str]
    hidden: list[str]
    sealed: list[str]  # hidden folders that must refuse entry, and not just look empty
    pinned: list[str]  # folders that cannot be moved, since something in them is protected


class Backend(Protocol):
    async def start(self, search_path: str) -> None:
        """Does nothing if it is running. Raises NoSandbox."""

    async def listen(self, port: int) -> socket.socket:
        """A listening socket on the loopback that commands see."""

    def ports_to_relay(self) -> dict[int, str]:
        """The host's own listeners that commands can reach only through us: port, address."""

    async def wrap(self, confinement: Confinement, is_open: Callable[[int], bool]) -> list[str]:
        """The words to put before a command."""

    def close(self) -> None: ...
