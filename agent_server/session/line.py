"""A session does one thing at a time: turns and commands wait in line."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

T = TypeVar("T")


class Line:
    def __init__(self) -> None:
        self.front = anyio.Lock(fast_acquire=True)
        self._places: set[anyio.CancelScope] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._places)

    async def run(self, work: Callable[[], Awaitable[T]]) -> T | None:
        """After the work before it. None if `cancel` ended it, running or waiting."""
        if (owner := self.front.statistics().owner) and owner.id == anyio.get_current_task().id:
            return await work()  # as a part of the work whose turn it is
        with anyio.CancelScope() as scope:
            self._places.add(scope)
            try:
                async with self.front:
                    return await work()
            finally:
                self._places.discard(scope)
        return None

    def cancel(self) -> None:
        for scope in self._places:
            scope.cancel()
