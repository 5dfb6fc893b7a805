"""A goal is one turn of the user's own session, which goes on until its check passes."""

from functools import partial

from agent_server.errors import Failure
from agent_server.facts.types import GoalSet, GoalStep, TurnStop
from agent_server.jobs import checking
from agent_server.jobs.conditions import parse_condition
from agent_server.jobs.driver import Finding, drive, reminder_of
from agent_server.jobs.evidence import state_of_files, work_since
from agent_server.masking import mask
from agent_server.session.events import Notice
from agent_server.session.session import Session
from agent_server.session.turn import Attempt

_HOW_TO_GO_ON = "/goal:resume goes on with it."


async def start(text: str, session: Session, attempt: Attempt) -> TurnStop:
    session.record(GoalSet(mask(text)))
    return await _pursue(session, attempt)


async def resume(session: Session, attempt: Attempt) -> TurnStop:
    goal = session.state.goal
    if goal.get("status") != "paused":  # it ended while this waited for its turn
        raise Failure("There is no goal to go on with.")
    session.record(GoalStep("active", goal["checks"], goal["note"]))
    session.record(reminder_of(goal["note"] or "It was interrupted before its first check."))
    return await _pursue(session, attempt)


async def _pursue(session: Session, attempt: Attempt) -> TurnStop:
    goal = session.state.goal
    condition = parse_condition(goal["text"])
    evidence = partial(work_since, session, lambda fact: isinstance(fact, GoalSet))

    async def check(_makers_words: str) -> Finding:
        role, files = checking.judge_role(session), await state_of_files(session)
        finding = await checking.check(session, condition, role, files, evidence)
        if goal["status"] == "active":
            session.record(GoalStep("active", goal["checks"] + 1, mask(finding.summary)))
        return finding

    session.emit(Notice("info", f"The goal is met when {condition}."))
    finding = await drive(session, attempt, check, session.catalog.config.settings.max_goal_checks)
    if goal["status"] != "active":
        return "cancelled"
    summary, is_met = mask(finding.summary), finding.verdict == "passed"
    session.record(GoalStep("met" if is_met else "paused", goal["checks"], summary))
    if is_met:
        session.emit(Notice("info", f"Goal met: {summary}"))
        return (await attempt())[0] if session.steering else "done"  # typed during the check
    unmet = f"The goal is not met. {summary} {_HOW_TO_GO_ON}"
    if finding.verdict != "denied":
        raise Failure(unmet)
    session.emit(Notice("warning", unmet))  # the denial gives a headless run its exit code
    return "done"
