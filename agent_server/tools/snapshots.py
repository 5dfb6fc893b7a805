"""Points that the model can return the files to."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from anyio.to_thread import run_sync

from agent_server.errors import ToolError
from agent_server.facts.changes import ChangeHistory, TurnChanges
from agent_server.facts.types import CallAllowed, Fact, FilesChanged, Mark, UserMessage
from agent_server.masking import mask
from agent_server.policy.effects import Effects
from agent_server.session import undoing
from agent_server.session.approvals import authorize
from agent_server.session.tool import Result, ToolContext, in_order, tool
from agent_server.workspace.undo import caveats


@tool("other", "Snapshot: {action} {name}", in_order)
async def snapshot(
    ctx: ToolContext, action: Literal["create", "list", "restore"], name: str = "latest"
) -> Result:
    """Mark the present state of the files, or take back all of your changes since a mark.
    Ignored files, commits and the user's own changes are left alone."""
    session = ctx.session
    await session.checkpoints.settle()
    if action == "create":
        session.root.record(Mark(name))
        return Result(f"Marked as {name}.")
    history = await run_sync(ChangeHistory, session.root.log)
    names = ", ".join(history.marks) or "none"
    if action == "list":
        return Result(f"Snapshots: {names}.")
    if name not in history.marks:
        raise ToolError(f"There is no snapshot {name}. Snapshots: {names}.")
    changes = history.deltas[history.marks[name] :]
    # Which files it writes is known only now, so it goes through the gate a second time.
    planned = await undoing.work_out(session, changes)
    paths = [delta["path"] for delta in planned.deltas]
    effects = Effects(writes=[*map(Path, paths)])
    listing = "; ".join(undoing.describe(session, planned))
    call = ctx.call._replace(title=f"{ctx.call.title} ({listing})", paths=paths[:100])
    verdict = await authorize(session, call, lambda: session.gate.judge("snapshot", effects, {}))
    session.record(CallAllowed(call.id, mask(verdict.reason)))
    reversal = await undoing.work_out(session, changes)
    if reversal != planned:
        raise ToolError("Files changed while this waited for approval, so nothing was restored.")
    lines = await undoing.carry_out(session, reversal, FilesChanged)
    notes = caveats.of_spared(reversal.spared)
    notes += caveats.of_turns(await run_sync(_turns_since, name, session.root.log))
    nothing = "No file was changed." if notes else "Nothing has changed since."
    return Result("\n".join([*(lines or [nothing]), *notes]))


def _turns_since(mark: str, log: Iterable[Fact]) -> list[TurnChanges]:
    """Of the turn that set the mark, only what came after it."""
    facts: list[Fact] = []
    for fact in log:
        if isinstance(fact, Mark) and fact.name == mark:
            facts = [each for each in facts if isinstance(each, UserMessage)]
        facts.append(fact)
    return ChangeHistory(facts).turns
