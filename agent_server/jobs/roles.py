"""The agents that work can be handed to."""

from agent_server.errors import ToolError
from agent_server.session.role import Role
from agent_server.session.session import Session

ROOT_ONLY = (
    *("task", "parallel_task", "agent_spawn", "agent_wait", "agent_list", "agent_cancel"),
    *("dynamic_workflow", "ask_user", "present_plan", "update_plan"),
)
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
    name: Role(name, brief + _REPORT, read_only, ROOT_ONLY)
    for name, (brief, read_only) in _BRIEFS.items()
}


def role_named(session: Session, name: str) -> Role:
    if role := ROLES.get(name.lower().removesuffix("-purpose")):
        return role
    if agent := session.library.agents.get(name):
        read_only = agent.kind in ("read_only", "planner", "reviewer")
        return Role(name, f"{agent.body}\n\n{_REPORT.strip()}", read_only, ROOT_ONLY, [agent.scope])
    known = ", ".join([*ROLES, *session.library.agents])
    raise ToolError(f"There is no agent {name}. The agents are: {known}.")


def without_tools(session: Session, name: str, brief: str, model: str | None = None) -> Role:
    """For a child that only answers."""
    return Role(name, brief, True, session.toolbox.names(), model=model)
