"""A fold, as a client gets it."""

from a3s_acp.codec import Json
from agent_server.facts.types import Fold
from agent_server.fronts.acp.content import text_block
from agent_server.session.events import Folding, Notice


def compaction_update(event: Fold | Folding) -> Json:
    update = {"sessionUpdate": "compaction_update", "compactionId": event.id}
    if isinstance(event, Fold):
        summary = [text_block(event.digests[-1]["text"])]
        return update | {"status": "completed", "summary": summary}
    return (
        update
        | {"status": event.status}
        | ({"error": event.why} if event.status == "failed" else {})
    )


def fold_notice(event: Fold | Folding, density: float) -> Notice:
    """For clients that know no compaction."""
    if isinstance(event, Fold):
        before, after = (round(size * density) for size in (event.before, event.after))
        return Notice("info", f"Folded from about {before:,} to {after:,} tokens.")
    if event.status == "in_progress":
        return Notice("info", "Folding the earlier conversation...")
    text = f"Nothing was folded. {event.why}".strip()
    return Notice("warning" if event.status == "failed" else "info", text)
