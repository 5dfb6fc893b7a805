"""macOS: a Seatbelt profile for each command. Commands share the host's loopback."""

import os
import re
import socket
from collections.abc import Callable

import anyio

from agent_server.workspace.sandbox.backend import Confinement, NoSandbox

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix* pseudo-tty user-preference-read)
(allow signal process-info*)
(allow file-read* file-map-executable)
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper" "com.apple.trustd.agent" "com.apple.FSEvents"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""


class Seatbelt:
    def __init__(self) -> None:
        self._host_ports: set[int] | None = None

    async def start(self) -> None:
        if self._host_ports is not None:
            return
        if not os.path.exists(_PROGRAM):
            raise NoSandbox("There is no sandbox for this system.")
        trial = await anyio.run_process([_PROGRAM, "-p", _BASE, "/usr/bin/true"], check=False)
        if trial.returncode:
            said = trial.stderr.decode(errors="replace").strip()[:300]
            raise NoSandbox(f"Seatbelt cannot make a sandbox here ({said}).")
        # Taken once: a later listener may be a server that a command has started.
        table = await anyio.run_process(["/usr/sbin/netstat", "-an", "-p", "tcp"], check=False)
        ports = re.findall(rb"\.(\d+)\s+\*\.\*\s+LISTEN", table.stdout)
        self._host_ports = set(map(int, ports))

    async def listen(self, port: int) -> socket.socket:
        return socket.create_server(("127.0.0.1", port))

    def ports_to_relay(self) -> dict[int, str]:
        return {}

    async def wrap(self, confinement: Confinement, is_open: Callable[[int], bool]) -> list[str]:
        """Paths go in as parameters, so that no name can be read as part of the profile."""
        temporary = [str(confinement.temporary)]
        git_folders = [path for path in confinement.writable if path.endswith("/.git")]
        sections = [
            ("allow file-write*", "subpath", temporary + confinement.writable),
            ("allow network-bind network-outbound", "subpath", temporary),
            ("deny file-write-unlink", "literal", git_folders),
            ("deny file-write*", "subpath", confinement.read_only),
            ("deny file-read-data file-write*", "subpath", confinement.hidden),
        ]
        rules, parameters = [_BASE], list[str]()
        for effect, scope, paths in sections:
            for path in paths:
                rules.append(f'({effect} ({scope} (param "P{len(parameters)}")))')
                parameters.append(f"-DP{len(parameters)}={path}")
        closed = sorted(port for port in self._host_ports or () if not is_open(port))
        rules += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in closed]
        return [_PROGRAM, *parameters, "-p", "\n".join(rules), "--"]

    def close(self) -> None:
        """Nothing of it runs between commands."""
