"""A side question: a read-only child that knows the conversation, and is no part of it."""

from collections import deque
from pathlib import Path

import anyio.to_thread

from agent_server.jobs.children import Report, Task, run_child
from agent_server.jobs.roles import ROOT_ONLY
from agent_server.knowledge import transcript
from agent_server.knowledge.quoting import quoted
from agent_server.knowledge.words import clipped
from agent_server.session.role import Role
from agent_server.session.session import Session

_BRIEF = (
    "This time you only answer a side question from the user, in a few sentences. Another agent "
    "has the conversation that you are shown, and may be at work now. Do not go on with its task."
)
_ROLE = Role("btw", _BRIEF, True, ROOT_ONLY, max_steps=20)
_MOST_CHARACTERS, _LONGEST = 60_000, 4000


async def ask_aside(session: Session, question: str) -> Report:
    most = min(_MOST_CHARACTERS, session.window)  # in characters, so a third of the window at most
    lately = await anyio.to_thread.run_sync(_lately, session.log.path, most)
    prompt = f"{quoted('the conversation', lately)}\n\nThe side question: {question}"
    return await run_child(session, Task(_ROLE, prompt, question))


def _lately(log: Path, most: int) -> str:
    lines, size = deque[str](), 0
    for message in transcript.whole(log)[1]:
        lines.append(f"{message.who}: {clipped(message.text, _LONGEST)}")
        size += len(lines[-1])
        while size > most:
            size -= len(lines.popleft())
    return "\n".join(lines)
