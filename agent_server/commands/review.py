"""Look back at a session: its calls, prompts, changes and cost."""

import shlex
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from anyio.to_thread import run_sync

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.commands.undo import present_turns
from agent_server.config.places import adding_to
from agent_server.errors import BadInput
from agent_server.facts.changes import ChangeHistory, net_changes
from agent_server.facts.log import FactLog
from agent_server.facts.state import Totals
from agent_server.facts.types import (
    CallOpened,
    CallResult,
    Fact,
    Reply,
    Spend,
    UserMessage,
    Version,
)
from agent_server.masking import mask
from agent_server.session.session import Session
from agent_server.session.tool import relative

_MOST_LISTED = 500
_MAX_DIFFED = 1 << 20


@command("stats", "cost")
async def stats(ctx: CommandContext) -> views.Table:
    """Show tokens and cost for each model used in this session."""
    by_model = await run_sync(_totals_by_model, ctx.session.log)
    rows = [
        [
            name,
            *(f"{n:,}" for n in (t.input, t.cached, t.output)),
            "unknown" if t.cost is None else f"${t.cost:.4f}",
        ]
        for name, t in [
            *by_model.items(),
            *[("all", ctx.session.state.totals)] * (len(by_model) != 1),
        ]
    ]
    return views.table(["Model", "Input", "Of that, cached", "Output", "Cost"], rows)


@command("output")
async def output(ctx: CommandContext, call: str | None = None) -> views.View:
    """List this session's tool calls, or show the whole result of one."""
    return await run_sync(_calls, ctx.session.log, call)


@command("history", takes_rest=True)
async def history(ctx: CommandContext, query: str = "") -> views.Table:
    """List or search your messages in this session. Choosing one offers to rewind to it."""
    present = await run_sync(lambda: present_turns(ctx.session, ChangeHistory(ctx.session.log)))
    turns = [turn for turn in present if query.lower() in turn.prompt.lower()]
    rows: list[views.Row] = [
        {"cells": [turn.prompt[:400], str(turn.number)], "command": f"rewind {turn.number}"}
        for turn in turns[::-1][:_MOST_LISTED]
    ]
    return {"type": "table", "columns": ["Message", "Turn"], "rows": rows}


@command("diff", takes_rest=True)
async def diff(ctx: CommandContext, path: str | None = None) -> views.View:
    """Show what the agent has changed in this session."""
    session = ctx.session
    await session.checkpoints.settle()
    net = net_changes(session.state)
    changes = {relative(name, session.places.cwd): sides for name, sides in net.items()}
    if path is None and len(changes) != 1:
        choices = {
            shlex.join(["diff", name]): (
                name,
                "new" if not old else "changed" if new else "deleted",
            )
            for name, (old, new) in sorted(changes.items())[:_MOST_LISTED]
        }
        return (
            views.picker("Changed files", choices) if choices else views.text("No file is changed.")
        )
    if (path := path or next(iter(changes))) not in changes:
        raise BadInput(f"The agent has not changed {path}.")
    old, new = [await _text_of(session, version) for version in changes[path]]
    if old is None or new is None:
        return views.text(f"{path} is binary or very large, or its copy is no longer kept.")
    return {"type": "diff", "path": path, "oldText": old, "newText": new}


@command("export", takes_rest=True)
async def export(ctx: CommandContext, path: str | None = None) -> views.Document:
    """Write the conversation to a Markdown file."""
    session = ctx.session
    target = ctx.places.expand(path or f"a3s-{session.id}.md")
    if target.exists():
        raise BadInput(f"{target} exists already. Give another path.")
    if not target.parent.is_dir():
        raise BadInput(f"There is no folder {target.parent}.")
    await run_sync(_write_markdown, session, target)
    return views.text(f"Wrote {target}")


def _totals_by_model(log: FactLog) -> dict[str, Totals]:
    by_model: dict[str, Totals] = defaultdict(Totals)
    for fact in log.only(Spend):
        if isinstance(fact, Spend):
            by_model[fact.model].add(fact)
    return by_model


def _calls(log: FactLog, call: str | None) -> views.View:
    titles: dict[str, str] = {}
    rows: deque[views.Row] = deque(maxlen=_MOST_LISTED)
    for fact in log.only(CallOpened, CallResult):
        if isinstance(fact, CallOpened):
            titles[fact.id] = fact.title
        elif isinstance(fact, CallResult):
            title = titles.pop(fact.id, "")
            if fact.id == call:
                return views.text(f"{title}\n\n{fact.output}")
            cells = [title[:200], fact.status, fact.output.rstrip().rpartition("\n")[2][:200]]
            rows.appendleft({"cells": cells, "command": shlex.join(["output", fact.id])})
    if call:
        raise BadInput(f"There is no call {call}.")
    return {"type": "table", "columns": ["Call", "Status", "Last line"], "rows": [*rows]}


def _write_markdown(session: Session, target: Path) -> None:
    with adding_to(target, "xb") as file:
        file.write(f"# {views.inert(session.state.title or 'Untitled')}\n".encode())
        for fact in session.state.current(session.log):
            file.writelines(f"\n{mask(block)}\n".encode() for block in _as_markdown(session, fact))


async def _text_of(session: Session, version: Version | None) -> str | None:
    if version is None:
        return ""
    data = await session.checkpoints.with_vault(lambda vault: vault.get(version["key"]))
    if data is None or b"\0" in data or len(data) > _MAX_DIFFED:
        return None
    return data.decode(errors="replace")


def _as_markdown(session: Session, fact: Fact) -> Iterator[str]:
    match fact:
        case UserMessage():
            yield "## You"
            yield from (p["text"] if p["type"] == "text" else f"[{p['type']}]" for p in fact.parts)
        case Reply() if fact.text.strip():
            yield from ("## a3s", fact.text)
        case CallOpened():
            yield f"**{views.inert(fact.title)}**"
        case CallResult() if fact.changes:
            for change in fact.changes:
                sides = change["before"], change["after"]
                blobs = (blob and session.log.blobs.get(blob) for blob in sides)
                old, new = ((data or b"").decode(errors="replace") for data in blobs)
                yield str(views.Fence(views.unified_diff(change["path"], old, new), "diff"))
        case CallResult() if fact.output:
            yield str(views.Fence(fact.output))
