"""Output as plain lines of bounded length."""

import json
from collections.abc import Iterable, Iterator

from agent_server.masking import mask
from agent_server.workspace.output import clean_output

_MAX_LINE = 1000
_PIECE = 1 << 16


def lines_of(text: str) -> Iterator[str]:
    """A piece at a time, since splitting a long text at once would hold up the event loop."""
    start = 0
    while (end := text.find("\n", start + _PIECE)) >= 0:
        yield from text[start:end].split("\n")
        start = end + 1
    yield from text[start:].split("\n")


def plain_lines(output: str) -> Iterable[str]:
    for line in lines_of(output):
        for part in _unwrapped(line) if line.startswith('{"') else (line,):
            yield clean_output(mask(part)[: _MAX_LINE * 4])[:_MAX_LINE].rstrip()


def _unwrapped(line: str) -> Iterator[str]:
    """The text within an event of `go test -json` or `cargo --message-format json`."""
    try:
        event = json.loads(line)
        yield from (event.get("Output") or event["message"]["rendered"]).splitlines()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return
