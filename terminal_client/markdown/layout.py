"""Fit text to the window without losing any of it."""

import re
from collections.abc import Container, Sequence

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

# Chinese and Japanese have no spaces, so a line may break before any of their letters.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}][^\w\s]*\s*|[^\s{_UNSPACED}]+\s*")


def wrapped(text: Text, width: int) -> list[Text]:
    """A word longer than the line, such as a URL, stays whole so that it can be copied."""
    breaks, used = [], 0
    for word in _WORD.finditer(text.plain):
        if used and used + cell_len(word[0].rstrip()) > width:
            breaks.append(word.start())
            used = 0
        used += cell_len(word[0])
    rows = list(text.divide(breaks))
    for row in rows:
        row.rstrip()
    return rows


def grid(rows: Sequence[Sequence[Text]], right_aligned: Container[int] = ()) -> Table:
    """The first row is the head. Cells are folded, never cut short or dropped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, style="dim")
    for index in range(max(map(len, rows))):
        title = rows[0][index] if index < len(rows[0]) else ""
        right = index in right_aligned
        table.add_column(title, justify="right" if right else "left", overflow="fold")
    for row in rows[1:]:
        table.add_row(*row)
    return table
