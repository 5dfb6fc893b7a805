"""What is derived from memories and never stored: tiers, entities, conflicts, what to forget."""

import math
import re
from collections import defaultdict
from typing import Literal, NamedTuple

from agent_server.knowledge.memories import Memory

Tier = Literal["short", "mid", "long"]

_PROTECTING_TAGS = {"keep", "pinned", "protected", "consolidated", "conflict"}
_LASTING = ("semantic", "procedural")
# An entity's kind: how a memory relates to it.
RELATIONS = {
    "tag": "tagged",
    "file": "touches",
    "command": "mentions",
    "url": "references",
    "tool": "used",
    "provider": "via",
    "session": "in-session",
    "source": "from",
}
_IN_TEXT = {
    "url": re.compile(r"https?://[^\s<>\"'`)]*[\w/]"),
    "file": re.compile(
        r"(?<![\w/:.-])/?(?:(?:[\w.-]+/)+[\w-]+\.[a-z]\w{0,5}"
        r"|[\w-]+\.(?:py|rs|go|[jt]sx?|java|cp*|h|rb|sh|sql|md|json|toml|ya?ml|acl))\b",
        re.ASCII,
    ),
    "command": re.compile(r"(?<=`)[a-z][\w-]* [^`\n]{1,60}(?=`)|(?<!\S)/[a-z-]{2,}(?![\w/]|\.\w)"),
}


class Entity(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def is_protected(memory: Memory) -> bool:
    linked = memory.listed("supersedes") or memory.listed("conflicts_with")
    valued = memory.importance >= 0.8 or memory.access_count >= 3
    return bool(valued or linked or _PROTECTING_TAGS.intersection(memory.tags))


def tier(memory: Memory) -> Tier:
    if memory.memory_type == "working" or memory.age_in_days <= 7:
        return "short"
    lasting = memory.memory_type in _LASTING and memory.importance >= 0.65
    return "long" if lasting or is_protected(memory) or memory.age_in_days > 45 else "mid"


def retention(memory: Memory) -> float:
    bonus = 0.08 * (memory.memory_type in _LASTING) + 0.1 * (memory.memory_type == "working")
    use = min(1, math.log(1 + max(0, memory.access_count), 3))
    return 0.55 * memory.importance + 0.3 * math.exp(-memory.age_in_days / 30) + 0.15 * use + bonus


def is_forgettable(memory: Memory) -> bool:
    unused = not memory.access_count and memory.age_in_days > 90 and not is_protected(memory)
    return unused and memory.importance < 0.45 and retention(memory) < 0.35


def entities_of(memory: Memory) -> list[Entity]:
    found = [Entity("tag", tag) for tag in memory.tags]
    for kind in RELATIONS:
        keys = (kind, f"{kind}s", f"{kind}_id")
        found += (Entity(kind, name) for key in keys for name in memory.listed(key))
    for kind, pattern in _IN_TEXT.items():
        found += (Entity(kind, name) for name in pattern.findall(memory.content[:4000]))
    return list(dict.fromkeys(found))


def entities(memories: list[Memory]) -> dict[Entity, list[Memory]]:
    """Those with the most memories first."""
    found: dict[Entity, list[Memory]] = defaultdict(list)
    for memory in memories:
        for entity in entities_of(memory):
            found[entity].append(memory)
    return dict(sorted(found.items(), key=lambda item: -len(item[1])))


def pairs(memories: list[Memory], link: str) -> list[tuple[Memory, Memory]]:
    """Each memory with those that its metadata names under `link`, if they are still there."""
    by_id = {memory.id: memory for memory in memories}
    return [(each, by_id[n]) for each in memories for n in each.listed(link) if n in by_id]
