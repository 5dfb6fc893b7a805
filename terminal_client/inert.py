"""Text from models, files and commands stays text in a terminal."""

import re
import sys

_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Control characters are spelled out, not dropped, so an approval hides nothing."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def write(text: str) -> None:
    """A result: exact for a program, inert for a terminal."""
    print(inert(text) if sys.stdout.isatty() else text, flush=True)


def report(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    report(f"a3s: {text}")
