"""Output as plain lines of bounded length."""

import json
from collections.abc import Iterable, Iterator

from agent_server.masking import mask
from agent_server.workspace.output import clean_output

_MAX_LINE = 1000


def plain_lines(output: str) -> Iterable[str]:
    for line in output.split("\n"):
        for part in _unwrapped(line) if line.startswith('{"') else (line,):
            yield clean_output(mask(part)[: _MAX_LINE * 4])[:_MAX_LINE].rstrip()


def _unwrapped(line: str) -> Iterator[str]:
    """The text within an event of `go test -json` or `cargo --message-format json`."""
    try:
        event = json.loads(line)
        yield from (event.get("Output") or event["message"]["rendered"]).splitlines()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return
