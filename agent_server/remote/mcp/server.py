"""One server: started in the background, watched, and connected to again when it goes away."""

import asyncio
import contextlib
import logging
import zlib
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Literal

import anyio

from a3s_acp.codec import Json, dumps
from a3s_acp.shapes import ShapeError, parse
from agent_server.config.mcp import ServerSpec
from agent_server.errors import Failure
from agent_server.remote.failures import NeedsSignIn, NotRun, Unreachable
from agent_server.remote.mcp import secrecy
from agent_server.remote.mcp.connection import Connection, Greeting, OnProgress
from agent_server.remote.mcp.offers import Prompt, RemoteTool, Resource, read_offers
from agent_server.remote.mcp.route import Route, Surroundings

if TYPE_CHECKING:
    from agent_server.remote.mcp.credentials import Credentials

State = Literal["starting", "ready", "reconnecting", "needs sign-in", "failed", "disabled"]

_RETRY_SECONDS = (0.1, 1, 4, 15)
_STEADY_SECONDS = 30  # a connection that has lasted this long gets its retries anew
_LONGEST_CALL_SECONDS = 3600  # however much progress it reports
_RELIST_SECONDS = 0.2
_LOG_BYTES = 16 << 10
_APART = '; it starts outside the workspace, so name its files by full path, or set cwd = "."'


