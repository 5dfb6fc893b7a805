"""`? question`: gather evidence in parallel, check it, and write a cited report."""

import re
from collections.abc import Sequence

from agent_server.facts.types import Part, Reply
from agent_server.session.session import Session
from agent_server.session.turn import Lead


def lead_for(parts: Sequence[Part]) -> Lead | None:
    """None for any other prompt, such as a lone `?` or one about the `?.` operator."""
    first = parts[0]["text"] if parts and parts[0]["type"] == "text" else ""
    return _research if re.match(r"\s*\?(\s+\S|\w)", first) else None


async def _research(session: Session, parts: Sequence[Part]) -> Reply:
    from agent_server.jobs.research.steps import research

    text = "\n\n".join(str(part.get("text", part.get("uri", ""))) for part in parts)
    return await research(session, text.strip().removeprefix("?").strip())
