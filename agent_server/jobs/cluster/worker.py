"""What Dask calls on a worker. All of it runs on the worker's event loop."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio

from agent_server.errors import Failure
from agent_server.jobs.cluster.messages import TOPIC, Outcome, encoded
from agent_server.masking import mask
from agent_server.session.tool import Toolbox

_LOOK_SECONDS, ANSWER_SECONDS = 0.1, 600

_lines: dict[str, "Line"] = {}


class Line:
    """A child's questions to its parent, which comes to fetch them."""

    def __init__(self) -> None:
        self.waiting: asyncio.Queue[tuple[bytes, asyncio.Future[bytes]] | None] = asyncio.Queue()
        self.fetched: asyncio.Future[bytes] | None = None

    async def ask(self, question: object) -> bytes:
        answer = asyncio.Future[bytes]()
        self.waiting.put_nowait((encoded(question), answer))
        with anyio.move_on_after(ANSWER_SECONDS):
            if said := await answer:
                return said
        raise Failure("Its parent gave no answer.")


async def exchange(key: str, answer: bytes | None) -> bytes | None:
    """Answer the last question, and wait for the next. None once the child has ended."""
    if (line := _lines.get(key)) is None:
        return None
    if answer is not None and line.fetched and not line.fetched.done():
        line.fetched.set_result(answer)
    question, line.fetched = await line.waiting.get() or (None, None)
    return question


async def serve(key: str, toolbox: Callable[[], Toolbox]) -> bytes:
    """The Dask task: one child, from its order to its outcome."""
    from distributed import get_worker

    from agent_server.jobs.cluster.guest import run_guest

    worker: Any = get_worker()

    async def stop_when_unwanted() -> None:
        """Dask only marks a task that was cancelled, or whose client has gone."""
        while worker.state.tasks[key].state != "cancelled":
            await anyio.sleep(_LOOK_SECONDS)
        scope.cancel()

    _lines[key] = line = Line()
    outcome, scope = Outcome(problem="it was stopped"), anyio.CancelScope()
    watching = asyncio.create_task(stop_when_unwanted())
    try:
        worker.log_event(TOPIC, {"key": key, "worker": worker.address})
        with scope:
            outcome = await run_guest(line, Path(worker.local_directory).resolve(), toolbox)
    except (Failure, OSError) as error:
        outcome = Outcome(problem=mask(f"on the worker {worker.address}: {error}"))
    finally:
        watching.cancel()
        _lines.pop(key).waiting.put_nowait(None)
    return encoded(outcome)
