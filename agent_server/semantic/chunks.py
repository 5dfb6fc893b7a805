"""Cut a file into pieces that follow its definitions."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from agent_server.code import syntax
from agent_server.code.credentials import without_credentials
from agent_server.code.definitions import FUNCTIONS, TYPES, definitions
from agent_server.code.languages import language_of
from agent_server.errors import Failure
from agent_server.knowledge.index import Passage
from agent_server.knowledge.words import passages
from agent_server.masking import mask
from agent_server.workspace import disk, text

_MAX_BYTES = 1_000_000
_MOST_PARSED = 120_000  # bytes; parsing holds the GIL, so a larger file is cut at blank lines
_SMALLEST = 160  # characters; a shorter piece joins the next
_COMMENT = re.compile(r"\s*(#|//|/\*|\*|--)")


def chunks_of(path: Path, name: str) -> Iterator[Passage]:
    """A passage's `start` is its first line, and its heading what it defines."""
    if os.path.realpath(path) != str(path):
        raise Failure("it is a link")
    with disk.open_regular(path) as file:
        data = file.read(_MAX_BYTES + 1)
    if why := "over 1 MB" if len(data) > _MAX_BYTES else syntax.unfit(data):
        raise Failure(why)
    content = mask(text.clean(text.decode(data)))
    lines = text.lines(content)
    starts = {0: ""} | _definitions(name, content, lines)
    first = 0
    names: list[str] = []
    for start, end in pairwise([*sorted(starts), len(lines)]):
        names += filter(None, [starts[start]])
        piece = "".join(lines[first:end])
        if len(piece) < _SMALLEST and end < len(lines):
            continue
        heading = f"{name} {', '.join(names)}".strip()
        for at, part in passages(piece):
            blank = len(part) - len(part.lstrip("\n"))
            if part.strip():
                line = first + 1 + piece.count("\n", 0, at + blank)
                yield Passage(name, line, without_credentials(part[blank:]), heading)
        first, names = end, []


def _definitions(name: str, content: str, lines: list[str]) -> dict[int, str]:
    """By the line, from 0, at which each begins, with the comment above it."""
    language, found = language_of(name), {}
    if language and len(content) <= _MOST_PARSED:
        for each in definitions(language, content.encode()):
            if not each.local and (each.kind in FUNCTIONS or each.kind in TYPES):
                start = each.first_line - 1
                while start and _COMMENT.match(lines[start - 1]):
                    start -= 1
                found[start] = each.full_name
    return found
