"""Apply a unified diff to one text. Context must match exactly; line counts need not."""

import re

from agent_server.errors import ToolError
from agent_server.workspace.replacing import nearest_lines

_HUNK = re.compile(r"@@(?: -(\d{1,9}))?")


class _Hunk:
    def __init__(self, start: int | None) -> None:
        self.start = start
        self.old: list[str] = []
        self.new: list[str] = []
        self.final_newline: bool | None = None  # None if the diff does not say


def apply_patch(text: str, diff: str) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    final_newline = text.endswith("\n") or not text
    result: list[str] = []
    done = 0
    for number, hunk in enumerate(_parse(diff), 1):
        at = _locate(lines, hunk, done, number)
        result += lines[done:at] + hunk.new
        done = at + len(hunk.old)
        if hunk.final_newline is not None and done == len(lines):
            final_newline = hunk.final_newline
    result += lines[done:]
    return "\n".join(result) + "\n" * bool(final_newline and result)


def _parse(diff: str) -> list[_Hunk]:
    hunks: list[_Hunk] = []
    lines = diff.rstrip("\n").split("\n")
    for index, line in enumerate(lines):
        if header := _HUNK.match(line):
            hunks.append(_Hunk(int(header[1]) if header[1] else None))
        elif not hunks:
            continue
        elif line.startswith("diff ") or [s[:3] for s in lines[index : index + 3]] == [
            *("---", "+++", "@@ ")
        ]:
            raise ToolError("The diff covers more than one file. Send one call for each.")
        elif line.startswith("\\"):
            hunks[-1].final_newline = lines[index - 1].startswith("-")
        elif line[:1] in ("", " ", "-", "+"):
            if line[:1] != "+":
                hunks[-1].old.append(line[1:])
            if line[:1] != "-":
                hunks[-1].new.append(line[1:])
        else:
            raise ToolError(f"Line {index + 1} of the diff starts with none of space, - and +.")
    if not hunks:
        raise ToolError("The diff has no hunk. Each starts with a line such as @@ -12,3 +12,4 @@.")
    return hunks


def _locate(lines: list[str], hunk: _Hunk, earliest: int, number: int) -> int:
    size = len(hunk.old)
    if not size:
        at = hunk.start if lines else 0
        if at is None or not earliest <= at <= len(lines):
            raise ToolError(f"Hunk {number} has no context and no usable line number.")
        return at
    if hunk.start and hunk.start > earliest and lines[hunk.start - 1 :][:size] == hunk.old:
        return hunk.start - 1
    first = hunk.old[0]
    candidates = (at for at in range(earliest, len(lines)) if lines[at] == first)
    found = [at for at in candidates if lines[at : at + size] == hunk.old]
    if len(found) == 1:
        return found[0]
    if found:
        where = ", ".join(str(at + 1) for at in found[:20])
        raise ToolError(f"Hunk {number} fits at lines {where}; nothing was written. Add context.")
    hint = nearest_lines("\n".join(lines), hunk.old)
    raise ToolError(
        f"Hunk {number} does not match, or is out of order; nothing was written. {hint}"
    )
