"""What a turn does about a full window. Each step is tried once, so nothing can loop."""

import contextlib

from agent_server.errors import Failure
from agent_server.facts.types import Retraction
from agent_server.models.conversation import preamble_bytes
from agent_server.session.folding.folder import Folder
from agent_server.session.folding.sizes import BYTES_PER_TOKEN
from agent_server.session.requests import Requester
from agent_server.session.window import Window


async def fold_if_wise(requester: Requester, window: Window) -> None:
    """There is room yet, so the turn goes on whatever comes of this."""
    with contextlib.suppress(Failure):  # the user has been told
        if await Folder(requester, window).fold("growth"):
            requester.resume_after_fold()
            return
    conversation = requester.conversation()
    conversation.declined_at = conversation.rough_tokens


async def make_room(requester: Requester, window: Window) -> bool:
    """False if nothing could be done."""
    folder = Folder(requester, window)
    shortened = await folder.shorten_results()
    if requester.conversation().rough_tokens > window.limit and await folder.fold("overflow"):
        requester.resume_after_fold()
        return True
    return shortened


def after_refusal(requester: Requester, window: Window) -> Window:
    """The provider's window is smaller than we thought, so aim well below what it refused."""
    fixed, used = _fixed(requester), requester.conversation().rough_tokens
    limit = min(window.limit, fixed + (used - fixed) * 3 // 5)
    return Window(min(window.size, used), limit)


def explain_overflow(requester: Requester, window: Window, prompt_id: str) -> Failure:
    """A message that can never fit is left out, so that the next one works."""
    session, model = requester.session, requester.model
    fixed, used = _fixed(requester), requester.conversation().rough_tokens
    density = session.state.density
    size = f"The window of {model.name} holds {model.window:,} tokens"
    if fixed > window.size * 3 // 4:
        return Failure(
            f"{size}, and the instructions and tools alone take about {int(fixed * density):,}. "
            "Shorten AGENTS.md, or use a model with a larger window. /context shows what fills it."
        )
    if prompt_id in session.state.unanswered:
        session.record(Retraction([prompt_id], "[A message was left out: it was too long.]"))
        return Failure(
            f"{size}, and with this message the request takes about {int(used * density):,}, so "
            "it was left out. Put it in a file and name that, or use a model with a larger window."
        )
    return Failure(f"{size}, and folding cannot free enough. Use a model with a larger window.")


def _fixed(requester: Requester) -> int:
    return preamble_bytes(requester.preamble()) // BYTES_PER_TOKEN
