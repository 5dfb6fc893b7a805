"""A child session: its own log and context, and never more rights than its parent."""

from a3s_acp.codec import Json
from agent_server.errors import ToolError
from agent_server.facts.log import FactLog
from agent_server.facts.store import new_session_id
from agent_server.facts.types import FORMAT_VERSION, Header, Part
from agent_server.session.session import Role, Session
from agent_server.session.turn import Outcome, run_turn

_ROOT_ONLY = ("task", "ask_user", "present_plan", "update_plan")
_REPORT = (
    " You work for another agent, which sees only your last message: make that a complete, "
    "short report with paths and line numbers."
)
_BRIEFS = {
    "explore": ("Find and explain what is asked about, changing nothing.", True),
    "plan": ("Study the code and design the change, step by step, changing nothing.", True),
    "review": ("Review the code for real defects, worst first, changing nothing.", True),
    "verification": ("Run the checks that would show the work is wrong. Fix nothing.", False),
    "general": ("Do the task that you are given.", False),
}
ROLES = {
    name: Role(name, brief + _REPORT, read_only, _ROOT_ONLY)
    for name, (brief, read_only) in _BRIEFS.items()
}


def role_named(session: Session, name: str) -> Role:
    if role := ROLES.get(name.lower().removesuffix("-purpose")):
        return role
    if agent := session.library.agents.get(name):
        read_only = agent.kind in ("read_only", "planner", "reviewer")
        return Role(name, f"{agent.body}\n\n{_REPORT.strip()}", read_only, _ROOT_ONLY, agent.scope)
    known = ", ".join([*ROLES, *session.library.agents])
    raise ToolError(f"There is no agent {name}. The agents are: {known}.")


async def run_child(
    parent: Session, role: Role, prompt: str, output_schema: Json | None, max_rounds: int | None
) -> tuple[Outcome, str | None]:
    """Also returns where the child read untrusted content, if it did."""
    if not role.read_only:
        await parent.log.sync()  # before a change, the child syncs only its own log
    session_id = new_session_id()
    log = FactLog(parent.root.log.folder / "jobs" / f"{session_id}.jsonl", parent.log.blobs)
    try:
        log.append(Header(FORMAT_VERSION, session_id, str(parent.places.cwd), parent.id))
        log.append(parent.state.choices)
        child = Session(log, parent.catalog, parent.options, parent.toolbox, parent, role)
        parts: list[Part] = [{"type": "text", "text": prompt}]
        return await run_turn(child, parts, output_schema, max_rounds), child.state.untrusted
    finally:
        log.close()
