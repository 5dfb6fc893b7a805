"""Find all that a command started. As a program, kill what a dead server left running."""

import contextlib
import os
import signal
import sys
from collections.abc import Collection

import psutil

_ROUNDS = 20  # a process may start another while it is being killed


def members(sessions: Collection[int]) -> list[int]:
    """By session rather than group, since `timeout` and job control make new groups."""
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(pid) in sessions and psutil.Process(pid).status() != "zombie":
                found.append(pid)
    return found


def with_offshoots(sessions: Collection[int]) -> set[int]:
    """Also the sessions that their members' children opened, as test runners do for browsers."""
    families = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if parent := process.ppid():  # to getsid, 0 means the caller
                families.append((os.getsid(parent), os.getsid(process.pid)))
    found = set(sessions)
    while more := {child for parent, child in families if parent in found} - found:
        found |= more
    return found


def send(pids: Collection[int], signal_number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, signal_number)


if __name__ == "__main__":
    left = with_offshoots([int(word) for word in sys.argv[1:]])
    for _ in range(_ROUNDS):
        send(members(left), signal.SIGKILL)
