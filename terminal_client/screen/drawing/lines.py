"""A line of styled text, measured in the terminal's cells."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby

from prompt_toolkit.utils import get_cwidth

from terminal_client.inert import inert

Fragment = tuple[str, str]  # style, text
Line = tuple[Fragment, ...]

BLANK: Line = ()
ACCENT, DIM, BORDER, SURFACE = "class:accent", "class:dim", "class:border", "class:surface"
RED, GREEN, YELLOW, MAGENTA = "class:red", "class:green", "class:yellow", "class:magenta"
URL = re.compile(r"https?://[^\s<>\"'`)\]]*[^\s<>\"'`)\].,;:!?]")

_cells = lru_cache(maxsize=4096)(get_cwidth)


def safe(text: str) -> str:
    """Outside text, made fit for one row."""
    return inert(text).expandtabs(4).replace("\n", " ")


def width_of(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_cells, text))


def length(line: Line) -> int:
    return sum(width_of(text) for _, text in line)


def plain(line: Line) -> str:
    return "".join(text for _, text in line)


def cut(line: Line, start: int, end: int) -> Line:
    """The characters that lie wholly within these cells."""
    kept, at = [], 0
    for style, text in line:
        if text.isascii():
            kept.append((style, text[max(0, start - at) : max(0, end - at)]))
            at += len(text)
            continue
        inside = ""
        for character in text:
            size = _cells(character)
            inside += character * (start <= at and at + size <= end)
            at += size
        kept.append((style, inside))
    return tuple(fragment for fragment in kept if fragment[1])


def clip(line: Line, width: int) -> Line:
    return line if length(line) <= width else (*cut(line, 0, width - 1), (DIM, "…"))


def fit(line: Line, width: int, fill: str = "") -> Line:
    """Exactly this wide, with `fill` behind all of it."""
    line = clip(line, width)
    return (*styled(line, fill), (fill, " " * (width - length(line))))


def styled(line: Line, under: str = "", over: str = "") -> Line:
    return (
        tuple((f"{under} {style} {over}", text) for style, text in line) if under or over else line
    )


def spread(left: Line, right: Line, width: int) -> Line:
    return (*fit(left, max(1, width - length(right))), *right)


def highlight(line: Line, start: int, end: int, style: str) -> Line:
    """Between two places in its text."""
    text = plain(line)
    first, last = width_of(text[:start]), width_of(text[:end])
    marked = styled(cut(line, first, last), over=style)
    return (*cut(line, 0, first), *marked, *cut(line, last, 1 << 20))


def wrap(line: Line, width: int, at_spaces: bool = True) -> list[Line]:
    """Nothing is dropped: what cannot break at a space breaks where the row ends."""
    if length(line) <= width:
        return [line]
    rows: list[Line] = []
    row: list[Fragment] = []
    used = space = 0
    for style, text in line:
        for character in text:
            if (used := used + _cells(character)) > width and row:
                split = space if at_spaces and space > len(row) // 2 else len(row)
                rows.append(_joined(row[:split]))
                row, space = row[split:], 0
                used = sum(_cells(kept) for _, kept in row) + _cells(character)
            row.append((style, character))
            space = len(row) if character == " " else space
    return [*rows, _joined(row)]


def paragraphs(text: str, width: int, style: str = "") -> list[Line]:
    return [row for line in text.split("\n") for row in wrap(((style, safe(line)),), width)]


def indented(rows: Iterable[Line], first: Line, later: Line | None = None) -> list[Line]:
    later = (("", " " * length(first)),) if later is None else later
    return [(*(later if number else first), *row) for number, row in enumerate(rows)]


def rule(width: int, label: Line = BLANK, style: str = BORDER) -> Line:
    start: Line = ((style, "── "), *clip(label, width - 6), ("", " ")) if label else BLANK
    return (*start, (style, "─" * (width - length(start))))


def _joined(characters: Sequence[Fragment]) -> Line:
    runs = groupby(characters, key=lambda fragment: fragment[0])
    return tuple((style, "".join(text for _, text in run)) for style, run in runs)
