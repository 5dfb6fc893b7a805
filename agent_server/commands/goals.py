"""/goal: work until a check passes."""

from functools import partial

from anyio.to_thread import run_sync

from a3s_acp import views
from a3s_acp.codec import Json
from agent_server.commands.registry import CommandContext, command, commands, on_arrival
from agent_server.commands.written import Written, starts_turn
from agent_server.errors import BadInput
from agent_server.facts.log import read_facts
from agent_server.facts.state import State
from agent_server.facts.types import GoalSet, GoalStep, TurnEnd
from agent_server.session.session import Session

_USAGE = "/goal OBJECTIVE [until END [without CONSTRAINTS]]"
_OPEN = ("active", "paused")


def as_goal(session: Session, name: str, text: str) -> Written:
    from agent_server.jobs import goals
    from agent_server.jobs.conditions import parse_condition

    goal = parse_condition(text).text
    if mode := session.state.developing:
        goal = f"In the {mode['family']} package `{mode['path']}`: {goal}"
    return Written(f"/{name} {text}", None, driver=partial(goals.start, goal))


def needs_a_turn(line: str) -> BadInput:
    return BadInput(f"This starts a turn. Send it as one: a3s code exec '/{line}'")


@starts_turn("goal")
def _start(session: Session, text: str) -> Written | None:
    if text == "resume":
        return _resume(session, "")
    return as_goal(session, "goal", text) if text and f"goal {text}" not in commands() else None


@starts_turn("goal:resume")
def _resume(session: Session, text: str) -> Written:
    from agent_server.jobs import goals

    if session.state.goal.get("status") not in _OPEN:
        raise BadInput(f"There is no goal to go on with. Set one: {_USAGE}")
    return Written(f"Go on with the goal. {text}".strip(), None, driver=goals.resume)


@command("goal", takes_text=True)
async def goal(ctx: CommandContext, objective: str = "") -> views.Document:
    """Work until a check passes: OBJECTIVE [until END [without CONSTRAINTS]]."""
    if objective:
        raise needs_a_turn("goal ...")
    return _status(ctx.session)


@command("goal:resume")
async def resume(ctx: CommandContext) -> views.Document:
    """Go on with a paused goal."""
    raise needs_a_turn("goal:resume")


@command("goal:status", "goal status")
async def status(ctx: CommandContext) -> views.Document:
    """Show the goal, and what its last check found."""
    return _status(ctx.session)


@command("goal:cancel", "goal cancel")
async def cancel(ctx: CommandContext) -> views.Document:
    """Give the goal up. Its changes stay."""
    session, now = ctx.session, dict(ctx.session.state.goal)
    if now.get("status") not in _OPEN:
        return views.text("There is no goal to cancel.")
    session.record(GoalStep("cancelled", now["checks"], now["note"]))
    if now["status"] == "active":
        session.cancel()
    return views.text("The goal is cancelled.")


def _interrupt(ctx: CommandContext) -> None:
    """Or the cancel would wait for the goal that it is to end."""
    if ctx.session.state.goal.get("status") == "active":
        ctx.session.cancel()


on_arrival["goal:cancel",] = on_arrival["goal", "cancel"] = _interrupt


@command("goal:history", "goal history")
async def history(ctx: CommandContext) -> views.View:
    """List this session's goals, and how each ended."""

    def read() -> list[Json]:
        state, found = State(), list[Json]()
        for _, fact in read_facts(ctx.session.log.path):
            if isinstance(fact, GoalSet) and state.goal.get("status") in _OPEN:
                state.goal["status"] = "replaced"
            if isinstance(fact, GoalSet | GoalStep | TurnEnd):
                state.apply(fact)
            found += [state.goal] * isinstance(fact, GoalSet)
        return found

    rows = [
        [each["text"][:300], each["status"], str(each["checks"]), each["note"][:300]]
        for each in reversed(await run_sync(read))
    ]
    columns = ["Goal", "Status", "Checks", "Last finding"]
    return views.table(columns, rows) if rows else _status(ctx.session)


def _status(session: Session) -> views.Document:
    from agent_server.jobs.conditions import parse_condition

    if not (now := session.state.goal):
        return views.text(f"This session has had no goal. Set one: {_USAGE}")
    lines = [
        f"Goal: {now['text']}",
        f"Met when: {parse_condition(now['text'])}",
        f"Status: {now['status']}, after {now['checks']} check(s)",
        now["note"] and f"Last finding: {now['note']}",
        "/goal:resume goes on with it, and /goal:cancel gives it up." * (now["status"] == "paused"),
    ]
    return views.text("\n".join(filter(None, lines)))
