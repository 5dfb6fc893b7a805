"""Compare a file's times with the clock, of which they are only a coarse copy."""

import sys
import time

CLOCK_TICK = 20_000_000  # ns
_SECOND = 10**9
_CLOCK_REALTIME_COARSE = 5  # Linux stamps files by it; after a stall it lags by many ticks


def now() -> int:
    """In nanoseconds. No file that changes from now on `is_before` this moment."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
    return time.time_ns()


def is_before(file_time: int, moment: int) -> bool:
    """Some file systems round times down, by as much as two seconds."""
    return file_time < moment - CLOCK_TICK - (0 if file_time % _SECOND else 2 * _SECOND)
