"""The effort profiles."""

from typing import NamedTuple

from agent_server.models.dialect import Thinking


class Profile(NamedTuple):
    thinking: Thinking
    rounds: int
    continuations: int
    guidance: str
    with_agents: str = ""  # further guidance, for a session that can delegate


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
        _UTMOST,
        "First size up each request. A question or a small change: do it directly, with no plan "
        "and no agents. Several steps: keep a plan with update_plan until its goal is met and "
        "checked. Large parts that do not depend on each other: fan out with parallel_task, then "
        "have a review agent check the result. Stages that feed each other, or need retries: use "
        "dynamic_workflow, after looking it up with tool.",
    ),
}
