"""Change files. Each tool works out the new text; the tool path shows it, then writes it."""

from pathlib import Path
from typing import Annotated

import anyio.to_thread

from agent_server.errors import ToolError
from agent_server.session.tool import ToolContext, tool, writes
from agent_server.workspace import disk, text
from agent_server.workspace.files import Proposal
from agent_server.workspace.patching import apply_hunks, parse_diff
from agent_server.workspace.replacing import replacements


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
    if (raw := before.raw) is None:
        raise disk.missing(file_path)

    def work_out() -> Proposal:
        shown = before.text
        changes = replacements(shown, text.clean(old_string), text.clean(new_string), replace_all)
        line = shown.count("\n", 0, changes[0].start) + 1
        where = f"line {line}" if len(changes) == 1 else f"{len(changes)} places"
        after = text.splice(raw, changes)
        return Proposal.of(file_path, before, after, f"Edited {file_path.name} at {where}.")

    return await anyio.to_thread.run_sync(work_out)


@tool("edit", "Write {file_path}", writes("file_path"))
async def write(ctx: ToolContext, file_path: Path, content: str) -> Proposal:
    """Create a file and its folders, or replace the whole of a file that you have read."""
    before = await ctx.session.files.snapshot(file_path)
    if before.text and not ctx.knows(file_path, text.digest(before.raw or "")):
        seen = str(file_path) in ctx.session.state.seen
        why = "has changed since you read it" if seen else "exists, and you have not read it whole"
        raise ToolError(
            f"{file_path} {why}. Nothing was written. Read it first, in one call, or use edit."
        )

    def work_out() -> Proposal:
        after = text.restore(before.raw, content) if before.raw else content
        summary = f"{'Created' if before.raw is None else 'Wrote'} {file_path.name}."
        if after == before.raw:
            summary = "Nothing changed. Line ends and a BOM are kept; change those by command."
        return Proposal.of(file_path, before, after, summary)

    return await anyio.to_thread.run_sync(work_out)


@tool("edit", "Patch {file_path}", writes("file_path"))
async def patch(
    ctx: ToolContext, file_path: Path, diff: Annotated[str, "Unified, for this one file"]
) -> Proposal:
    """Apply a unified diff to one file: all of its hunks or none. Context must match exactly."""
    before = await ctx.session.files.snapshot(file_path)

    def work_out() -> Proposal:
        hunks = parse_diff(diff, has_content=bool(before.raw))
        if before.raw is None and any(hunk.old for hunk in hunks):
            raise disk.missing(file_path)
        after = apply_hunks(before.raw or "", hunks)
        if after == before.raw:
            raise ToolError("The diff changes nothing. Changed lines start with - or +.")
        return Proposal.of(file_path, before, after, f"Patched {file_path.name}.")

    return await anyio.to_thread.run_sync(work_out)
