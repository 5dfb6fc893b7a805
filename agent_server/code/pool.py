"""Parse many files in forked processes, so that one that crashes or hangs a parser is just skipped.

Only for a process without threads.
"""

import contextlib
import os
import resource
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, Pipe, wait
from typing import NamedTuple, TypeVar

T = TypeVar("T")

CPU_SECONDS = 10.0  # for one file
_MAX_MEMORY = 4 << 30
_MAX_PROCESSES = 8
_FILES_EACH = 20  # fewer are not worth another process


class Crash(NamedTuple):
    reason: str
    may_recur: bool


def each(
    work: Callable[[str], T], paths: Sequence[str], seconds: float = CPU_SECONDS
) -> Iterator[tuple[str, T | Crash]]:
    running: dict[Connection, tuple[int, deque[str]]] = {}

    def start(share: deque[str]) -> None:
        if not share:
            return
        ours, theirs = Pipe(duplex=False)
        if pid := os.fork():
            theirs.close()
            running[ours] = pid, share
            return
        try:
            for connection in (ours, *running):
                connection.close()
            _serve(work, share, theirs, seconds)
        finally:
            os._exit(0)

    count = min(os.cpu_count() or 1, _MAX_PROCESSES, len(paths) // _FILES_EACH + 1)
    for number in range(count):
        start(deque(paths[number::count]))
    while running:
        for ready in wait([*running]):
            assert isinstance(ready, Connection)
            pid, share = running[ready]
            try:
                result = ready.recv()
            except (EOFError, OSError):
                del running[ready]
                ready.close()
                ended = -os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                if share:
                    reason = "too slow to parse" if ended == signal.SIGPROF else "parser crashed"
                    yield share.popleft(), Crash(reason, ended != signal.SIGKILL)
                    start(share)
            else:
                yield share.popleft(), result


def _serve(work: Callable[[str], T], share: deque[str], out: Connection, seconds: float) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for path in share:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        out.send(work(path))
