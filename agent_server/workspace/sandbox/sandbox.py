"""One session's sandbox: its back end, its way out, and its temporary folder."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import anyio.to_thread

from agent_server.policy.gate import Gate
from agent_server.policy.paths import is_within
from agent_server.workspace.processes import env_outside, path_outside
from agent_server.workspace.sandbox.backend import Backend, Confinement, NoSandbox
from agent_server.workspace.sandbox.layout import Layout
from agent_server.workspace.sandbox.proxy import Admit, Proxy
from agent_server.workspace.sandbox.stale import StaleFiles
from agent_server.workspace.sandbox.unmountable import Expected, put_back

_MAX_RELAYS, _TRIES = 256, 5
_IN_TMP = re.compile(r"(?<![\w./}])(?:/var)?/tmp/[\w./+@-]+")
_DIRECT = b"localhost,127.0.0.1,::1,0.0.0.0"
# They lead to the host's services, which are out of reach.
_DROPPED = (b"SSH_AUTH_SOCK", b"DBUS_SESSION_BUS_ADDRESS", b"DISPLAY", b"XDG_RUNTIME_DIR")


class Launch(NamedTuple):
    prefix: list[str]
    env: Mapping[bytes, bytes]
    expected: Expected  # to be checked when the command ends
    confinement: Confinement
    stale: StaleFiles
    renamed: dict[str, str | None]  # what was put back just before it

    @property
    def protected(self) -> list[str]:
        return [*self.confinement.read_only, *self.confinement.hidden, *self.expected]

    def unseen_in_tmp(self, text: str) -> list[str]:
        """The paths in the text that are in the host's /tmp, but not in the command's."""
        view = self.confinement
        seen = [str(view.temporary), *view.visible, *view.writable]
        named = dict.fromkeys(_IN_TMP.findall(text))
        return [path for path in named if os.path.exists(path) and not is_within(path, seen)]


class Sandbox:
    def __init__(self, temporary: Path, admit: Admit) -> None:
        self._temporary = temporary
        self._backend = _backend()
        self._proxy = Proxy(admit)
        self._proxy_port = 0
        self._relays: set[int] = set()
        self._layout: Layout | None = None
        self._stale: StaleFiles | None = None
        self._absent_in_git: Expected = {}
        self._lock = anyio.Lock()

    async def start(self, gate: Gate) -> None:
        """Raises NoSandbox."""
        async with self._lock:
            await self._backend.start(path_outside(gate.paths.changeable, os.environb))
            self._proxy_port = self._proxy_port or await self._proxy.serve(
                await self._backend.listen(0)
            )

    async def prepare(
        self, gate: Gate, env: Mapping[bytes, bytes], runs_git: bool, only_reads: bool = False
    ) -> Launch:
        """With `only_reads`, it can write only to caches and to our own temporary folder."""
        await self.start(gate)
        async with self._lock:
            self._temporary.mkdir(0o700, exist_ok=True)
            renamed = put_back(self._absent_in_git)  # a background job may have made them since
            if self._layout is None or not self._layout.suits(gate):
                self._layout = await anyio.to_thread.run_sync(Layout, gate, env)
            await self._relay_host_ports()
            for tries_left in reversed(range(_TRIES)):
                confinement, expected = await anyio.to_thread.run_sync(
                    self._layout.confinement, gate, runs_git
                )
                if only_reads:
                    confinement = self._layout.only_reading(confinement, self._temporary)
                    expected = {}
                try:
                    prefix = await self._backend.wrap(
                        confinement, lambda n: gate.judge_host(f"localhost:{n}").action == "allow"
                    )
                    break
                except NoSandbox:  # a path may have gone just now, as an agent's worktree does
                    if not tries_left:
                        raise
        # Only worktrees have this file, so a new one elsewhere is never the user's doing.
        self._absent_in_git = {path: None for path in expected if path.endswith(".git/commondir")}
        self._stale = self._stale or StaleFiles(
            gate.places.root, env_outside(gate.paths.changeable, env)
        )
        return Launch(prefix, self._environment(env), expected, confinement, self._stale, renamed)

    async def close(self) -> None:
        self._proxy.close()
        await anyio.to_thread.run_sync(self._backend.close)
        put_back(self._absent_in_git)
        await anyio.to_thread.run_sync(shutil.rmtree, self._temporary, True)

    async def _relay_host_ports(self) -> None:
        """Listen inside wherever the host does, so that a connection can be asked about."""
        ports = dict(sorted(self._backend.ports_to_relay().items())[:_MAX_RELAYS])
        for port in self._relays - ports.keys():
            self._proxy.stop_serving(port)
            self._relays.discard(port)
        for port in ports.keys() - self._relays:
            with contextlib.suppress(OSError):  # a command's own server has that port
                self._relays.add(
                    await self._proxy.serve(await self._backend.listen(port), ports[port])
                )

    def _environment(self, env: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        address = b"http://127.0.0.1:%d" % self._proxy_port
        proxies = {b"http_proxy": address, b"https_proxy": address, b"no_proxy": _DIRECT}
        replaced = (b"all_proxy", *proxies)
        kept = {k: v for k, v in env.items() if k not in _DROPPED and k.lower() not in replaced}
        ours = {b"TMPDIR": os.fsencode(self._temporary), b"NODE_USE_ENV_PROXY": b"1"}
        return kept | ours | proxies | {name.upper(): value for name, value in proxies.items()}


def _backend() -> Backend:
    if sys.platform == "linux":
        from agent_server.workspace.sandbox.bubblewrap import Bubblewrap

        return Bubblewrap()
    from agent_server.workspace.sandbox.seatbelt import Seatbelt

    return Seatbelt()