class Server:
    def __init__(self, spec: ServerSpec, around: Surroundings, after: "Server | None" = None):
        """Starts it, once the server that it comes `after` has ended."""
        self.spec, self.name, self._around = spec, spec.name, around
        self.state: State = "starting" if spec.settings.enabled else "disabled"
        self.problem, self._reported, self.greeting = "", "", Greeting()
        self.tools: dict[str, RemoteTool] = {}
        self.prompts: dict[str, Prompt] = {}
        self.has_listed, self.checksum = False, 0  # the sum is of its tools
        self.scrub = secrecy.scrubber(spec)
        self._route = Route(spec, around)
        self._connection: Connection | None = None
        self._log, self._probe = b"", spec.settings.transport != "sse"
        self._stale = self._changed_again = False  # its lists, and while they were being read
        self._changed, self._life = anyio.Event(), anyio.CancelScope()
        self._task = asyncio.create_task(self._run(after))

    @property
    def credentials(self) -> "Credentials | None":
        return self._route.credentials

    @property
    def log(self) -> str:
        """The end of what it wrote besides its messages."""
        return self.scrub(self._log.decode(errors="replace")).strip()

    def wake(self) -> None:
        """Try again now, if it is not connected."""
        if self.state in ("failed", "needs sign-in", "reconnecting"):
            self._become("starting")

    async def settled(self) -> None:
        """Until it is ready, or this attempt has failed."""
        await self._until(lambda: self.state != "starting")

    async def up_to_date(self) -> None:
        """Until its lists have been read again, if it has said that they changed."""
        await self._until(lambda: not self._stale or self.state != "ready")

    def stop(self) -> None:
        self._life.cancel()

    async def close(self) -> None:
        self.stop()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self._task])

    async def connected(self) -> Connection:
        if self._connection and not self._connection.peer.connected:
            gone = self._connection
            await self._until(lambda: self._connection is not gone)
        self.wake()
        await self.settled()
        if self._connection is None:
            raise self._failure(self.problem or f"it is {self.state}")
        return self._connection

    async def request(self, method: str, params: Json, watcher: OnProgress | None = None) -> Json:
        """Sent again only if the server is known not to have run it."""
        with contextlib.suppress(NotRun):
            async with self._asking(passing=NotRun) as (connection, renew):
                return await connection.request(method, params, _both(renew, watcher))
        async with self._asking() as (connection, renew):
            return await connection.request(method, params, _both(renew, watcher))

    async def resources(self) -> list[Resource]:
        async with self._asking() as (connection, _):
            listed = await connection.listed("resources/list", "resources")
            listed += await connection.listed("resources/templates/list", "resourceTemplates")
            return parse(list[Resource], listed)

    @contextlib.asynccontextmanager
    async def _asking(
        self, passing: type[Failure] | tuple[()] = ()
    ) -> AsyncIterator[tuple[Connection, Callable[[], None]]]:
        """Gives the connection, and a function that renews the time limit."""
        connection, seconds = await self.connected(), self.spec.settings.tool_timeout_secs
        last = anyio.current_time() + max(seconds, _LONGEST_CALL_SECONDS)

        def renew() -> None:
            limit.deadline = min(last, anyio.current_time() + seconds)

        try:
            with anyio.fail_after(seconds) as limit:
                yield connection, renew
        except passing:
            raise
        except TimeoutError:
            late = f"no answer within {seconds:g} s (tool_timeout_secs), so the call was cancelled"
            raise self._failure(f"{late}; it may have had effects") from None
        except Unreachable as error:
            effects = "" if isinstance(error, NotRun) else "; the call may have had effects"
            raise self._failure(f"{error}{effects}") from None
        except (Failure, ShapeError) as error:
            raise self._failure(str(error)) from None

    def _failure(self, why: str) -> Failure:
        return Failure(self.scrub(f"MCP server {self.name}: {why.rstrip('.')}."))

    async def _run(self, after: "Server | None") -> None:
        if after:
            await after.close()
        with self._life:
            retries = iter(_RETRY_SECONDS)
            while self.state != "disabled":
                began, was_probing = anyio.current_time(), self._probe
                try:
                    failure = await self._live()
                except Exception as error:  # or whoever waits for it would wait for ever
                    logging.getLogger(__name__).error("An MCP connection failed", exc_info=error)
                    failure = Failure(f"the connection failed unexpectedly: {error!r}")
                if was_probing and not self._probe:
                    continue
                if anyio.current_time() - began > _STEADY_SECONDS:
                    retries = iter(_RETRY_SECONDS)
                may_help = isinstance(failure, Unreachable) and (
                    self.has_listed or self.spec.is_remote
                )
                self._report(failure, delay := next(retries, None) if may_help else None)
                with anyio.move_on_after(delay):
                    await self._until(lambda: self.state == "starting")
                self._become("starting")
        self._connection = None
        self._become("disabled")

    def _report(self, failure: Failure, delay: float | None) -> None:
        last_words = self.log.rpartition("\n")[2][-300:]
        self.problem = self.scrub(f"{failure}{f' ({last_words})' if last_words else ''}")
        if not self.has_listed and self.spec.misses_a_file(self._around.places):
            self.problem += _APART
        self._connection = None
        unready: State = "needs sign-in" if isinstance(failure, NeedsSignIn) else "failed"
        self._become("reconnecting" if delay else unready)
        if not (delay and self.has_listed) and self.problem != self._reported:
            self._reported = self.problem
            self._around.warn(str(self._failure(self.problem)))

    async def _live(self) -> Failure:
        """One connection, from its start to its end."""
        async with anyio.create_task_group() as tasks:
            try:
                self._log = b""
                transport = await self._route.open(tasks, self._keep_log)
            except Failure as failure:
                return failure
            try:
                return await self._serve(Connection(transport, self._note_change))
            finally:
                with anyio.CancelScope(shield=True):
                    await transport.close()
                tasks.cancel_scope.cancel()
        raise AssertionError("only the end of its life cancels the connection")

    async def _serve(self, connection: Connection) -> Failure:
        failure: Failure | None = None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(connection.peer.serve, self._signal)
            try:
                await self._open(connection)
                tasks.start_soon(connection.listen)
                await self._follow_changes(connection)
            except Failure as error:
                failure = error
            tasks.cancel_scope.cancel()
        return failure or await connection.transport.why_closed()

    async def _open(self, connection: Connection) -> None:
        seconds = self.spec.settings.startup_timeout_secs
        try:
            with anyio.fail_after(seconds):
                try:
                    await connection.open(self._probe)
                except Unreachable:
                    # Some older programs exit at a first request that they do not know.
                    self._probe = self._probe and self.spec.is_remote
                    raise
                await self._list(connection)
        except TimeoutError:
            raise Failure(f"it was not ready within {seconds:g} s (startup_timeout_secs)") from None
        except ShapeError as error:
            raise Failure(f"its greeting cannot be read: {error}") from None
        self._connection, self.problem, self._reported = connection, "", ""
        self._become("ready")

    async def _follow_changes(self, connection: Connection) -> None:
        while True:
            await self._until(lambda: self._stale or not connection.peer.connected)
            if not connection.peer.connected:
                return
            limit = anyio.move_on_after(self.spec.settings.startup_timeout_secs)
            with limit, contextlib.suppress(Failure):  # the old lists are better than none
                await self._list(connection)
            await anyio.sleep(_RELIST_SECONDS)

    async def _list(self, connection: Connection) -> None:
        self._changed_again = False
        try:
            tools, prompts, problems = await read_offers(self.name, connection)
        finally:
            self._stale = self._changed_again
            self._signal()
        if problems:
            self._around.warn(str(self._failure(f"left out: {'; '.join(problems[:5])}")))
        connection.transport.schemas = {tool.name: tool.inputSchema for tool in tools.values()}
        self.tools, self.prompts, self.greeting = tools, prompts, connection.greeting
        self.has_listed, self.checksum = True, zlib.crc32(dumps(tools))
        self._around.on_offers()

    def _note_change(self) -> None:
        self._stale = self._changed_again = True
        self._signal()

    def _keep_log(self, data: bytes) -> None:
        self._log = (self._log + data)[-_LOG_BYTES:]

    def _become(self, state: State) -> None:
        self.state = state
        self._signal()

    def _signal(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def _until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()


def _both(renew: Callable[[], None], watcher: OnProgress | None) -> OnProgress:
    def on_progress(text: str) -> None:
        renew()
        if watcher:
            watcher(text)

    return on_progress
