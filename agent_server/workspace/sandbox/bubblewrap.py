"""Linux: one set of namespaces for the session, and a fresh view of the files for each command."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import anyio

from agent_server.policy.paths import is_within
from agent_server.workspace.sandbox import listeners
from agent_server.workspace.sandbox.backend import Confinement, NoSandbox

_START_SECONDS = 10
_REPLACED = ("/run", "/tmp", "/var/tmp", "/dev")
_KEPT_IN_RUN = ("/run/current-system", "/run/opengl-driver")  # NixOS keeps programs there
# Process 1 of the session's namespaces. It hands out sockets of their network, and when its
# input ends, so does every process in them.
_KEEPER = """\
import signal, socket
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
signal.signal(signal.SIGINT, signal.SIG_IGN)
server = socket.socket(fileno=0)
while server.recv(1):
    with socket.socket() as made:
        socket.send_fds(server, [b"s"], [made.fileno()])
"""


class Bubblewrap:
    def __init__(self) -> None:
        self._keeper: subprocess.Popen[bytes] | None = None
        self._channel = socket.socket(socket.AF_UNIX)
        self._enter: list[str] = []

    async def start(self) -> None:
        if self._keeper:
            if self._keeper.poll() is not None:
                raise NoSandbox("The sandbox was stopped from outside. Resume the session.")
            return
        bwrap, nsenter = shutil.which("bwrap"), shutil.which("nsenter")
        if not bwrap or not nsenter:
            package = "util-linux" if bwrap else "bubblewrap"
            raise NoSandbox(f"There is no sandbox. Install {package} with your package manager.")
        self._channel.close()
        self._channel, theirs = socket.socketpair()
        namespaces = [f"--unshare-{kind}" for kind in ("user", "net", "pid", "ipc")]
        view = ["--as-pid-1", "--dev-bind", "/", "/", "--proc", "/proc", "--info-fd", "1"]
        with theirs:
            self._keeper = keeper = subprocess.Popen(
                [bwrap, *namespaces, *view, sys.executable, "-IS", "-c", _KEEPER],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={},
                cwd="/",
                start_new_session=True,
            )
        assert keeper.stdout and keeper.stderr
        with keeper.stdout, keeper.stderr:
            try:
                (await self._new_socket()).close()
            except (OSError, IndexError):
                self.close()
                raise _refused(keeper.stderr.read()) from None
            except BaseException:
                self.close()
                raise
            pid = json.loads(keeper.stdout.read())["child-pid"]
        join = [nsenter, f"--target={pid}", "--preserve-credentials", "-U", "-n", "-p", "-i", "-m"]
        # A user namespace of its own keeps a command out of the keeper's view of the files.
        self._enter = [*join, bwrap, "--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/"]
        with anyio.CancelScope(shield=True):
            trial = await anyio.run_process([*self._enter, "/bin/sh", "-c", ":"], check=False)
        if trial.returncode:
            self.close()
            raise _refused(trial.stderr)

    async def listen(self, port: int) -> socket.socket:
        listener = await self._new_socket()
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(("127.0.0.1", port))
            listener.listen()
        except OSError:
            listener.close()
            raise
        return listener

    def ports_to_relay(self) -> dict[int, str]:
        with contextlib.suppress(OSError):  # without this kernel service, they stay out of reach
            return listeners.tcp_ports()
        return {}

    def wrap(self, confinement: Confinement, is_open: Callable[[int], bool]) -> list[str]:
        temporary = str(confinement.temporary)
        words = [*self._enter, "--dev", "/dev", "--tmpfs", "/run"]
        for folder in filter(os.path.isdir, ("/tmp", "/var/tmp")):
            words += ["--bind", temporary, folder]
        returning = [path for path in confinement.visible if is_within(path, _REPLACED)]
        returning += filter(os.path.exists, _KEPT_IN_RUN)
        writable = [temporary, *confinement.writable]
        shown = [*returning, *writable]
        sockets = [
            path
            for path in listeners.socket_files()
            if Path(path).is_socket() and (is_within(path, shown) or not is_within(path, _REPLACED))
        ]
        mounts = dict.fromkeys(returning, "--ro-bind") | dict.fromkeys(writable, "--bind")
        mounts |= dict.fromkeys(confinement.read_only, "--ro-bind")
        hidden = {*confinement.hidden, *sockets}
        covers: list[str] = []
        for path in sorted({*mounts, *hidden}):  # a folder before what is in it
            if path not in hidden:
                words += [mounts[path], path, path]
            elif os.path.isdir(path):
                words += ["--tmpfs", path]
                covers += ["--remount-ro", path]
            elif not is_within(path, covers[1::2]):
                words += ["--ro-bind", os.devnull, path]  # without device rights: cannot be opened
        return [*words, *covers, "--chdir", str(confinement.cwd), "--"]

    def close(self) -> None:
        self._channel.close()
        if keeper := self._keeper:
            self._keeper = None
            try:
                keeper.wait(1)
            except subprocess.TimeoutExpired:
                keeper.kill()
                keeper.wait()

    async def _new_socket(self) -> socket.socket:
        with anyio.fail_after(_START_SECONDS):
            self._channel.send(b"?")
            await anyio.wait_readable(self._channel)
        made = socket.socket(fileno=socket.recv_fds(self._channel, 1, 1)[1][0])
        made.set_inheritable(False)
        return made


def _refused(complaint: bytes) -> NoSandbox:
    said = " ".join(complaint.decode(errors="replace").split())[:300]
    return NoSandbox(
        f"bubblewrap cannot make a sandbox here ({said}). It needs unprivileged user namespaces: "
        "allow them in the system's or the container's settings."
    )
