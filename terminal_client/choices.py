"""A session's model, mode and effort. The screen's first frame loads this, so it imports little."""

from typing import Any

RUNNING = "running"  # in place of a session's id: the likeliest of those that are running


def choices_of(described: dict[str, Any]) -> dict[str, str]:
    """From anything that has `configOptions`."""
    return {option["id"]: option["currentValue"] for option in described["configOptions"]}
