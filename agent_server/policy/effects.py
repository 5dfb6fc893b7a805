"""What a tool call would do, declared before it runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Effects(NamedTuple):
    """Paths are absolute, with links resolved."""

    reads: Sequence[Path] = ()
    writes: Sequence[Path] = ()
    commands: Sequence[str] = ()
    hosts: Sequence[str] = ()
    unconfined: bool = False  # its commands are to run outside the sandbox
    alone: bool = False  # never alongside other calls, though it needs no permission
    url: str | None = None  # what it opens, in the one spelling that rules are held against
