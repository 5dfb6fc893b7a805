"""Change several files: all of them, or none."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

import anyio
import anyio.lowlevel

from agent_server.errors import Failure, ToolError
from agent_server.workspace import text
from agent_server.workspace.files import Files, Proposal


async def apply_all(files: Files, proposals: Sequence[Proposal]) -> list[str]:
    """Each file's content afterwards. A failure or a cancel puts back what was written."""
    parents = {parent for proposal in proposals for parent in proposal.path.parents}
    new_folders = sorted((p for p in parents if not os.path.lexists(p)), reverse=True)
    begun: list[Proposal] = []
    try:
        for proposal in proposals:
            await files.verify(proposal)
        for proposal in proposals:
            begun.append(proposal)
            with anyio.CancelScope(shield=True):  # or an editor might write it after the rollback
                begun[-1] = proposal._replace(after=await files.apply(proposal))
            await anyio.lowlevel.checkpoint()
    except BaseException as error:
        with anyio.CancelScope(shield=True):
            left = [each.path for each in begun[::-1] if not await _put_back(files, each)]
        for folder in new_folders:
            with contextlib.suppress(OSError):
                folder.rmdir()
        if isinstance(error, Failure | OSError):
            raise ToolError(f"{error} {_outcome(left, begun)}") from None
        raise
    return [each.after for each in begun]


async def _put_back(files: Files, made: Proposal) -> bool:
    """What someone else has changed meanwhile is not overwritten."""
    with contextlib.suppress(Failure, OSError):
        now = await files.snapshot(made.path)
        if now.raw == made.before.raw:
            return True
        if now.raw is None or text.clean(now.raw) != text.clean(made.after):
            return False
        if made.before.raw is not None:
            await files.apply(Proposal(made.path, now, made.before.raw, ""))
        elif made.path.exists():
            made.path.unlink()
        else:  # only the editor has it
            await files.apply(Proposal(made.path, now, "", ""))
        return True
    return False


def _outcome(left: list[Path], begun: list[Proposal]) -> str:
    # The last one is that which failed, and the error says what became of it.
    changed = [str(path) for path in left if path != begun[-1].path]
    if changed:
        return f"Only these could not be put back: {', '.join(changed)}. Read them again."
    return "None of the other files was changed."
