"""A loop's maker and checker, and what neither may touch."""

from pathlib import Path

from agent_server.jobs.checking import judge_role
from agent_server.jobs.loops.spec import Loop
from agent_server.jobs.roles import role_named
from agent_server.policy.rules import Rule, literal, parse_rule
from agent_server.policy.scopes import Scope
from agent_server.session.role import Role
from agent_server.session.session import Session

_BUILT_IN = {"implementer": "general", "verifier": "verification"}
_OUT_OF_BOUNDS = ("bash_outside", "snapshot")  # they change files where no rule on paths applies
_EDITING = ("edit", "write", "patch", "batch", "migration")
_CHANGING = (*_EDITING, "memory", "browser")
_OUTWARD = ("host(*)", "host(localhost*)")
_ONLY_REPORT = "You only report: change nothing, and say what you would change."
_MAY_TEST = "You may run builds and tests, but reach no host. What they write is thrown away."
_REPORT = (
    "Your last message is this run's report, and all that the next run will know of it. Say what "
    "you found, what you did and what is left, and what you could not look at. A checker follows."
)


def denylist_of(loop: Loop) -> list[Rule]:
    """A leading slash may mean the workspace, as in .gitignore, or the machine, as in a rule."""
    paths = [*loop.denylist, *(f".{path}" for path in loop.denylist if path.startswith("/"))]
    return [parse_rule(f"{tool}({path})") for path in paths for tool in ("read", "edit")]


def package_of(session: Session) -> str:
    """The agent in development, which is then what a loop works on."""
    mode = session.state.developing
    return mode["path"] if mode.get("family") == "agent" else ""


def _closed_servers(session: Session, loop: Loop) -> list[str]:
    """No denylist binds an MCP server, so a loop has only those that its spec names."""
    of_tools = (name.split("__")[1] for name in session.toolbox.names() if name[:5] == "mcp__")
    servers = {*session.catalog.config.mcp_servers, *of_tools}
    named = servers & {name.lower() for name in loop.spec.connectors if loop.writes}
    return [f"mcp__{name}" for name in sorted(servers - named)] if named else ["mcp__*"]


def _beside(package: str, root: Path) -> list[str]:
    """The rest of the workspace. With no worktree, only rules keep a command out of it."""
    chain = [Path(package), *Path(package).parents]
    if root not in chain:
        return [] if root.is_relative_to(package) else [str(root)]
    above = chain[1 : chain.index(root) + 1]
    return [str(each) for folder in above for each in folder.iterdir() if each not in chain]


def _limits_of(session: Session, loop: Loop) -> Scope:
    places = loop.folder.places
    closed = [*_closed_servers(session, loop), *_OUTWARD * (not loop.writes)]
    if package_of(session) or not (loop.writes and loop.spec.os_runtime):
        closed += ("runtime", "os_execute")
    denied = [*denylist_of(loop), *map(parse_rule, closed)]
    if package := package_of(session):  # which may well lie in a folder named .a3s
        tools = (name for name in session.toolbox.names() if name not in _EDITING)
        only = [*map(parse_rule, [*tools, f"edit({literal(package)})"])]
        denied += (parse_rule(f"edit({literal(each)})") for each in _beside(package, places.root))
        return Scope(f"the loop {loop.name}", deny=denied, only=only)
    own = (f"edit({literal(str(each))})" for each in (places.root / ".a3s", places.user_dir))
    return Scope(f"the loop {loop.name}", deny=[*denied, *map(parse_rule, own)])


def maker_of(session: Session, loop: Loop, may_test: bool = False) -> Role:
    """With `may_test`, one that only reports has commands, for a copy that is thrown away."""
    role, package = _role(session, loop.spec.maker_agent), package_of(session)
    brief = [
        role.brief,
        f"Your goal: {loop.condition.text}",
        loop.method,
        _ONLY_REPORT * (not loop.writes),
        _MAY_TEST * may_test,
        f"Off limits: {', '.join(loop.denylist)}.",
        f"Work only on {package}." if package else "You cannot change anything in .a3s.",
        _REPORT,
    ]
    return role._replace(
        name="maker",
        brief="\n\n".join(filter(None, brief)),
        read_only=role.read_only or not (loop.writes or may_test),
        withheld_tools=[*role.withheld_tools, *_OUT_OF_BOUNDS, *_CHANGING * may_test],
        scopes=[*role.scopes, _limits_of(session, loop)],
        confined=True,
    )


def checker_of(session: Session, loop: Loop) -> Role:
    """It runs under the maker's limits, so it can run tests only if the maker can."""
    role, judge = _role(session, loop.spec.checker_agent), judge_role(session)
    return judge._replace(
        name="checker",
        brief="\n\n".join([role.brief, loop.proof, judge.brief, "Answer in the JSON asked for."]),
        read_only=role.read_only,
        scopes=role.scopes,
        model=role.model,
    )


def _role(session: Session, name: str) -> Role:
    """As with the built-in agents, one that came with the workspace cannot replace a default."""
    agent = session.library.agents.get(name)
    is_users = agent and agent.origin != "workspace"
    return role_named(session, name if is_users else _BUILT_IN.get(name, name))
