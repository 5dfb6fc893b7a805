"""What the model keeps for later: memories, and its own notes."""

from typing import Annotated, Literal

import anyio.to_thread

from agent_server.errors import ToolError
from agent_server.facts.types import CallAllowed
from agent_server.knowledge.memories import Memories, MemoryType, draft
from agent_server.knowledge.notes import Note, Scratchpad
from agent_server.knowledge.places import unindex
from agent_server.knowledge.quoting import quoted
from agent_server.knowledge.relevance import as_note
from agent_server.knowledge.search import search
from agent_server.knowledge.words import snippet
from agent_server.masking import mask
from agent_server.policy.gate import Verdict
from agent_server.session.approvals import authorize
from agent_server.session.tool import Result, ToolContext, in_order, tool

_MOST_FOUND = 8


@tool("other", "Memory: {action} {text}", in_order)
async def memory(
    ctx: ToolContext,
    action: Literal["save", "recall", "forget"],
    text: Annotated[str, "save: one fact that stands alone; recall: a query; forget: an id"],
    type: MemoryType = "semantic",
    tags: list[str] | None = None,
    supersedes: Annotated[str, "save: the id of a memory that this corrects"] = "",
) -> Result:
    """This project's memory across sessions. Save preferences, decisions and lessons that the
    code does not show; never secrets or progress."""
    session, store = ctx.session, Memories(ctx.session.catalog.config)
    if action == "recall":
        found = [each for each, _ in await store.search(text, _MOST_FOUND, store.is_recallable)]
        await store.note_use(found)
        return Result(as_note(found) + f"\n{store.caveat}".rstrip())
    if action == "forget":
        old = await store.get(text)
        await _permit(ctx, f"Forget: {old.content}", "it deletes a memory")
        await store.change(old, None)
        return Result("Forgotten.")
    new = draft(text, "agent", type, tags=tags or []).noting(session=session.root.id)
    title = f"Remember: {new.content}"
    if supersedes:
        if store.reach(old := await store.get(supersedes)) != "here":
            raise ToolError(f"{supersedes} is not this project's alone; only the user changes it.")
        new, title = new.noting(supersedes=old.id), f"{title} (in place of: {old.content})"
    mark = session.gate.untrusted
    await _permit(ctx, title, mark and f"this session has read content from {mark}")
    stored, is_new = await store.add(new)
    return Result(f"{'Saved' if is_new else 'Already known'} as {stored.short_id}.")


async def _permit(ctx: ToolContext, title: str, reason_to_ask: str | None) -> None:
    """A memory steers later sessions, so no mode or rule stands in for the user's answer."""
    session = ctx.session

    def judge() -> Verdict:
        usual = (
            Verdict("ask", reason_to_ask) if reason_to_ask else Verdict("allow", "it is trusted")
        )
        return session.gate.guard(lambda rule: False, reads_only=False) or usual

    verdict = await authorize(session, ctx.call._replace(title=mask(title)), judge)
    session.record(CallAllowed(ctx.call.id, verdict.reason))


@tool("other", "Scratchpad: {action} {name}", in_order)
async def scratchpad(
    ctx: ToolContext,
    action: Literal["list", "read", "write", "append", "delete", "search"],
    name: str = "",
    text: Annotated[str, "What to write or append, or to search for"] = "",
) -> Result:
    """Your own named notes for this workspace. They outlast folding and the session."""
    places = ctx.session.root.places
    pad, in_thread = Scratchpad(places), anyio.to_thread.run_sync
    if action in ("write", "append"):
        note = Note(mask(text), ctx.session.gate.untrusted)
        await in_thread(pad.write, name, note, action == "append")
        return Result(f"Saved {name}.")
    if action == "delete":
        await unindex(places, "notes", await in_thread(pad.delete, name))
        return Result(f"Deleted {name}.")
    if action == "read":
        shown = [await in_thread(pad.read, name)]
    elif action == "list":
        notes = (await in_thread(pad.notes)).items()
        shown = [n._replace(text=f"{key} ({len(n.text):,} characters)") for key, n in notes]
    else:
        found = await search(pad.shelf, text, _MOST_FOUND)
        shown = [
            Note(f"{hit.passage.ref}: {snippet(hit.passage.text, text)}", hit.about["untrusted"])
            for hit in found.hits
        ] + [Note(found.caveat)] * bool(found.unread)
    ctx.sources += dict.fromkeys(each.untrusted for each in shown if each.untrusted)
    return Result(quoted("your notes", "\n".join(each.text for each in shown) or "None."))
