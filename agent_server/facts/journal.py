"""Every action of a session and its children, with who allowed it and why."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agent_server.facts.log import FactLog, read_facts
from agent_server.facts.types import (
    CallAllowed,
    CallOpened,
    CallResult,
    Choices,
    Fact,
    Redo,
    Roots,
    Undo,
    Untrusted,
)


class Entry(NamedTuple):
    at: int  # milliseconds since the epoch
    action: str
    outcome: str
    why: str


def journal(log: FactLog) -> list[Entry]:
    """Oldest first."""
    entries = _entries(read_facts(log.path), is_root=True)
    for path in (log.folder / "jobs").glob("*.jsonl"):
        entries += _entries(read_facts(path), is_root=False)
    return sorted(entries, key=lambda entry: entry.at)


def _entries(facts: Iterable[tuple[int, Fact | None]], is_root: bool) -> list[Entry]:
    entries: dict[object, Entry] = {}
    mode = last_call = None
    for at, fact in facts:
        match fact:
            case CallOpened():
                last_call = fact.id
                entries[fact.id] = Entry(at, " ".join(fact.title.split()), "waiting", "")
            case CallAllowed() if fact.id in entries:
                allowed = f"allowed: {fact.by}"
                entries[fact.id] = entries[fact.id]._replace(outcome="running", why=allowed)
            case CallResult() if fact.id in entries:
                allowed = "" if fact.status == "denied" else entries[fact.id].why
                why = allowed or fact.output.partition("\n")[0][:300]
                entries[fact.id] = entries[fact.id]._replace(outcome=fact.status, why=why)
            case Choices() if is_root and fact.mode != mode:
                mode = fact.mode
                # Of several modes with no call between them, the last takes the others' place.
                why = "set by the user or the user's settings"
                entries["mode", last_call] = Entry(at, f"Mode: {mode}", "ok", why)
            case _ if is_root:
                entries.update((len(entries), entry) for entry in list(_by_others(at, fact)))
    return list(entries.values())


def _by_others(at: int, fact: Fact | None) -> Iterator[Entry]:
    match fact:
        case Untrusted(source):
            yield Entry(at, "Marked as untrusted", "ok", f"it read content from {source}")
        case Roots(paths):
            yield Entry(at, f"Further folders: {', '.join(paths)}", "ok", "chosen by the user")
        case Undo() | Redo():
            verb = "Rewind" if isinstance(fact, Undo) and fact.rewind_to else type(fact).__name__
            yield Entry(at, f"{verb}: {len(fact.deltas)} path(s)", "ok", "asked for by the user")
