"""How ready a loop is to be given more freedom."""

from typing import NamedTuple

from agent_server.errors import BadConfig
from agent_server.jobs.loops.records import Records
from agent_server.jobs.loops.schedule import schedule_of
from agent_server.jobs.loops.spec import Loop

_READY = ((90, "L3"), (75, "L2"), (50, "L1"))


class Item(NamedTuple):
    points: int
    holds: bool
    what: str


def audit(loop: Loop) -> list[Item]:
    """A new loop is ready for L1, one that has passed for L2, one with a command too for L3."""
    spec, folder = loop.spec, loop.folder
    try:
        has_cadence = bool(schedule_of(loop)) or loop.cadence == "manual"
    except BadConfig:
        has_cadence = False
    has_files = all(folder.path(name).is_file() for name in ("STATE.md", "RUN_LOG.md"))
    has_repository = (folder.places.root / ".git").exists()
    return [
        Item(10, bool(spec.goal.strip()), "It states its goal"),
        Item(10, spec.maker_agent != spec.checker_agent, "Maker and checker are different agents"),
        Item(10, bool(loop.method.strip() and loop.proof.strip()), "Both skills are written"),
        Item(10, bool(loop.budget.tokens_per_day), "budget.toml limits its tokens"),
        Item(5, has_files, "STATE.md and RUN_LOG.md are there"),
        Item(5, has_cadence, "Its cadence is manual, or one that cron can keep"),
        Item(10, loop.is_trusted, "You trust it as it stands"),
        Item(10, spec.worktree and has_repository, "Changes are made in a git worktree"),
        Item(15, Records(folder).progress.passes > 0, "A run has passed here"),
        Item(15, bool(loop.condition.commands), "Its goal ends in: until `COMMAND` passes"),
    ]


def readiness(items: list[Item]) -> str:
    score = sum(item.points for item in items if item.holds)
    level = next((f"ready for {level}" for least, level in _READY if score >= least), "not ready")
    return f"{score} of 100: {level}"
