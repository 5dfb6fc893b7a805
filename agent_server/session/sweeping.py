"""Gives back the memory of sessions that have ended.

A session is a cycle of references, with a conversation hanging from it. Python looks for cycles
by the number of new objects and not by their size, so it would keep hundreds of them.
"""

import asyncio
import gc

_SECONDS = 5  # a sweep takes some milliseconds, so one serves all that end close together
_due: asyncio.TimerHandle | None = None


def sweep_soon() -> None:
    global _due
    _due = _due or asyncio.get_running_loop().call_later(_SECONDS, _sweep)


def _sweep() -> None:
    global _due
    _due = None
    gc.collect()
