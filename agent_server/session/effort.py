"""The effort profiles."""

from typing import NamedTuple

from agent_server.models.dialect import Thinking


class Profile(NamedTuple):
    thinking: Thinking
    rounds: int
    continuations: int
    guidance: str


_UTMOST = (
    "Get it right at any length: try to break your own solution, test the edge cases, and "
    "check each requirement before you finish."
)
PROFILES = {
    "low": Profile(
        Thinking("low", 1024), 120, 2, "Be quick: make the smallest change and check just that."
    ),
    "medium": Profile(Thinking("medium", 4096), 200, 3, "Match the depth of work to the task."),
    "high": Profile(
        Thinking("high", 8192), 300, 4, "Plan first, run the relevant tests, and review your diff."
    ),
    "xhigh": Profile(
        Thinking("xhigh", 16_384),
        400,
        6,
        "Weigh other approaches, look for edge cases, and verify every part of the change.",
    ),
    "max": Profile(Thinking("max", 32_768), 500, 8, _UTMOST),
    "ultracode": Profile(
        Thinking("max", 32_768),
        600,
        8,
        f"{_UTMOST} Answer simple requests directly; for large ones keep a plan and delegate "
        "independent research and review with task.",
    ),
}
