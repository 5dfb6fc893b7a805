"""A session's side of the sandbox: starting it, and deciding about its connections."""

import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from agent_server.errors import Failure
from agent_server.session.events import Notice

if TYPE_CHECKING:
    from agent_server.session.session import Session
    from agent_server.session.tool import ToolContext
    from agent_server.workspace.sandbox.sandbox import Sandbox

_MAX_HOSTS = 100
_SIGNS_OF_A_BLOCK = re.compile(
    r"read-only file system|permission denied|operation not permitted|resource busy|EROFS|EACCES"
    r"|network is unreachable|resolve host|name resolution|EAI_AGAIN|docker daemon"
    r"|could not write config|only add regular files|unsupported file type",
    re.IGNORECASE,
)
_HOW_TO_GO_ON = (
    'If it is needed, call tool with {"name": "connect", "arguments": {"host": ...}} for a host, '
    'or {"name": "bash_outside", "arguments": {"command": ...}} to ask to run without the sandbox.'
)


def explain(
    refusals: Mapping[str, str | None], undone: Sequence[str] = (), failure: str = ""
) -> str:
    """Why the sandbox stopped a command, or may have. `failure` is its output, if it failed."""
    why = [f"The sandbox blocked {host}. {reason}" for host, reason in refusals.items() if reason]
    why += [
        f"The sandbox does not let commands create or replace {p}; that was undone." for p in undone
    ]
    if not why and _SIGNS_OF_A_BLOCK.search(failure):
        why.append(
            "This ran in the sandbox: it can write only to the workspace and $TMPDIR, and not "
            "to git's config or hooks or to agents' settings; secret files and the host's "
            "sockets are hidden, and folders that hold such files cannot be moved; the network "
            "is there only for programs that use HTTP_PROXY."
        )
    return f"[{' '.join(why)} {_HOW_TO_GO_ON}]" if why else ""


class Watch:
    """One sandboxed command in the foreground. A connection that needs approval waits for it."""

    def __init__(self, context: "ToolContext", time_limit: anyio.CancelScope) -> None:
        self.context, self._time_limit = context, time_limit
        self.refusals: dict[str, str | None] = {}  # by host; None if it was admitted
        self._one_at_a_time = anyio.Lock()
        self._waiting: set[anyio.CancelScope] = set()

    async def admit(self, host: str, decide: Callable[[], Awaitable[str | None]]) -> str | None:
        with anyio.CancelScope() as waiting:
            self._waiting.add(waiting)
            async with self._one_at_a_time:
                if host not in self.refusals and len(self.refusals) < _MAX_HOSTS:
                    self.refusals[host] = "The command gave up while the user was being asked."
                    left = self._time_limit.deadline - anyio.current_time()
                    self._time_limit.deadline = math.inf
                    self.refusals[host] = await decide()
                    self._time_limit.deadline = anyio.current_time() + left
        self._waiting.discard(waiting)
        return self.refusals.get(host, "The command has ended, or has tried too many hosts.")

    async def end(self) -> None:
        for waiting in self._waiting:
            waiting.cancel()
        with anyio.CancelScope(shield=True):
            async with self._one_at_a_time:  # so that a withdrawn question is logged in its place
                pass


class Confinement:
    """Shared by a session and its children. Nothing is loaded until `auto` runs a command."""

    def __init__(self, session: "Session", temporary: Path) -> None:
        self._session, self.temporary = session, temporary
        self.sandbox: Sandbox | None = None
        self.problem: str | None = None  # why there is none
        self.watch: Watch | None = None
        self._starting = anyio.Lock(fast_acquire=True)
        self._reached: set[str] = set()
        self._refused: set[str] = set()

    async def start(self) -> None:
        async with self._starting:
            if self.sandbox or self.problem:
                return
            from agent_server.workspace.sandbox.sandbox import Sandbox

            sandbox = Sandbox(self.temporary, self._admit)
            try:
                await sandbox.start(self._session.gate)
            except Failure as error:
                self.problem = str(error)
                if self._session.attended:
                    self._session.emit(
                        Notice("warning", f"{error} Until then, auto asks about commands.")
                    )
            else:
                self.sandbox = sandbox

    async def close(self) -> None:
        if self.sandbox:
            await self.sandbox.close()

    async def _admit(self, host: str) -> str | None:
        from agent_server.policy.hosts import is_local

        watch = self.watch
        session = watch.context.session if watch else self._session
        verdict = session.gate.judge_host(host)
        refusal: str | None
        if verdict.action == "allow" and host in self._reached:
            refusal = None
        elif watch:
            refusal = await watch.admit(host, lambda: self._connect(session, host))
        elif verdict.action == "allow":
            refusal = await self._connect(session, host)
        else:
            cannot_ask = ", and a background job cannot ask" * (verdict.action == "ask")
            refusal = f"Denied: {verdict.reason}{cannot_ask}."
            if host not in self._refused and len(self._refused) < _MAX_HOSTS:
                self._refused.add(host)
                session.emit(Notice("warning", f"The sandbox kept a background job from {host}."))
        # A connection does not say whose it is, so it counts for every job.
        jobs = [job for job in session.shell.jobs.values() if not job.process.closed]
        if refusal:
            for job in jobs:
                if len(job.refusals) < _MAX_HOSTS:
                    job.refusals[host] = refusal
        elif not is_local(host):
            of_jobs = [job.sources for job in jobs]
            for sources in [*of_jobs, watch.context.sources] if watch else of_jobs:
                sources += [host] * (host not in sources and len(sources) < _MAX_HOSTS)
            if not watch:
                session.mark_untrusted(host)
        return refusal

    async def _connect(self, session: "Session", host: str) -> str | None:
        """As a call of the `connect` tool, so that rules, hooks and the journal all see it."""
        from agent_server.session.tool_path import Invocation, call_of

        result = await Invocation(session, call_of("connect", {"host": host})).run()
        if result.status != "ok":
            return result.output
        self._reached.add(host)
        return None
