"""How the server is started. Light to import, so that it can boot while a client does."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple


class Options(NamedTuple):
    """The flags that all of `a3s code` takes."""

    workspace: str | None = None
    config: str | None = None
    home: str | None = None
    model: str | None = None
    mode: str | None = None
    effort: str | None = None
    trust: bool = False
    allow: Sequence[str] = ()
    max_cost: float | None = None
    max_rounds: int | None = None
    timeout: float | None = None

    def to_flags(self) -> list[str]:
        flags = [f"--allow={rule}" for rule in self.allow] + ["--trust"] * self.trust
        for name, value in self._asdict().items():
            if value is not None and name not in ("allow", "trust"):
                flags.append(f"--{name.replace('_', '-')}={value}")
        return flags

    def to_command(self) -> list[str]:
        """The server that is installed with this library, whatever is on PATH."""
        # -P, so that no file in the user's project can stand in for one of our packages.
        return [sys.executable, "-P", "-m", "terminal_client", "code", "acp", *self.to_flags()]


def spawn(
    command: Sequence[str] = ("a3s", "code", "acp"),
    env: Mapping[str, str] | None = None,
    stderr: IO[bytes] | None = None,
) -> subprocess.Popen[bytes]:
    """Start a server out of reach of the terminal's Ctrl+C, which is the client's to handle."""
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=stderr, env=env, start_new_session=True
    )
