"""A proposed change to a file: keep its diff, and make it."""

import anyio

from a3s_acp.codec import valid_unicode
from agent_server.facts.log import Blobs
from agent_server.facts.types import Change
from agent_server.masking import mask
from agent_server.session.tool import Result, ToolContext
from agent_server.workspace import text
from agent_server.workspace.files import Proposal

_MAX_DIFF_SIDE = 1 << 20


def store(proposal: Proposal, blobs: Blobs) -> Change:
    """Both whole texts or, for a very large file, the part that changes."""
    before, after = proposal.before.raw, proposal.after
    if before and max(len(before), len(after)) > _MAX_DIFF_SIDE:
        old, new = text.lines(before), text.lines(after)
        head, tail = (max(0, size - 3) for size in text.common_ends(old, new))
        before, after = "".join(old[head : len(old) - tail]), "".join(new[head : len(new) - tail])

    def put(side: str) -> str:
        cut = "\n[The rest is too long to show.]\n" * (len(side) > _MAX_DIFF_SIDE)
        return blobs.put(valid_unicode(mask(side)[:_MAX_DIFF_SIDE] + cut).encode())

    path = valid_unicode(str(proposal.path))
    return {"path": path, "before": None if before is None else put(before), "after": put(after)}


async def apply(ctx: ToolContext, proposal: Proposal) -> Result:
    session = ctx.session
    with anyio.CancelScope(shield=session.files.editor is None):
        after = await session.files.apply(proposal)
    if after is not proposal.after and text.clean(after) != text.clean(proposal.after):
        return Result(f"{proposal.summary} The editor then reformatted it; read it again.")
    # The caller knows the new content only if it knew the old.
    old, path = proposal.before.raw, str(proposal.path)
    knew = not old or ctx.knows(proposal.path, text.digest(old))
    return Result(proposal.summary, seen={path: text.digest(after)} if knew else {})
