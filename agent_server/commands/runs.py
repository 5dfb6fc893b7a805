"""Whatever has a log is a run: a session, a child agent, a step of a workflow or of a loop."""

import contextlib
import fcntl
import re
import time
from pathlib import Path

import anyio.to_thread

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.config.places import folder_key
from agent_server.errors import BadInput
from agent_server.facts.store import summarize
from agent_server.session.presence import Holder, holders

_MOST_SESSIONS, _MOST_CHILDREN = 30, 20
_ID = re.compile(r"[0-9a-zA-Z]{4,64}")


@command("run", "runs")
async def run(ctx: CommandContext, id: str | None = None, cursor: int | None = None) -> views.View:
    """List this folder's runs, or follow one's events; with a cursor, from there on."""
    store = ctx.config().folder("sessions_dir")
    here, held = store / folder_key(ctx.places.cwd), holders(ctx.places.user_dir)
    if id is None:
        return await anyio.to_thread.run_sync(_listing, here, held)
    return await anyio.to_thread.run_sync(lambda: _events(_find(id, here), cursor, held))


def _listing(folder: Path, held: dict[str, Holder]) -> views.View:
    rows: list[views.Row] = []

    def add(logs: Path, depth: int, most: int) -> None:
        found = []
        for log in logs.glob("*.jsonl"):
            with contextlib.suppress(OSError):
                found.append((log.stat().st_mtime, log))
        for updated, log in sorted(found, reverse=True)[:most]:
            with contextlib.suppress(OSError):  # deleted meanwhile
                if (summary := summarize(log)) and summary.title:
                    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(updated))
                    cells = [log.stem, "· " * depth + summary.title, _state(log, held), when]
                    rows.append({"cells": cells, "command": f"run {log.stem}"})
                add(log.with_suffix("") / "jobs", depth + 1, _MOST_CHILDREN)
        if len(found) > most:
            rows.append({"cells": ["", f"{'· ' * depth}and {len(found) - most:,} older", "", ""]})

    add(folder, 0, _MOST_SESSIONS)
    if not rows:
        return views.text("Nothing has run here.")
    return {"type": "table", "columns": ["Id", "Run", "State", "Updated"], "rows": rows}


def _find(start: str, here: Path) -> Path:
    """By the start of its id; this folder's first."""
    for folder in (here, here.parent) if _ID.fullmatch(start) else ():
        if len(logs := [*folder.rglob(f"{start}*.jsonl")]) > 1 and len({p.stem for p in logs}) > 1:
            raise BadInput(f"Several runs begin with {start}. Give more of the id.")
        if logs:
            return logs[0]
    raise BadInput(f"There is no run {start[:100]}. Without an id, run lists them.")


def _events(log: Path, cursor: int | None, held: dict[str, Holder]) -> views.Table:
    from agent_server.facts.events import read_page

    is_live = _is_live(log, held)  # first, so that no last event can be missed
    page = read_page(log, cursor)
    rows: list[views.Row] = [
        {"cells": [str(at_byte), time.strftime("%H:%M:%S", time.localtime(at / 1000)), kind, text]}
        for at_byte, at, kind, text in page.happenings
    ]
    if page.has_more or is_live:
        onward = f"run {log.stem} {page.next}"
        note = "more" if page.has_more else _state(log, held)
        rows.append({"cells": [str(page.next), "", "…", f"{note}: {onward}"], "command": onward})
    table: views.Table = {"type": "table", "columns": ["Cursor", "Time", "Event", ""], "rows": rows}
    return {**table, "refresh": 0.5} if is_live and not page.has_more else table


def _state(log: Path, held: dict[str, Holder]) -> str:
    from agent_server.facts.events import last_stop

    if holder := held.get(log.stem):
        return holder.state
    return last_stop(log) or ("working" if _is_live(log, held) else "interrupted")


def _is_live(log: Path, held: dict[str, Holder]) -> bool:
    from agent_server.facts.events import last_stop

    if holder := held.get(log.stem):
        return holder.activity != "idle"
    if last_stop(log):  # and the lock is left alone, so that a resume never finds it taken
        return False
    with open(log, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
