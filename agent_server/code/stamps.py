"""Tell whether a file or folder has changed, without reading it."""

import os
import time

_UNSETTLED = 0


def stamp_of(path: str) -> int:
    """0 if it is missing, or changed within the clock's last tick and so could again unnoticed."""
    try:
        stat = os.lstat(path)
    except OSError:
        return _UNSETTLED
    tick = 0.02 if stat.st_ctime_ns % 10**9 else 2
    if abs(time.time() - stat.st_ctime) < tick:
        return _UNSETTLED
    return hash((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
