"""What keeps a loop from starting, or stops it: trust, mode, budget and the kill switch."""

import anyio

from agent_server.errors import BadConfig
from agent_server.facts.types import Spend
from agent_server.jobs.loops.records import Records
from agent_server.jobs.loops.spec import Folder, Loop
from agent_server.session.events import Approval, Event, Question
from agent_server.session.session import Session
from agent_server.workspace.worktrees import NoWorktree, require_repository

_POLL_SECONDS = 0.25


def obstacle(session: Session, loop: Loop, records: Records) -> str | None:
    if loop.budget.kill_switch:
        return f"The kill switch is on, in {loop.folder.path('budget.toml')}."
    if loop.writes and not loop.is_trusted:
        return f"{loop.distrust} Until then it may not run at level {loop.spec.level}."
    if records.spent_today >= loop.tokens_per_day:
        return f"Today's budget of {loop.tokens_per_day:,} tokens is spent."
    editing = session.gate.judge_path("write", "write", str(session.places.cwd / "any")).action
    if loop.writes and (session.mode == "plan" or (editing == "ask" and not session.attended)):
        return f"A loop of level {loop.spec.level} changes files. Run it with --mode auto."
    return None


async def require_right_to_test(session: Session, loop: Loop) -> None:
    if not loop.is_trusted:
        raise NoWorktree("it is not trusted")
    if session.mode == "plan" or (session.mode == "default" and not session.attended):
        raise NoWorktree("that needs --mode auto")
    require_repository(session.places)
    await session.confinement.start()
    if session.confinement.problem:
        raise NoWorktree("there is no sandbox")


async def switched_off(folder: Folder) -> str:
    """Waits until the kill switch stops the run, and says why it does."""
    was_readable = True  # an editor may be half way through saving it
    while True:
        await anyio.sleep(_POLL_SECONDS)
        try:
            if folder.budget().kill_switch:
                return "The kill switch was turned on."
            was_readable = True
        except BadConfig as error:
            if not was_readable:
                return f"Its kill switch is unreadable. {error}"
            was_readable = False


class Meter:
    """Listens to the maker, whose spending includes the checker's."""

    attended = False

    def __init__(self, records: Records) -> None:
        self._records, self.tokens = records, 0

    def notify(self, event: Event) -> None:
        if isinstance(event, Spend):
            self.tokens += event.input + event.output
            self._records.spend(event.input + event.output)

    async def approve(self, approval: Approval) -> None: ...
    async def ask(self, question: Question) -> None: ...
