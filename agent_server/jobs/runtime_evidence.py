"""Work that was meant to use the Runtime of A3S OS gets one more attempt if it shows none."""

from anyio.to_thread import run_sync

from agent_server.config.os_sign_in import signed_in
from agent_server.errors import Failure
from agent_server.facts.types import CallOpened, CallResult, Reminder, TurnStop
from agent_server.knowledge.quoting import quoted
from agent_server.session.events import Notice
from agent_server.session.session import Session
from agent_server.session.turn import Attempt

_FAN_OUT = ("runtime", "parallel_task", "dynamic_workflow")
_OS_TOOLS = ("runtime", "os_execute")
_NO_FAN_OUT = "no work was fanned out (call runtime)"
_NO_VIEW = "no result had a report view (find an operation with os_search, and call os_execute)"


def obstacle(session: Session, tool: str = "runtime") -> str | None:
    """Why that tool of A3S OS cannot be used, if it cannot."""
    if not signed_in(session.catalog.config.settings.os, session.places):
        return "a3s is not signed in to A3S OS"
    verdict = session.gate.judge(tool, None, {})
    if verdict.action == "ask" and not session.attended:
        return f"nobody is there to approve {tool} (--allow {tool} does)"
    return verdict.reason if verdict.action == "deny" else None


async def missing(session: Session, wants_view: bool) -> list[str]:
    """Going by its log, not by its words."""

    def read() -> list[str]:
        names, gaps = dict[str, str](), {_NO_FAN_OUT: True, _NO_VIEW: wants_view}
        for fact in session.log:
            if isinstance(fact, CallOpened):
                names[fact.id] = fact.name
            elif isinstance(fact, CallResult) and fact.status == "ok":
                name = names.get(fact.id)
                gaps[_NO_FAN_OUT] &= name not in _FAN_OUT
                has_view = name in _OS_TOOLS and fact.output.startswith('{"view":')
                gaps[_NO_VIEW] &= not has_view
        return [gap for gap, is_open in gaps.items() if is_open]

    return await run_sync(read)


def insisting(session: Session, attempt: Attempt, wants_view: bool) -> Attempt:
    retries = [True]

    async def attempt_with_evidence() -> tuple[TurnStop, str]:
        stop, words = await attempt()
        was_denied = any(each.tool in _OS_TOOLS for each in session.root.turn.denials)
        may_retry = stop == "done" and retries and not was_denied
        if not (may_retry and (gaps := "; ".join(await missing(session, wants_view)))):
            return stop, words
        retries.clear()
        session.emit(Notice("info", "Runtime evidence is missing, so it tries once more."))
        how = "Get it now if you can, then give your whole answer again."
        session.record(Reminder(f"Runtime evidence is missing: {gaps}. {how}"))
        return await attempt()

    return attempt_with_evidence


async def on_runtime(session: Session, attempt: Attempt) -> TurnStop:
    """The driver of a child whose whole task is to use it."""
    return (await insisting(session, attempt, wants_view=False)())[0]


async def workers_on_offer(session: Session, gaps: list[str]) -> str:
    """For a planner. Empty if none can be used."""
    if obstacle(session):
        return ""
    from agent_server.remote.a3s_os.client import Client, field
    from agent_server.remote.a3s_os.functions import workers

    try:
        listed = await workers(Client(session.catalog.config))
    except Failure as failure:
        gaps.append(f"The Runtime of A3S OS was not used. {failure}")
        return ""
    lines = (f"{field(w, 'name')[:100]}: {field(w, 'description')[:200]}" for w in listed[:30])
    return quoted("workers", "\n".join(lines)) if listed else ""
