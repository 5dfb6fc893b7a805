"""Look through the code for what should not be in it."""

from pathlib import Path
from typing import Annotated, Literal

from agent_server.code.scanning.running import describe_scan, run_scan
from agent_server.code.sources import list_files
from agent_server.session.tool import Result, ToolContext, reads, tool
from agent_server.workspace import disk
from agent_server.workspace.processes import env_outside


@tool("search", "Scan {path} for {mode}", reads("path"))
async def scan(
    ctx: ToolContext,
    mode: Literal["secret", "vuln", "nplusone", "todo"],
    path: Annotated[Path, "File or folder"] = Path(),
) -> Result:
    """secret: keys and passwords in files, masked. vuln: injection, unchecked TLS and other unsafe
    calls; it follows values only within a function, so check where each comes from. nplusone:
    database queries in loops. todo: TODO, FIXME, HACK and XXX comments."""
    if not path.exists():
        raise disk.missing(path)
    gate, env = ctx.session.gate, ctx.session.shell.environment
    listing = await list_files(gate, env, path)
    if mode == "secret":
        listing.notes.append(
            "Ignored files, protected ones such as .env, and history are not read."
        )
    outcome = await run_scan(mode, listing, path, env_outside(gate.paths.changeable, env))
    return Result(describe_scan(outcome, ctx.session.places.cwd))
