"""What joins a prompt from the past: messages that the user attached, and a few memories."""

import os
from typing import TYPE_CHECKING, NamedTuple

import anyio

from a3s_acp.codec import dumps
from agent_server.errors import Failure
from agent_server.facts.types import Part
from agent_server.knowledge.places import memory_items
from agent_server.session.events import Notice

if TYPE_CHECKING:
    from agent_server.knowledge.history import Match
    from agent_server.session.session import Session

_SECONDS = 2


class Attachment(NamedTuple):
    text: str
    untrusted: str | None


class Recall:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self.matches: list[Match] = []  # of the user's last search
        self.attached: dict[str, Attachment] = {}
        self._told: set[str] = set()
        self._told_under = 0  # which preamble; a fold or a rewind starts a new one

    async def notes_for(self, parts: list[Part]) -> list[str]:
        session, config = self._session, self._session.catalog.config
        notes = []
        if config.settings.memory.recall_items and _has_entries(memory_items(config)):
            prompt = " ".join(part["text"] for part in parts if part["type"] == "text")
            try:
                with anyio.fail_after(_SECONDS):
                    notes = await self._memories(prompt)
            except (Failure, OSError) as error:
                why = str(error) or "That took too long."
                session.emit(Notice("warning", f"No memories were recalled. {why}"))
        attached, self.attached = self.attached.values(), {}
        for each in attached:
            notes.append(each.text)
            if each.untrusted:
                session.mark_untrusted(each.untrusted)
        return notes

    async def _memories(self, prompt: str) -> list[str]:
        """Each is told once, for as long as the model still has it."""
        from agent_server.knowledge.memories import Memories
        from agent_server.knowledge.relevance import as_note, relevant, summary

        state, config = self._session.state, self._session.catalog.config
        if (preamble := state.preambles + (state.preamble is None)) != self._told_under:
            self._told, self._told_under = set(), preamble
        store = Memories(config)
        found = await relevant(store, prompt, config.settings.memory.recall_items)
        new, room = [], self._session.window // 2  # in bytes, so about an eighth of it
        for each in found:
            if (line := each.as_line()) not in self._told and (size := len(dumps(line))) <= room:
                new.append(each)
                room -= size
        if not new:
            return []
        await store.note_use(new)
        self._told.update(each.as_line() for each in new)
        self._session.emit(Notice("info", f"Recalled {summary(new)}"))
        return [as_note(new)]


def _has_entries(folder: os.PathLike[str]) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:
        return False
