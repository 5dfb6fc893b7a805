"""Replace one piece of a text by another, without ever guessing which."""

import re
from collections import Counter
from itertools import islice

from agent_server.errors import ToolError
from agent_server.masking import mask
from agent_server.workspace.disk import MAX_TEXT_BYTES
from agent_server.workspace.text import Splice

_TAB_WIDTHS = (4, 2, 8)
_MOST_SHOWN = 30
_MOST_REPLACED = 200_000


def replacements(text: str, old: str, new: str, everywhere: bool) -> list[Splice]:
    if not old:
        raise ToolError("old_string is empty. Give the text to replace, or use write.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so nothing would change.")
    if old not in text:
        old, new = _with_tabs(text, old, new)
    starts = _starting_lines(text, old)
    if len(starts) > 1 and not everywhere:
        raise ToolError(
            f"old_string occurs more than once, at lines {', '.join(map(str, starts))}. Nothing "
            "was written. Add neighbouring lines to make it unique, or set replace_all."
        )
    found = islice(re.finditer(re.escape(old), text), _MOST_REPLACED + 1)
    changes = [Splice(*match.span(), new) for match in found]
    if len(changes) > _MOST_REPLACED or len(changes) * (len(new) - len(old)) > MAX_TEXT_BYTES:
        raise ToolError("That is too much to replace; nothing was written. Do it by command.")
    return changes


def numbered(lines: list[str], first: int) -> str:
    return "\n".join([f"{number}|{line}" for number, line in enumerate(lines, first)])


def nearest_lines(text: str, wanted: list[str]) -> str:
    """Show the real lines where most of the wanted ones are, for the model to copy from."""
    from difflib import get_close_matches

    lines = text.split("\n")
    offsets = {line.strip(): n for n, line in enumerate(wanted) if len(line.strip()) > 2}
    votes = Counter(
        n - offsets[s] for n, line in enumerate(lines) if (s := line.strip()) in offsets
    )
    if not votes and offsets:
        longest = max(offsets, key=len)
        candidates = [line.strip()[:200] for line in lines[:5000]]
        for close in get_close_matches(longest[:200], candidates, 1):
            votes[candidates.index(close) - offsets[longest]] = 1
    if not votes:
        return "Read the file again and copy the text exactly."
    start = max(0, votes.most_common(1)[0][0])
    shown = [mask(line)[:500] for line in lines[start : start + min(len(wanted), _MOST_SHOWN)]]
    return f"Copy it exactly, without line numbers. The closest is:\n{numbered(shown, start + 1)}"


def _with_tabs(text: str, old: str, new: str) -> tuple[str, str]:
    """Models often write a tab-indented file's lines with spaces."""
    fitting: dict[str, str] = {}
    for width in _TAB_WIDTHS if "\t" in text else ():
        candidate = _indent_with_tabs(old, width)
        if candidate in text and (old[0] != " " or f"\n{candidate}" in f"\n{text}"):
            fitting.setdefault(candidate, _indent_with_tabs(new, width))
    if len(fitting) == 1 and (old[0] != " " or f"\t{next(iter(fitting))}" not in text):
        return fitting.popitem()
    hint = nearest_lines(text, old.rstrip("\n").split("\n"))
    raise ToolError(f"old_string is not in the file; nothing was written. {hint}")


def _indent_with_tabs(text: str, width: int) -> str:
    return re.sub(rf"(?m)^(?: {{{width}}})+", lambda found: "\t" * (len(found[0]) // width), text)


def _starting_lines(text: str, old: str) -> list[int]:
    starts: list[int] = []
    at = text.find(old)
    while at >= 0 and len(starts) < 20:
        starts.append(text.count("\n", 0, at) + 1)
        at = text.find(old, at + 1)  # overlapping matches are ambiguous too
    return starts
