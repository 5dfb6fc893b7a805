"""macOS: a Seatbelt profile for each command. Commands share the host's loopback."""

import os
import re
import socket
from collections.abc import Callable

import anyio

from agent_server.workspace.sandbox.backend import Confinement, NoSandbox

_PROGRAM = "/usr/bin/sandbox-exec"
# Other processes' environments, and so our keys, can be read with process-info or with the
# sysctl kern.procargs2. `deny default` leaves the first open, and the second has no name to deny.
_BASE = """\
(version 1)
(deny default)
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow process-exec process-fork ipc-posix-shm ipc-posix-sem pseudo-tty user-preference-read)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "vm.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.ipc.")
  (sysctl-name-prefix "kern.sysv.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname")
  (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.version") (sysctl-name "sysctl.proc_translated"))
(allow file-read* file-map-executable)
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger")
  (global-name "com.apple.system.opendirectoryd.membership") (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.trustd.agent")
  (global-name "com.apple.FSEvents"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow system-socket (socket-domain AF_UNIX))
"""
_WRITABLE = "(allow file-read-data file-write* (subpath {0}))"
_READ_ONLY = "(allow file-read-data (subpath {0})) (deny file-write* (subpath {0}))"
_HIDDEN = "(deny file-read-data file-write* (subpath {0}))"
_PINNED = "(deny file-write-unlink (literal {0}))"
_SOCKETS = (
    "(allow network-bind network-inbound (local unix-socket (subpath {0})))"
    " (allow network-outbound (remote unix-socket (subpath {0})))"
)


class Seatbelt:
    def __init__(self) -> None:
        self._host_ports: set[int] | None = None

    async def start(self, search_path: str) -> None:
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
        temporary = str(confinement.temporary)
        access = dict.fromkeys([temporary, *confinement.writable], _WRITABLE)
        access |= dict.fromkeys(confinement.read_only, _READ_ONLY)
        access |= dict.fromkeys(confinement.hidden, _HIDDEN)
        # The last rule that matches wins, so a folder comes before what is in it.
        about = [*sorted(access.items()), (temporary, _SOCKETS)]
        about += ((path, _PINNED) for path in confinement.pinned)
        parameters = [word for n, (path, _) in enumerate(about) for word in ("-D", f"P{n}={path}")]
        rules = [_BASE, *(rule.format(f'(param "P{n}")') for n, (_, rule) in enumerate(about))]
        closed = sorted(port for port in self._host_ports or () if not is_open(port))
        rules += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in closed]
        return [_PROGRAM, *parameters, "-p", "\n".join(rules), "--"]

    def close(self) -> None:
        """Nothing of it runs between commands."""
