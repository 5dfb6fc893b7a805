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
    mode = None
    for at, fact in facts:
        match fact:
            case CallOpened():
                entries[fact.id] = Entry(at, fact.title, "waiting", "")
            case CallAllowed() if fact.id in entries:
                allowed = f"allowed: {fact.by}"
                entries[fact.id] = entries[fact.id]._replace(outcome="running", why=allowed)
            case CallResult() if fact.id in entries:
                why = entries[fact.id].why or fact.output.partition("\n")[0][:300]
                entries[fact.id] = entries[fact.id]._replace(outcome=fact.status, why=why)
            case Choices() if is_root and fact.mode != mode:
                mode = fact.mode
                entries[len(entries)] = Entry(at, f"Mode: {mode}", "ok", "chosen by the user")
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
            action = f"{type(fact).__name__}: {len(fact.deltas)} path(s)"
            yield Entry(at, action, "ok", "asked for by the user")
