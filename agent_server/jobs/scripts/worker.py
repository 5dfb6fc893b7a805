"""A program that runs scripts, one at a time. It answers each line of its input with one line.

It is a process of its own because QuickJS cannot interrupt some built-ins, such as a search in a
long string, and because a crash in it must not take the sessions along.
"""

import json
import os
import re
import resource
import sys
from typing import Any

import quickjs  # type: ignore[import-untyped]

_HEAP = 64 << 20
_MAX_REPORT = 4 << 20
_FIND_RUN = '\n;__found(typeof run === "function" ? run : undefined);'


class _Script:
    def __init__(self, prelude: str, source: str) -> None:
        self._context: Any = quickjs.Context()
        self._context.set_memory_limit(_HEAP)
        # Both get the same file name, so only their line numbers tell them apart in a stack.
        above = source.count("\n") + 1
        self._drive = self._context.eval("\n" * above + prelude)(above)
        self._context.module(source + _FIND_RUN)

    def advance(self, message: str) -> str:
        """Until it has ended, or can only wait."""
        self._drive(message)
        while self._context.execute_pending_job():
            pass
        report: str = self._drive()
        if len(report) > _MAX_REPORT:
            return _failure(f"Its result or its calls take more than {_MAX_REPORT >> 20} MiB.")
        return report


def _failure(error: str) -> str:
    place = re.search(r"<input>:(\d+)", error)
    return json.dumps(
        {"error": error.partition("\n")[0] + (f" (line {place[1]})" if place else "")}
    )


def _serve() -> None:
    """A script starts with two lines: its source as a JSON string, and then its inputs."""
    with open(os.path.join(os.path.dirname(__file__), "prelude.js"), encoding="utf-8") as file:
        prelude = file.read()
    lines = (line.decode() for line in sys.stdin.buffer)
    os.write(1, b"{}\n")  # ready
    for line in lines:
        try:
            if line.startswith('"'):
                source, line = json.loads(line), next(lines)
                script = _Script(prelude, source)
            report = script.advance(line)
        except (quickjs.JSException, ValueError) as error:
            report = _failure(str(error))
        sys.stdout.buffer.write(report.encode(errors="replace") + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _serve()
