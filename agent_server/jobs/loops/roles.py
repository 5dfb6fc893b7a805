"""A loop's maker and checker, and what neither may touch."""

from agent_server.jobs.checking import judge_role
from agent_server.jobs.loops.spec import Loop
from agent_server.jobs.roles import role_named
from agent_server.policy.rules import Rule, literal, parse_rule
from agent_server.policy.scopes import Scope
from agent_server.session.role import Role
from agent_server.session.session import Session

_BUILT_IN = {"implementer": "general", "verifier": "verification"}
_OUT_OF_BOUNDS = ("bash_outside", "snapshot")  # they change files where no rule on paths applies
_EDITING = ("edit", "write", "patch")
_ONLY_REPORT = "You only report: change nothing, and say what you would change."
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


def _limits_of(session: Session, loop: Loop) -> Scope:
    places = loop.folder.places
    if package := package_of(session):  # which may well lie in a folder named .a3s
        tools = (name for name in session.toolbox.names() if name not in _EDITING)
        only = [*map(parse_rule, [*tools, f"edit({literal(package)})"])]
        return Scope(f"the loop {loop.name}", deny=denylist_of(loop), only=only)
    own = (f"edit({literal(str(each))})" for each in (places.root / ".a3s", places.user_dir))
    return Scope(f"the loop {loop.name}", deny=[*denylist_of(loop), *map(parse_rule, own)])


def maker_of(session: Session, loop: Loop) -> Role:
    role, package = _role(session, loop.spec.maker_agent), package_of(session)
    brief = [
        role.brief,
        f"Your goal: {loop.condition.text}",
        loop.method,
        _ONLY_REPORT * (not loop.writes),
        f"Off limits: {', '.join(loop.denylist)}.",
        f"Work only on {package}." if package else "You cannot change anything in .a3s.",
        _REPORT,
    ]
    return role._replace(
        name="maker",
        brief="\n\n".join(filter(None, brief)),
        read_only=role.read_only or not loop.writes,
        withheld_tools=[*role.withheld_tools, *_OUT_OF_BOUNDS],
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
    return role_named(
        session, name if name in session.library.agents else _BUILT_IN.get(name, name)
    )
