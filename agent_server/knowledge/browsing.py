"""The memory graph as trees, whose nodes lead to one another."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable

from a3s_acp.views import Tree, TreeNode
from agent_server.knowledge import graph
from agent_server.knowledge.graph import RELATIONS, Entity
from agent_server.knowledge.memories import Memories, Memory
from agent_server.knowledge.words import clipped

TIERS: dict[graph.Tier, str] = {"short": "Short-term", "mid": "Mid-term", "long": "Long-term"}
_MOST = 100  # under one heading
_LINKS = {"supersedes": "Supersedes", "conflicts_with": "Conflicts with"}


def overview(store: Memories, memories: list[Memory]) -> Tree:
    current = [*filter(store.is_recallable, memories)]
    unassigned = [each for each in memories if store.reach(each) == "unassigned"]
    superseded = [each for each in memories if "superseded_by" in each.metadata]
    conflicts = [
        _event(one, f"{gist(one, 40)} ⟷ {gist(other, 40)}")
        for one, other in graph.pairs(memories, "conflicts_with")
    ]
    entities = graph.entities(memories)
    sections = {
        **{
            name: [_event(each) for each in current if graph.tier(each) == tier]
            for tier, name in TIERS.items()
        },
        "Conflicts": conflicts,
        "Forget candidates": [*map(_event, filter(graph.is_forgettable, memories))],
        "Superseded": [*map(_event, superseded)],
        "Of no project, so not recalled until you move them": [*map(_event, unassigned)],
        "Entities": [_entity(each, f"{each} ({len(found)})") for each, found in entities.items()],
        "Files that cannot be read": [_leaf(problem) for problem in store.unreadable],
    }
    return _tree([], sections)


def about_memory(store: Memories, memory: Memory, memories: list[Memory]) -> Tree:
    standing = [
        TIERS[graph.tier(memory)].lower(),
        memory.memory_type,
        f"importance {memory.importance:.2g}",
        f"recalled {memory.access_count} time(s)",
        *["protected"] * graph.is_protected(memory),
        *["a forget candidate"] * graph.is_forgettable(memory),
    ]
    name, reach = shlex.quote(memory.id), store.reach(memory)
    actions = {
        "Edit": f"memory edit {name}",
        "Unpin" if "pinned" in memory.tags else "Pin": f"memory pin {name}",
        **{
            f"Recall it {words}": f"memory move {name} {where}"
            for where, words in (("here", "in this project"), ("everywhere", "in every project"))
            if where != reach
        },
        "Forget": f"memory forget {name}",
    }
    sections = {
        "Actions": [_leaf(label, line) for label, line in actions.items()],
        "Aliases": [*map(_leaf, memory.listed("aliases"))],
        "Relations": [_entity(e, f"{RELATIONS[e.kind]} → {e}") for e in graph.entities_of(memory)],
    }
    for link, heading in _LINKS.items():
        linked = graph.pairs(memories, link)
        sections[heading] = [_event(other) for one, other in linked if one == memory]
        reverse = "Superseded by" if link == "supersedes" else heading
        sections.setdefault(reverse, []).extend(_event(a) for a, b in linked if b == memory)
    facts = f"{memory.short_id}, {memory.timestamp[:10]}: {', '.join(standing)}"
    return _tree([*textwrap.wrap(memory.content, 72), facts], sections)


def about_entity(entity: Entity, memories: list[Memory]) -> Tree:
    aliases = dict.fromkeys(name for each in memories for name in each.listed("aliases"))
    near = Counter(e for each in memories for e in graph.entities_of(each) if e != entity)
    sections = {
        f"Memories: {RELATIONS[entity.kind]}": [*map(_event, memories)],
        "Aliases": [*map(_leaf, aliases)],
        "Co-occurs with": [_entity(e, f"{e} ({count})") for e, count in near.most_common()],
    }
    return _tree([str(entity)], sections)


def counted(store: Memories, memories: list[Memory]) -> dict[str, int]:
    tiers = Counter(map(graph.tier, memories))
    return {
        "memories": len(memories),
        **{name.lower(): tiers[tier] for tier, name in TIERS.items()},
        **Counter(str(each.memory_type) for each in memories),
        "entities": len(graph.entities(memories)),
        "conflicts": len(graph.pairs(memories, "conflicts_with")),
        "forget candidates": sum(map(graph.is_forgettable, memories)),
        "of no project": sum(store.reach(each) == "unassigned" for each in memories),
        "unreadable files": len(store.unreadable),
    }


def gist(memory: Memory, most: int = 200) -> str:
    return clipped(" ".join(memory.content.split()), most)


def _tree(head: Iterable[str], sections: dict[str, list[TreeNode]]) -> Tree:
    nodes: list[TreeNode] = [{"label": line, "depth": 0} for line in head]
    for heading, children in sections.items():
        if children:
            shown = f", the first {_MOST} shown" * (len(children) > _MOST)
            nodes += [{"label": f"{heading} ({len(children)}{shown})", "depth": 0}]
            nodes += children[:_MOST]
    return {"type": "tree", "nodes": nodes}


def _leaf(label: str, command: str = "") -> TreeNode:
    node: TreeNode = {"label": label, "depth": 1}
    return {**node, "command": command} if command else node


def _event(memory: Memory, label: str = "") -> TreeNode:
    line = shlex.join(["memory", "show", memory.id])
    return _leaf(f"{memory.short_id}  {label or gist(memory)}", line)


def _entity(entity: Entity, label: str) -> TreeNode:
    return _leaf(label, shlex.join(["memory", "entity", *entity]))
