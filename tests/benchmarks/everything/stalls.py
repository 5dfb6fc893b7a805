"""Runs `a3s ARGUMENTS` with a heartbeat on its event loop: stalls.py FILE ARGUMENTS.

Each late beat adds a line to FILE: the milliseconds since the beat before by the main thread's CPU
clock, by the process's and by the wall's, and where the time went. The process's clock also counts
a thread that keeps the interpreter's lock, and the wall's a call that waits.
"""

import asyncio
import json
import signal
import sys
import threading
import time

from terminal_client.cli import main

BEAT, LATE = 0.005, 0.015


def clocks():
    return time.thread_time(), time.process_time(), time.monotonic()


def place(frame):
    """The innermost of our own functions."""
    names = []
    while frame and len(names) < 3:
        if "/agent_server/" in (file := frame.f_code.co_filename):
            names.append(f"{file.rpartition('/agent_server/')[2]}:{frame.f_code.co_name}")
        frame = frame.f_back
    return " < ".join(names)


def watch(loop, notes):
    last, places = clocks(), []

    def beat():
        nonlocal last
        gaps = [1000 * (now - then) for now, then in zip(clocks(), last, strict=True)]
        if gaps[2] > 1000 * LATE:
            print(json.dumps([*gaps, max(places, key=places.count, default="")]), file=notes)
        places.clear()
        last = clocks()
        loop.call_later(BEAT, beat)

    def sample(number, frame):
        others = (f for t, f in sys._current_frames().items() if t != threading.get_ident())
        idle = frame.f_code.co_name == "select"
        places.extend(filter(None, map(place, others if idle else [frame])))

    signal.signal(signal.SIGPROF, sample)
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    beat()


class Policy(asyncio.DefaultEventLoopPolicy):
    def new_event_loop(self):
        loop = super().new_event_loop()
        if threading.current_thread() is threading.main_thread():
            loop.call_soon(watch, loop, NOTES)
        return loop


if __name__ == "__main__":
    with open(sys.argv.pop(1), "a", buffering=1) as NOTES:
        asyncio.set_event_loop_policy(Policy())
        sys.exit(main())
