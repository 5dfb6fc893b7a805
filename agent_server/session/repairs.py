"""Leave out what a provider refused, so that no one item can break every later request."""

from agent_server.facts.context import images_of
from agent_server.facts.types import Retraction
from agent_server.models.failures import FILTERED, ProviderError
from agent_server.session.events import Notice
from agent_server.session.session import Session

_LARGE_ITEM = 8000  # characters; dropping anything smaller would not cure an overflow


def retract_images(session: Session, items: list[str], error: ProviderError) -> bool:
    """The new ones, which no model has accepted yet; without any, all. True if they were new."""
    new = [item for item in items if item in session.state.unanswered]
    _retract(session, [images_of(item) for item in new or items], "An image", error)
    return bool(new)


def retract_text(session: Session, prompt_id: str, error: ProviderError) -> bool:
    """The largest new item, if it overflows the window or a content filter objects.

    False if the turn cannot go on.
    """
    sizes = session.state.unanswered
    largest = max(sizes, key=sizes.__getitem__, default="")
    size = sizes.get(largest, 0)
    too_long = error.kind == "overflow" and size > _LARGE_ITEM
    if not (too_long or (size and error.mentions(FILTERED))):
        return False
    _retract(session, [largest], "A message" if largest == prompt_id else "An item", error)
    return largest != prompt_id


def _retract(session: Session, ids: list[str], what: str, error: ProviderError) -> None:
    note = f"{what} was left out, because the provider refused it: {error.cause}"
    session.record(Retraction(ids, f"[{note}]"))
    session.emit(Notice("warning", note))
