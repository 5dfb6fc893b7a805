"""Linux: one set of namespaces for the session, with views of the files for its commands."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable

import anyio
import anyio.to_thread

from agent_server.workspace.sandbox import listeners, mounts
from agent_server.workspace.sandbox.backend import Confinement, NoSandbox

_START_SECONDS = 10
_MAX_VIEWS = 4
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
        self._views: dict[object, int] = {}  # the most recently used last

    async def start(self, search_path: str) -> None:
        if self._keeper:
            if self._keeper.poll() is not None:
                raise NoSandbox("The sandbox was stopped from outside. Resume the session.")
            return
        bwrap, nsenter = (shutil.which(name, path=search_path) for name in ("bwrap", "nsenter"))
        if not bwrap or not nsenter:
            package = "util-linux" if bwrap else "bubblewrap"
            raise NoSandbox(f"There is no sandbox. Install {package} with your package manager.")
        self._channel.close()
        self._channel, theirs = socket.socketpair()
        namespaces = [f"--unshare-{kind}" for kind in ("user", "net", "pid", "ipc")]
        # As anyone but root, bubblewrap would nest a second user namespace to make /dev.
        view = ["--uid", "0", "--gid", "0", "--bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
        view += ["--cap-drop", "ALL", "--as-pid-1", "--info-fd", "1"]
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
            self._pid = json.loads(keeper.stdout.read())["child-pid"]
        self._join = [nsenter, f"--target={self._pid}", "--preserve-credentials"]
        self._join += ["--user", "--net", "--pid", "--ipc"]
        self._bwrap = bwrap
        # A user namespace of its own locks a command's mounts, and keeps it out of the keeper's.
        user = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
        files = ["--dev-bind", "/", "/", "--remount-ro", "/proc"]
        self._confine = [bwrap, *user, "--cap-drop", "ALL", *files]
        command = [*self._join, "-m", *self._confine, "--perms", "0555", "--tmpfs", "/tmp"]
        with anyio.CancelScope(shield=True):
            trial = await anyio.run_process([*command, "/bin/sh", "-c", ":"], check=False)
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

    async def wrap(self, confinement: Confinement, is_open: Callable[[int], bool]) -> list[str]:
        options = mounts.options(confinement)
        key = mounts.identities(options, confinement)
        view = self._views.pop(key, None) or await anyio.to_thread.run_sync(
            self._make_view, options
        )
        self._views[key] = view
        if len(self._views) > _MAX_VIEWS:
            os.close(self._views.pop(next(iter(self._views))))
        enter = [*self._join, f"--mount=/proc/{os.getpid()}/fd/{view}"]
        return [*enter, *self._confine, "--chdir", str(confinement.cwd), "--"]

    def _make_view(self, options: list[str]) -> int:
        """A mount namespace, held open. Each mount costs 0.4 ms: too much for every command."""
        command = [*self._join, "-m", self._bwrap, *options, "/bin/sh", "-c", "echo $$; read end"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env={}) as maker:
            assert maker.stdout and maker.stderr
            if not (pid := maker.stdout.readline().strip()):
                said = maker.stderr.read().decode(errors="replace").strip()
                raise NoSandbox(f"The sandbox could not be set up: {said}")
            return os.open(f"/proc/{self._pid}/root/proc/{int(pid)}/ns/mnt", os.O_RDONLY)

    def close(self) -> None:
        while self._views:
            os.close(self._views.popitem()[1])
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
