"""A command's output: bounded in memory and on disk, and passed on as clean text."""

import codecs
import contextlib
import re
from pathlib import Path
from typing import BinaryIO

from agent_server.masking import mask

_HEAD, _TAIL = 10_000, 20_000
_MAX_SPILL = 16 << 20
_MAX_SPILL_FILES = 8
_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])"
)
_UNFINISHED = re.compile(r"(?:\x1b(?:\[[0-?]*|\][^\x07\x1b\n]{0,200})?|\r)\Z")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def clean_output(text: str) -> str:
    """What a terminal would be left showing: no colours, and only a progress bar's last state."""
    text = _ESCAPE.sub("", text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return mask(_CONTROL.sub("", text))


class Capture:
    """Keeps the head and the tail, and once there is more, spills everything to a file."""

    def __init__(self, spill_path: Path) -> None:
        self._spill_path = spill_path
        self._spill: BinaryIO | None = None
        self._overflowed = False
        self._kept = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        self._size += len(data)
        if len(self._kept) <= _HEAD + _TAIL:
            return
        with contextlib.suppress(OSError):  # head and tail do without the file
            if not self._overflowed:
                self._overflowed, data = True, bytes(self._kept)
                self._spill = self._open_spill()
            if self._spill and self._spill.tell() < _MAX_SPILL:
                self._spill.write(data)
        del self._kept[_HEAD:-_TAIL]

    def finish(self) -> str:
        if self._spill:
            self._spill.close()
        if not self._overflowed:
            return clean_output(self._kept.decode(errors="replace"))
        head, tail = (
            part.decode(errors="replace") for part in (self._kept[:_HEAD], self._kept[_HEAD:])
        )
        head, tail = head.rstrip("\ufffd"), tail.lstrip("\ufffd")  # a cut may split a character
        extent = "All of it" if self._size <= _MAX_SPILL else f"The first {_MAX_SPILL >> 20} MiB"
        saved = f" {extent}: {self._spill_path}" if self._spill else ""
        gap = f"[{self._size - len(self._kept):,} bytes left out.{saved}]"
        return f"{clean_output(head)}\n{gap}\n{clean_output(tail)}"

    def _open_spill(self) -> BinaryIO:
        folder = self._spill_path.parent
        folder.mkdir(0o700, parents=True, exist_ok=True)
        by_age = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)
        for old in by_age[: 1 - _MAX_SPILL_FILES]:
            old.unlink()
        return open(self._spill_path, "wb", buffering=0)


class LiveText:
    """Turns arriving bytes into text to show now, holding back what is not yet complete."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._arrived = bytearray()
        self._held = ""
        self._skipped = False

    def add(self, data: bytes) -> None:
        self._arrived += data
        if len(self._arrived) > _TAIL:
            del self._arrived[:-_TAIL]
            self._skipped = True

    def take(self, final: bool = False) -> str:
        text = self._held + self._decoder.decode(self._arrived, final)
        if self._skipped:
            text = "\n[...]\n" + text[len(self._held) :].lstrip("\ufffd")
        self._arrived, self._skipped = bytearray(), False
        unfinished = _UNFINISHED.search(text[-256:])
        held = len(unfinished[0]) if unfinished and not final else 0
        ready, self._held = text[: len(text) - held], text[len(text) - held :]
        return clean_output(re.sub(r"\A\r(?!\n)", "\n", ready))
