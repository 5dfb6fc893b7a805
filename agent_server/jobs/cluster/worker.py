"""What Dask calls on a worker. All of it runs on the worker's event loop."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio

from agent_server.errors import Failure
from agent_server.jobs.cluster.messages import TOPIC, Outcome, encoded
from agent_server.session.tool import Toolbox

_LOOK_SECONDS, ANSWER_SECONDS = 0.1, 600

_lines: dict[str, "Line"] = {}

# Dask would print a line for each exchange, and keep the last 10,000 in memory.
logging.getLogger("distributed.worker").addFilter(lambda record: record.args != ("exchange",))


class Line:
    """A child's questions to its parent, which comes to fetch them."""

    def __init__(self) -> None:
        self.waiting: asyncio.Queue[tuple[bytes, asyncio.Future[bytes]] | None] = asyncio.Queue()
        self.fetched: asyncio.Future[bytes] | None = None
        self.scope = self.stoppable = anyio.CancelScope()  # of the whole task

    def working(self) -> anyio.CancelScope:
        """From now on `stop` ends only what is in this, so that its changes still go back."""
        self.stoppable = anyio.CancelScope()
        return self.stoppable

    async def ask(self, question: object) -> bytes:
        answer = asyncio.Future[bytes]()
        self.waiting.put_nowait((encoded(question), answer))
        with anyio.move_on_after(ANSWER_SECONDS):
            if said := await answer:
                return said
        if answer.cancelled():  # it is cut off, and nobody would get its work
            self.scope.cancel()
        raise Failure("Its parent gave no answer.")


async def exchange(key: str, answer: bytes | None) -> bytes | None:
    """Answer the last question, and wait for the next. None once the child has ended."""
    if (line := _lines.get(key)) is None:
        return None
    if answer is not None and line.fetched and not line.fetched.done():
        line.fetched.set_result(answer)
    question, line.fetched = await line.waiting.get() or (None, None)
    return question


async def stop(key: str) -> None:
    if line := _lines.get(key):
        line.stoppable.cancel()


async def serve(key: str, toolbox: Callable[[], Toolbox]) -> bytes:
    """The Dask task: one child, from its order to its outcome."""
    from distributed import get_worker

    from agent_server.jobs.cluster.guest import run_guest

    worker: Any = get_worker()

    async def stop_when_unwanted() -> None:
        """Dask only marks a task that was cancelled, or whose client has gone."""
        while worker.state.tasks[key].state != "cancelled":
            await anyio.sleep(_LOOK_SECONDS)
        line.scope.cancel()

    _lines[key] = line = Line()
    outcome = Outcome(problem="it was stopped, or lost touch with its parent")
    watching = asyncio.create_task(stop_when_unwanted())
    try:
        worker.log_event(TOPIC, {"key": key, "worker": worker.address})
        with line.scope:
            outcome = await run_guest(line, Path(worker.local_directory).resolve(), toolbox)
    except (Failure, OSError) as error:
        outcome = Outcome(problem=f"on the worker {worker.address}: {error}")
    finally:
        watching.cancel()
        _lines.pop(key).waiting.put_nowait(None)
    return encoded(outcome)
