"""Split streaming Markdown into pieces that can each be drawn without the others."""

import re
from typing import Literal, NamedTuple

from terminal_client.markdown.spans import awaited_after

_FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)\s*+([^`\s]*+)[^`]*")
_ITEM = re.compile(r"(?:> ?)*( *)((?:[-*+]|\d{1,9}[.)]) +)?")
_TABLE_RULE = re.compile(r"[\s|:]*-[\s|:-]*")
_MAX_TABLE_ROWS = 40


class Unit(NamedTuple):
    """One line, or all the lines of a table."""

    kind: Literal["prose", "verbatim", "fence", "code", "table"]
    text: str
    language: str = ""
    awaited: str = ""  # the end of a string or comment that an earlier line began


class Splitter:
    def __init__(self, longest: int | None = None) -> None:
        """A line over `longest` is broken, so that redrawing its end stays cheap."""
        self._longest = longest
        self._unfinished = ""
        self._table: list[str] = []
        self._fence = self._language = self._awaited = ""
        self._in_list = False

    def add(self, text: str) -> list[Unit]:
        """The units that this text completes."""
        *lines, last = (self._unfinished + text).split("\n")
        *ready, self._unfinished = self._pieces(last)
        pieces = [piece for line in lines for piece in self._pieces(line.removesuffix("\r"))]
        return [unit for line in pieces + ready for unit in self._take(line)]

    def close(self) -> list[Unit]:
        return (self.add("\n") if self._unfinished else []) + self._take_table()

    def pending(self) -> list[Unit]:
        """What is still arriving, as it would look if it ended now."""
        line = self._unfinished
        if self._table or (not self._fence and line.lstrip().startswith("|")):
            return _table_units(self._table)
        if not line or _FENCE.fullmatch(line):
            return []
        return [self._code(line) if self._fence else Unit("prose", line)]

    def _pieces(self, line: str) -> list[str]:
        pieces, start = [], 0
        while self._longest and len(line) - start > self._longest:
            end = line.rfind(" ", start + 1, start + self._longest) + 1 or start + self._longest
            pieces.append(line[start:end])
            start = end
        return [*pieces, line[start:]]

    def _take(self, line: str) -> list[Unit]:
        if not self._fence and line.lstrip().startswith("|"):
            full = self._table if len(self._table) > _MAX_TABLE_ROWS else []
            self._table = [*(full[:2] or self._table), line]  # a long table repeats its head
            return _table_units(full)
        return [*self._take_table(), self._unit(line)]

    def _take_table(self) -> list[Unit]:
        lines, self._table = self._table, []
        return _table_units(lines)

    def _code(self, line: str) -> Unit:
        return Unit("code", line, self._language, self._awaited)

    def _unit(self, line: str) -> Unit:
        fence = _FENCE.fullmatch(line)
        if fence and not self._fence:
            self._fence, self._language, self._awaited = fence[1], fence[2], ""
            return Unit("fence", line, self._language)
        if fence and fence[1].startswith(self._fence) and not fence[2]:
            self._fence = ""
            return Unit("fence", line)
        if self._fence:
            unit, self._awaited = self._code(line), awaited_after(self._awaited, line)
            return unit
        line = line.expandtabs(4)
        start = _ITEM.match(line)
        assert start
        if line.strip() and (start[2] or not start[1]):
            self._in_list = bool(start[2])
        return Unit("verbatim" if line.startswith("    ") and not self._in_list else "prose", line)


def _table_units(lines: list[str]) -> list[Unit]:
    if len(lines) < 2 or not _TABLE_RULE.fullmatch(lines[1]):
        return [Unit("prose", line) for line in lines]
    return [Unit("table", "\n".join(lines))]
