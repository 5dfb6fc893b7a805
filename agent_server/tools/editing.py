"""Change files. Each tool works out the new text; the tool path shows it, then writes it."""

from pathlib import Path
from typing import Annotated

import anyio.to_thread

from agent_server.errors import ToolError
from agent_server.session.tool import ToolContext, tool, writes
from agent_server.workspace import disk, text
from agent_server.workspace.files import Proposal
from agent_server.workspace.patching import apply_patch
from agent_server.workspace.replacing import replace


@tool("edit", "Edit {file_path}", writes("file_path"))
async def edit(
    ctx: ToolContext,
    file_path: Path,
    old_string: Annotated[str, "Copied exactly, with enough lines to be unique"],
    new_string: str,
    replace_all: Annotated[bool, "Replace every occurrence"] = False,
) -> Proposal:
    """Replace text in a file. Prefer this to write for an existing file. Several edits in one
    reply apply in order."""
    before = await ctx.session.files.snapshot(file_path)
    if before.raw is None:
        raise disk.missing(file_path)

    def work_out() -> Proposal:
        old, new = text.clean(old_string), text.clean(new_string)
        after, starts = replace(before.text, old, new, replace_all)
        where = f"line {starts[0]}" if len(starts) == 1 else f"{before.text.count(old)} places"
        return Proposal.of(file_path, before, after, f"Edited {file_path.name} at {where}.")

    return await anyio.to_thread.run_sync(work_out)


@tool("edit", "Write {file_path}", writes("file_path"))
async def write(ctx: ToolContext, file_path: Path, content: str) -> Proposal:
    """Create a file and its folders, or replace the whole of a file that you have read."""
    before = await ctx.session.files.snapshot(file_path)
    seen = ctx.session.state.seen.get(str(file_path))
    if before.text and seen != text.digest(before.text):
        why = "has changed since you read it" if seen else "exists, and you have not read it"
        raise ToolError(f"{file_path} {why}. Nothing was written. Read it first.")
    summary = f"{'Created' if before.raw is None else 'Wrote'} {file_path.name}."
    return await anyio.to_thread.run_sync(Proposal.of, file_path, before, content, summary)


@tool("edit", "Patch {file_path}", writes("file_path"))
async def patch(
    ctx: ToolContext, file_path: Path, diff: Annotated[str, "Unified, for this one file"]
) -> Proposal:
    """Apply a unified diff to one file: all of its hunks or none. Context must match exactly."""
    before = await ctx.session.files.snapshot(file_path)
    if before.raw is None and "\n-" in diff.partition("@@")[2]:
        raise disk.missing(file_path)

    def work_out() -> Proposal:
        after = apply_patch(before.text, text.clean(diff))
        if after == before.text:
            raise ToolError("The diff changes nothing. Changed lines start with - or +.")
        return Proposal.of(file_path, before, after, f"Patched {file_path.name}.")

    return await anyio.to_thread.run_sync(work_out)
