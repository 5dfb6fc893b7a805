"""The parent's tie to a Dask scheduler. Its messages are bytes, whose meaning it does not know."""

import asyncio
import concurrent.futures
import contextlib
import ipaddress
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

import anyio
from anyio.to_thread import run_sync

from agent_server.config.merged import Config
from agent_server.errors import BadConfig, Failure
from agent_server.facts.store import new_session_id
from agent_server.jobs.cluster import worker
from agent_server.jobs.cluster.messages import MAX_MESSAGE, TOPIC

_LOOK_SECONDS, _CLOSE_SECONDS = 0.5, 3
_MOST_AT_ONCE = 200  # each holds a socket; macOS gives a process 256, and Dask pools 512

Answer = Callable[[bytes], Awaitable[bytes]]
Salvage = Callable[[bytes], Awaitable[object]]


class ClusterLost(Failure):
    """No task can run on it any more."""


@contextlib.asynccontextmanager
async def connected(config: Config) -> AsyncIterator["Connection"]:
    address, seconds = _address(config), config.settings.cluster.timeout
    try:
        dask = await run_sync(import_module, "distributed")
    except ModuleNotFoundError:
        raise BadConfig(
            "The config names a cluster, which needs the extra `cluster`. Install a3s again with "
            "it, as in: pip install 'a3s[cluster]'"
        ) from None
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # we report what matters
    client = dask.Client(
        address,
        asynchronous=True,
        set_as_default=False,
        direct_to_workers=False,
        security=dask.Security(**_certificates(config)) if address.startswith("tls:") else None,
        timeout=seconds,
    )
    connection = Connection(client, address, seconds)
    try:
        await connection.open()
        yield connection
    finally:
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True), contextlib.suppress(OSError):
            await connection.close()


def _address(config: Config) -> str:
    """Each side runs the pickles that the other sends, so no stranger may come between them."""
    given = (config.settings.cluster.scheduler or "").strip()
    try:
        parts = urlsplit(given if "://" in given else f"tcp://{given}")
        scheme, host, port = parts.scheme, parts.hostname, parts.port
    except ValueError:
        scheme, host, port = "", None, None
    if scheme not in ("tcp", "tls") or not host or not port or parts.username is not None:
        raise BadConfig("cluster.scheduler should be tls://HOST:PORT or tcp://127.0.0.1:PORT.")
    if scheme == "tcp":
        host = "127.0.0.1" if host == "localhost" else host
        if not _is_loopback(host):
            raise BadConfig(
                f"The scheduler {given} is not on loopback, so it needs TLS: Dask lets each side "
                "run code on the other. Use tls://, with ca_file, cert_file and key_file."
            )
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return False


def _certificates(config: Config) -> dict[str, object]:
    settings, files = config.settings.cluster, {}
    for ours, theirs, given in (
        ("ca_file", "tls_ca_file", settings.ca_file),
        ("cert_file", "tls_client_cert", settings.cert_file),
        ("key_file", "tls_client_key", settings.key_file or settings.cert_file),
    ):
        if not (given and (path := config.places.expand(given)).is_file()):
            raise BadConfig(f"A tls:// scheduler needs cluster.{ours}, as the path of a PEM file.")
        files[theirs] = str(path)
    return {"require_encryption": True, **files}


