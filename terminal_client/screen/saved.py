"""What the screen remembers between runs: past inputs, and the theme."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from prompt_toolkit.history import History

_KEPT_BYTES = 1 << 19
_LONGEST_KEPT = 100_000


class Saved(History):
    """A home that cannot be written only means that nothing is remembered."""

    def __init__(self, home: str | None) -> None:
        super().__init__()
        self._folder = Path(home or "~").expanduser() / ".a3s"

    @property
    def theme(self) -> str:
        return self._read("theme").strip()

    def keep_theme(self, name: str) -> None:
        self._write("theme", name + "\n", os.O_TRUNC)

    def load_history_strings(self) -> Iterable[str]:
        """Newest first."""
        text = self._read("history.jsonl")
        if len(text) > 2 * _KEPT_BYTES:
            text = text[-_KEPT_BYTES:].partition("\n")[2]
            self._write("history.jsonl", text, os.O_TRUNC)
        for line in reversed(text.split("\n")):
            with contextlib.suppress(ValueError):
                yield str(json.loads(line))

    def store_string(self, string: str) -> None:
        may_hold_a_key = re.match(r"\s*/(config|login|auth\s+login)\s", string)
        if len(string) <= _LONGEST_KEPT and not may_hold_a_key:
            self._write("history.jsonl", json.dumps(string) + "\n", os.O_APPEND)

    def keep_unsent(self, unsent: str) -> str:
        """Where it can be found. What is too long for the history gets a file of its own."""
        if len(unsent) <= _LONGEST_KEPT:
            return "the input history: press Up next time"
        self._write(name := f"unsent-{time.time_ns()}.txt", unsent, os.O_EXCL)
        return str(self._folder / name)

    def _read(self, name: str) -> str:
        with contextlib.suppress(OSError):
            return (self._folder / name).read_text("utf-8", "replace")
        return ""

    def _write(self, name: str, text: str, how: int) -> None:
        with contextlib.suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with open(
                os.open(self._folder / name, os.O_WRONLY | os.O_CREAT | how, 0o600),
                "w",
                encoding="utf-8",
            ) as file:
                file.write(text)
