"""Apply a unified diff to one text. Context must match exactly; line counts need not."""

import re
from bisect import bisect_left
from itertools import accumulate, groupby

from agent_server.errors import ToolError
from agent_server.workspace import text
from agent_server.workspace.replacing import nearest_lines

_HUNK = re.compile(r"@@(?: -(\d{1,9}))?")
_FILE_HEADER = ["--- ", "+++ ", "@@ -"]


class Hunk:
    def __init__(self, start: int | None) -> None:
        self.start = start
        self.lines: list[tuple[str, str]] = []  # the sign, and the text after it
        self.final_newline: bool | None = None  # None if the diff does not change it

    @property
    def old(self) -> list[str]:
        return [line for sign, line in self.lines if sign != "+"]


def apply_hunks(raw: str, hunks: list[Hunk]) -> str:
    shown = text.clean(raw)
    lines = shown.removesuffix("\n").split("\n") if shown else []
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    final_newline = shown.endswith("\n") or not shown
    if not final_newline:  # for now, so that the last line is like any other
        raw += "\r\n" if raw.endswith("\r") else text.last_line_end(raw)
    changes: list[text.Splice] = []
    at = 0
    for number, hunk in enumerate(hunks, 1):
        at = _locate(lines, offsets, hunk, at, number)
        for is_context, group in groupby(hunk.lines, lambda line: line[0] == " "):
            run = list(group)
            start, at = at, at + sum(sign != "+" for sign, _ in run)
            if not is_context:
                added = "".join(f"{line}\n" for sign, line in run if sign == "+")
                changes.append(text.Splice(offsets[start], offsets[at], added))
        if hunk.final_newline is not None and at == len(lines):
            final_newline = hunk.final_newline
    after = text.splice(raw, changes)
    return after if final_newline else after.removesuffix(text.last_line_end(after))


def parse_diff(diff: str, has_content: bool) -> list[Hunk]:
    hunks: list[Hunk] = []
    lines = text.clean(diff).rstrip("\n").split("\n")
    for index, line in enumerate(lines):
        sign = line[:1] or " "  # a blank line of context often loses its space
        if header := _HUNK.match(line):
            hunks.append(Hunk(int(header[1]) if header[1] else None))
        elif not hunks:
            if line.startswith("+++ /dev/null"):
                raise ToolError("The diff deletes the file, which patch does not do. Use rm.")
            if line.startswith("--- /dev/null") and has_content:
                raise ToolError("The diff creates the file, but it exists. Read it first.")
        elif line.startswith("diff ") or [s[:4] for s in lines[index : index + 3]] == _FILE_HEADER:
            raise ToolError("The diff covers more than one file. Send one call for each.")
        elif sign == "\\":
            hunks[-1].final_newline = {"-": True, "+": False}.get(lines[index - 1][:1])
        elif sign in " -+":
            # A diff of a file with a BOM has it in the first line.
            at_top = (hunks[-1].start or 0) <= 1
            hunks[-1].lines.append((sign, line[1:].removeprefix(text.BOM * at_top)))
        else:
            raise ToolError(f"Line {index + 1} of the diff starts with none of space, - and +.")
    if not hunks:
        raise ToolError("The diff has no hunk. Each starts with a line such as @@ -12,3 +12,4 @@.")
    if has_content and len(hunks) == 1 and hunks[0].start == 0 and not hunks[0].old:
        raise ToolError(
            "@@ -0,0 creates a file, but this one exists. To add at its top, give a line of "
            "context; to replace it, use write."
        )
    return hunks


def _locate(lines: list[str], offsets: list[int], hunk: Hunk, earliest: int, number: int) -> int:
    old = hunk.old
    size = len(old)
    if not size:
        at = hunk.start if lines else 0
        if at is None or not earliest <= at <= len(lines):
            raise ToolError(f"Hunk {number} has no context and no usable line number.")
        return at
    stated = (hunk.start or 0) - 1
    if stated >= earliest and lines[stated : stated + size] == old:
        return stated
    # As text, since comparing line by line takes quadratic time in a repetitive file.
    whole, wanted = ("\n".join(["", *side, ""]) for side in (lines, old))
    found: list[int] = []
    while len(found) < 20 and (start := whole.find(wanted, offsets[earliest])) >= 0:
        found.append(bisect_left(offsets, start))
        earliest = found[-1] + 1
    if len(found) == 1:
        return found[0]
    if found:
        where = ", ".join(str(at + 1) for at in found)
        raise ToolError(f"Hunk {number} fits at lines {where}; nothing was written. Add context.")
    hint = nearest_lines("\n".join(lines), old)
    raise ToolError(
        f"Hunk {number} does not match, or is out of order; nothing was written. {hint}"
    )
