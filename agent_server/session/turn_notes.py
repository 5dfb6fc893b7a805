"""What is known about the running turn, besides its facts."""

from typing import NamedTuple


class Denial(NamedTuple):
    tool: str
    title: str
    reason: str


class TurnNotes:
    """What a turn and its children report besides their text."""

    def __init__(self) -> None:
        self.denials: list[Denial] = []
        self.blocked = False  # the last attempt to change or run something was denied
        self.budget: int | None = None  # the session's tokens at which it stops
        self.badge = ""  # what clients show while it runs
