"""`/bg` from an editor that is not ours, which may kill its agent on exit.

The session moves to a server that the editor does not know of, and this one joins it.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from a3s_acp.client import Listener, connect
from a3s_acp.codec import Json
from a3s_acp.launch import spawn
from agent_server.session.company import Company
from agent_server.session.session import Session
from agent_server.waiting import until

# Through a shell that ends at once, since some editors kill all of the agent's descendants.
_ORPHANED = ["/bin/sh", "-c", 'exec 3<&0; "$@" <&3 3<&- &', "sh"]
_SAVING_SECONDS = 2

STAYS_HERE = (
    "This session stays in the editor's agent, and ends if the editor kills that on exit. "
    "With no turn, job or other client, /bg moves it to a server of its own."
)


async def may_move(company: Company) -> bool:
    """Version 2 reports a turn's end while it is still being saved, so that is waited for."""
    session = company.session
    await until(lambda: not session.line.is_busy or session.state.in_turn, _SAVING_SECONDS, 0.01)
    return company.can_move


@asynccontextmanager
async def held_elsewhere(session: Session, opening: Json) -> AsyncIterator[None]:
    """A session that has just been closed here, with its mode and what is left of its budget."""
    most = session.options.max_cost
    left = None if most is None else max(most - session.spent, 1e-9)
    options = session.options._replace(mode=session.mode, model=None, effort=None, max_cost=left)
    async with connect(spawn([*_ORPHANED, *options.to_command()]), Listener()) as agent:
        await agent.request("session/resume", **opening)
        await agent.command(["bg"], session.id)
        yield
