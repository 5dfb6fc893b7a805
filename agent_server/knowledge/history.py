"""Search sessions, and reopen a message with its neighbours."""

import sqlite3
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from a3s_acp.codec import Json
from a3s_acp.launch import Options
from agent_server.config.merged import Config
from agent_server.config.places import Places, folder_key
from agent_server.errors import BadInput
from agent_server.facts.store import summarize
from agent_server.knowledge import transcript
from agent_server.knowledge.files import Listing, files_in
from agent_server.knowledge.index import Passage, Shelf
from agent_server.knowledge.places import database
from agent_server.knowledge.search import Hit, hits_where, search
from agent_server.knowledge.transcript import Message
from agent_server.knowledge.words import clipped, passages, snippet
from agent_server.workspace.text import encode

MAX_WINDOW = 50
_SAME_LOG = "path = ? AND start = 0 AND "
_BEFORE, _AFTER = "place < ? ORDER BY place DESC", "place > ? ORDER BY place"
_folders: dict[Path, Path] = {}  # a group of sessions: where they began, which never changes


class Match(NamedTuple):
    ref: str  # the message's id, and after a colon, where in a long one the words are
    message: Message
    session: str
    title: str
    snippet: str
    untrusted: str | None  # where its session read untrusted content


class Stretch(NamedTuple):
    """A message and its neighbours."""

    messages: list[Message]
    centre: Message
    start: int
    session: str
    title: str
    untrusted: str | None

    def as_text(self, most: int) -> str:
        """`most` characters of the message, and as many again shared among its neighbours."""
        share = max(200, most // max(1, len(self.messages) - 1))
        parts = (
            excerpt(each, self.start, most) if each is self.centre else excerpt(each, 0, share)
            for each in self.messages
        )
        return "\n\n".join([f"Session {self.session}: {self.title}", *parts])


def of_session(log: Path) -> Shelf:
    """Beside the log, so that it goes with it, and never waits for the other sessions."""

    def files() -> Listing:
        yield str(log), log.stat()

    return Shelf(log.with_suffix("") / "index.db", files, _passages, appended=True)


def of_workspace(config: Config) -> Shelf:
    return Shelf(database(config.places, "history"), lambda: logs(config), _passages, appended=True)


def logs(config: Config) -> Listing:
    """Of the sessions that began anywhere in the workspace."""
    own = folder_key(config.places.cwd)
    for group in config.folder("sessions_dir").glob("*/"):
        if group.name == own or _is_of_workspace(group, config.places):
            yield from files_in(group, ".jsonl")


async def find(shelf: Shelf, query: str, limit: int) -> tuple[list[Match], str]:
    """Also returns a sentence about what could not be searched, if anything."""
    found: dict[Passage, Match] = {}

    def keep(hit: Hit) -> bool:
        passage, about = hit.passage, hit.about
        message = _is_current(hit) and transcript.message_at(hit.path, passage.place)
        if message:
            ref = f"{passage.ref}:{passage.start}" if passage.start else passage.ref
            shown, title = snippet(passage.text, query), about.get("title", "")
            found[passage] = Match(
                ref, message, hit.path.stem, title, shown, about.get("untrusted")
            )
        return bool(message)

    result = await search(shelf, query, limit, keep)
    return [found[hit.passage] for hit in result.hits], result.caveat


async def reopen(shelves: list[Shelf], ref: str, window: int) -> Stretch:
    """From the log itself, with `window` messages on each side."""
    message_id, _, start = ref.strip().partition(":")
    if not 0 <= window <= MAX_WINDOW:
        raise BadInput(f"The window is from 0 to {MAX_WINDOW} messages.")

    def work(db: sqlite3.Connection) -> Stretch | None:
        hit = next(filter(_is_current, hits_where(db, "ref = ? AND start = 0", message_id)), None)
        if hit is None or not (centre := transcript.message_at(hit.path, hit.passage.place)):
            return None
        before, after = (_neighbours(db, hit, side, window) for side in (_BEFORE, _AFTER))
        title, mark = hit.about.get("title", ""), hit.about.get("untrusted")
        messages = [*before[::-1], centre, *after]
        return Stretch(messages, centre, int(start or 0), hit.path.stem, title, mark)

    for shelf in shelves if not start or (start.isdecimal() and len(start) < 12) else ():
        if stretch := await shelf.use(work):
            return stretch
    raise BadInput(f"There is no message {clipped(ref, 100)} in this workspace's sessions.")


def as_text(log: Path, most: int) -> str:
    about, messages = transcript.whole(log)
    parts = [f"Session {log.stem}: {about.get('title', '')}"]
    for message in messages:
        if most <= 0:
            parts.append(f"[It goes on, from message {message.id}.]")
            break
        parts.append(excerpt(message, 0, 2000))
        most -= len(parts[-1])
    return "\n\n".join(parts)


def excerpt(message: Message, start: int, most: int) -> str:
    """What is left out is named by the reference that opens it."""
    text, end = message.text, start + most
    if len(text) <= most:
        start, end = 0, most
    before = f"[{start:,} characters before this: {message.id}]\n" * (start > 0)
    after = f"\n[{len(text) - end:,} more characters: {message.id}:{end}]" * (len(text) > end)
    return f"[{message.id}] {message.who}, {message.when}\n{before}{text[start:end]}{after}"


def _neighbours(db: sqlite3.Connection, hit: Hit, side: str, count: int) -> list[Message]:
    others = hits_where(db, _SAME_LOG + side, encode(str(hit.path)), hit.passage.place)
    places = [other.passage.place for other in islice(filter(_is_current, others), count)]
    return [*filter(None, (transcript.message_at(hit.path, place) for place in places))]


def _is_current(hit: Hit) -> bool:
    return transcript.is_current(hit.passage.place, hit.about)


def _passages(path: Path, about: Json) -> Iterator[Passage]:
    for message in transcript.read_on(path, about):
        for start, text in passages(message.text):
            yield Passage(message.id, start, text, place=message.place)


def _is_of_workspace(group: Path, places: Places) -> bool:
    if group not in _folders:
        summaries = (summarize(Path(path)) for path, _ in files_in(group, ".jsonl"))
        if (summary := next(filter(None, summaries), None)) is None:
            return False
        _folders[group] = Path(summary.cwd)
    if not (cwd := _folders[group]).is_relative_to(places.root):
        return False
    return Places.find(Options(home=str(places.home)), cwd).root == places.root
