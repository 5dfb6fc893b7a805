"""Waiting for tasks, and for what sends no event: another process, a lock, a file."""

import contextlib
from collections.abc import AsyncIterator, Callable

import anyio
from anyio.abc import TaskGroup


async def until(condition: Callable[[], bool], seconds: float, pause: float = 0.05) -> bool:
    """False if it still does not hold after that time."""
    with anyio.move_on_after(seconds):
        while not condition():
            await anyio.sleep(pause)
        return True
    return condition()


@contextlib.asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """One that raises the first failure itself, and no group of them."""
    try:
        async with anyio.create_task_group() as group:
            yield group
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
