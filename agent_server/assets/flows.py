"""A flow's design as a graph: what is wrong with it, and a drawing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from a3s_acp.shapes import ShapeError, parse
from agent_server.assets.packages import Package
from agent_server.errors import BadConfig

VERSION = "a3s.workflow.design.v1"
_KINDS = (
    *("start", "end", "llm", "http", "code", "condition", "loop", "template", "answer"),
    *("knowledge-retrieval", "question-classifier", "parameter-extractor", "aggregator"),
)
_MOST_INDENT = 120


class Node(NamedTuple):
    id: str
    kind: str
    name: str = ""

    def __str__(self) -> str:
        return " ".join(f"{(self.name or self.id)[:80]} ({self.kind[:40]})".split())


class Edge(NamedTuple):
    id: str
    sourceNodeID: str
    targetNodeID: str


class Design(NamedTuple):
    version: str
    nodes: list[Node]
    edges: list[Edge]

    def ids_of(self, kind: str) -> list[str]:
        return [node.id for node in self.nodes if node.kind == kind]

    def links(self, backwards: bool = False) -> dict[str, list[str]]:
        """Without the edges that name no node."""
        known, links = {node.id for node in self.nodes}, defaultdict[str, list[str]](list)
        for _, source, target in self.edges:
            if source in known and target in known:
                links[target if backwards else source].append(source if backwards else target)
        return links


def design_of(package: Package) -> Design:
    try:
        return parse(Design, package.settings())
    except ShapeError as error:
        raise BadConfig(f"{package.entry} is no flow design: {error}") from None


def faults(design: Design) -> Iterator[str]:
    if design.version != VERSION:
        yield f"Its version should be {VERSION}, not {design.version[:60]}."
    known = Counter(node.id for node in design.nodes)
    for what, ids in (("nodes", known), ("edges", Counter(edge.id for edge in design.edges))):
        yield from (f"{n} {what} have the id {name}." for name, n in ids.items() if n > 1)
    for node in design.nodes:
        if node.kind not in _KINDS:
            yield f"The node {node.id} has the unknown kind {node.kind}."
    for edge in design.edges:
        missing = (end for end in edge[1:] if end not in known)
        yield from (f"The edge {edge.id} names {end}, which is no node." for end in missing)
    for kind, backwards, lost, stray in (
        ("start", False, "cannot be reached from the start", "leads into"),
        ("end", True, "never leads to the end", "leaves"),
    ):
        if len(ends := design.ids_of(kind)) != 1:
            yield f"It needs one {kind} node, and has {len(ends)}."
            continue
        if design.links(not backwards)[ends[0]]:
            yield f"An edge {stray} the {kind} node."
        reached = _reached(ends, design.links(backwards))
        yield from (f"The node {name} {lost}." for name in known if name not in reached)
    loops = {*design.ids_of("loop")}
    try:
        TopologicalSorter({k: v for k, v in design.links(True).items() if k not in loops}).prepare()
    except CycleError as error:
        yield f"A cycle has no loop node: {' -> '.join(error.args[1][:20])}."


def _reached(origins: Iterable[str], links: dict[str, list[str]]) -> set[str]:
    seen = {*(waiting := [*origins])}
    for name in waiting:
        waiting += (new := {*links[name]} - seen)
        seen |= new
    return seen


def drawing(design: Design) -> str:
    """Each node once; a later edge to it ends in its name. Only a branch indents."""
    nodes, links = {node.id: node for node in design.nodes}, design.links()
    lines, drawn = list[str](), set[str]()
    for origin in [*design.ids_of("start"), *nodes]:
        waiting = [] if origin in drawn else [(origin, "", "")]
        while waiting:
            name, lead, indent = waiting.pop()
            lines.append(f"{lead}{nodes[name]}{', as above' * (name in drawn)}")
            following = [] if name in drawn else links[name]
            drawn.add(name)
            if len(following) == 1:
                waiting.append((following[0], f"{indent}↓ ", indent))
                continue
            for number, each in enumerate(reversed(following)):
                branch, below = ("├→ ", "│  ") if number else ("└→ ", "   ")
                waiting.append((each, indent + branch, (indent + below)[:_MOST_INDENT]))
    return "\n".join(lines)
