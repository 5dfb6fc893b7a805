"""Find the run that a call means, take it as far as it goes, and report on it."""

import contextlib
import hashlib
import itertools
import json
from typing import Any

import anyio.lowlevel
import anyio.to_thread

from agent_server.errors import ToolError
from agent_server.jobs.scripts.calls import Host
from agent_server.jobs.workflows.flow import as_text
from agent_server.jobs.workflows.history import ENDS, History, prune
from agent_server.jobs.workflows.runner import Run
from agent_server.session.session import Session
from agent_server.session.tool import Result

_MAX_SALVAGE = 60_000  # characters, of all steps' outputs together


async def run_workflow(host: Host, source: str, given: Any, run_id: str | None) -> Result:
    session = host.session
    identity = _digest([source.replace("\r\n", "\n").strip(), given])
    history = await anyio.to_thread.run_sync(_history_for, session, identity, run_id)
    with contextlib.closing(history):
        name = f"Run {history.run_id}"
        if history.entries and history.entries[0]["event"]["fingerprint"] != identity:
            raise ToolError(
                f"{name} was started with another source or input, so nothing ran. Give the same "
                "ones to resume it, or another run_id."
            )
        run = Run(host, history, source, given)
        if mark := run.state.untrusted:
            session.mark_untrusted(mark)  # now, since the next steps act on that content
            host.ctx.sources.append(mark)
        resumable = "The same call resumes it, without repeating finished steps."
        if run.state.end:
            host.note(f"{name} had already ended, so nothing ran. For a new run, change run_id.")
        else:
            if history.entries:
                host.note(f"Resumed. Finished steps, not repeated: {len(run.state.outputs)}.")
            host.ctx.partial_output = f"{name} was stopped. {resumable}"
            await run.drive(identity)
    match run.state.end:
        case {"type": "run_completed", "output": output}:
            return Result(f"{name} completed.\n{as_text(output)}")
        case {"error": error}:
            return Result(f"{name} failed. {error}{await _salvage(run)}", ok=False)
    return Result(f"{name} has stopped. {run.halted}\n{resumable}{await _salvage(run)}", ok=False)


def _history_for(session: Session, identity: str, run_id: str | None) -> History:
    """Without an id: the conversation's unfinished run of the same work, or else a new one."""
    keep_out = session.mode == "plan"
    if run_id is not None:
        return History(session.places, run_id, keep_out)
    stem, numbers = _digest([session.state.origin, identity])[:10], itertools.count(1)
    while True:
        history = History(session.places, f"{stem}-{next(numbers)}", keep_out)
        last = history.entries[-1]["event"]["type"] if history.entries else None
        if last not in ENDS:
            prune(history.path.parent)
            return history
        history.close()


async def _salvage(run: Run) -> str:
    """So that a mistake in the script does not lose the work that was done."""
    lines = ["\nThe outputs of its finished steps:"] if run.state.outputs else []
    for name, output in run.state.outputs.items():
        await anyio.lowlevel.checkpoint()  # together they can be megabytes
        text, share = as_text(output), _MAX_SALVAGE // len(run.state.outputs)
        lines.append(f"{name}: {text[:share]}{' [cut]' * (len(text) > share)}")
    return "\n".join(lines)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