class Connection:
    def __init__(self, client: Any, address: str, seconds: float) -> None:
        self._client, self.address, self._seconds = client, address, seconds
        self.slots = anyio.CapacityLimiter(1)  # as many as the workers have threads
        self.lost: str | None = None  # why
        self._running: set[anyio.CancelScope] = set()
        self._on_taken: dict[str, Callable[[str], None]] = {}
        self._watching: asyncio.Task[None] | None = None

    async def open(self) -> None:
        try:
            with anyio.fail_after(self._seconds + 1):  # its own limit gives the better message
                await self._client
        except Exception as error:
            why = _explain(error)
            raise ClusterLost(f"Cannot reach the scheduler {self.address} ({why}).") from None
        self._client.subscribe_topic(TOPIC, self._note_taken)
        await self._await_workers()
        self._watching = asyncio.create_task(self._watch())

    async def close(self) -> None:
        """The scheduler then withdraws our tasks, as it does if we die."""
        if self._watching:
            self._watching.cancel()
        await self._client.close(timeout=_CLOSE_SECONDS)

    async def tell_workers(self, function: Callable[[str], None], argument: str) -> None:
        with anyio.move_on_after(_CLOSE_SECONDS, shield=True), contextlib.suppress(Exception):
            if not self.lost:
                await self._client.run(function, argument, on_error="ignore")

    async def run(self, toolbox: type, answer: Answer, salvage: Salvage) -> bytes:
        """One child, until a worker has finished it. If that one dies, another starts anew.

        After a cancel, `salvage` gets the outcome so far.
        """
        key, attempts = f"a3s-{new_session_id()}", list[tuple[str, asyncio.Task[None]]]()

        def on_taken(address: str) -> None:
            attempts.append((address, asyncio.create_task(self._attend(key, address, answer))))

        async def stop(future: Any) -> None:
            if attempts and not self.lost:
                await self._client.run(worker.stop, key, workers=[attempts[-1][0]])
                await salvage(_checked(await future))

        with anyio.CancelScope() as scope:
            self._running.add(scope)
            self._on_taken[key] = on_taken
            try:
                if not self.lost:
                    return await self._result(key, toolbox, stop)
            finally:
                self._running.remove(scope)
                del self._on_taken[key]
                for _, attempt in attempts:
                    attempt.cancel()
        raise ClusterLost(self.lost)

    async def _result(
        self, key: str, toolbox: type, stop: Callable[[Any], Awaitable[None]]
    ) -> bytes:
        future = None
        try:
            future = self._client.submit(worker.serve, key, toolbox, key=key)
            return _checked(await future)
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(self._seconds, shield=True), contextlib.suppress(Exception):
                await stop(future)
            raise
        except concurrent.futures.CancelledError:  # Dask's word for that
            self._lose(f"The connection to the scheduler {self.address} was lost.")
            raise ClusterLost(self.lost) from None
        except Exception as error:
            raise Failure(f"The cluster could not run it ({_explain(error)}).") from None
        finally:
            if future is not None:
                future.release()  # which also stops it

    async def _attend(self, key: str, address: str, answer: Answer) -> None:
        reply: bytes | None = None
        with contextlib.suppress(Exception):  # its worker has gone, which the scheduler handles
            while True:
                asked = await self._client.run(worker.exchange, key, reply, workers=[address])
                if asked[address] is None:
                    return
                try:
                    reply = await answer(_checked(asked[address]))
                except (Failure, OSError, ValueError):
                    reply = b""

    async def _note_taken(self, event: object) -> None:
        match event:
            case (_, {"key": str(key), "worker": str(address)}) if key in self._on_taken:
                self._on_taken[key](address)

    async def _await_workers(self) -> None:
        problem = "does not answer"
        with anyio.move_on_after(self._seconds):
            while True:
                try:
                    threads = sum((await self._client.scheduler.ncores_running()).values())
                except Exception:
                    threads, problem = 0, "does not answer"
                else:
                    problem = "has no workers"
                if threads:
                    self.slots.total_tokens = min(threads, _MOST_AT_ONCE)
                    return
                await anyio.sleep(_LOOK_SECONDS / 5)
        raise ClusterLost(f"The scheduler {self.address} {problem} (waited {self._seconds:g} s).")

    async def _watch(self) -> None:
        try:
            while True:
                await anyio.sleep(_LOOK_SECONDS)
                await self._await_workers()
        except ClusterLost as error:
            self._lose(str(error))

    def _lose(self, why: str) -> None:
        self.lost = self.lost or why
        for scope in self._running:
            scope.cancel()


def _checked(message: object) -> bytes:
    if not isinstance(message, bytes) or len(message) > MAX_MESSAGE:
        raise ValueError("a worker sent what no a3s sends")
    return message


def _explain(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")[:300]
