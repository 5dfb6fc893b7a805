"""A session keeps the last view that an answer from A3S OS points to."""

from collections.abc import Callable

from agent_server.facts.types import ViewLink
from agent_server.session.events import Notice
from agent_server.session.session import Session


def capturing(session: Session) -> Callable[[ViewLink], None]:
    def capture(link: ViewLink) -> None:
        if link._asdict() != session.root.state.view:
            session.root.record(link)
            session.emit(Notice("info", f"/view opens {link.url}"))

    return capture
