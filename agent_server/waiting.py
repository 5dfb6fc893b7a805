"""Waiting for what sends no event: another process, a lock, a file."""

from collections.abc import Callable

import anyio


async def until(condition: Callable[[], bool], seconds: float, pause: float = 0.05) -> bool:
    """False if it still does not hold after that time."""
    with anyio.move_on_after(seconds):
        while not condition():
            await anyio.sleep(pause)
        return True
    return condition()
