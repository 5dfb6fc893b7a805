"""The five families of team assets, and the verbs that each has."""

from pathlib import Path
from typing import NamedTuple

from agent_server.config.merged import Config

AGENT_KINDS = ("agentic", "application", "tool")
_COMMON = "new pick local clone trust review files list activity publish deploy status"


class Family(NamedTuple):
    name: str  # as it is typed
    noun: str
    category: str  # its name on A3S OS, and in manifests
    entries: tuple[str, ...]  # files that mark a package, best first
    endings: tuple[str, ...]  # of a file that is a package all by itself
    verbs: str
    layout: str  # what the model is told

    @property
    def has_mode(self) -> bool:
        return "off" in self.verbs.split()

    def folder(self, config: Config) -> Path:
        """Where drafts and clones go."""
        if self.name == "okf":
            return config.places.root / ".a3s" / "okf"
        return config.folder(f"{self.name}_dir")


_ROWS = (
    Family(
        "agent",
        "agent",
        "agent",
        ("agent.md", "agent.yaml", "agent.yml"),
        (".md", ".yaml", ".yml"),
        f"{_COMMON} off run open logs",
        "agent.md has YAML front matter with name, description and optionally tools (a list) and "
        "max_steps. Its body is the agent's system prompt.",
    ),
    Family(
        "mcp",
        "MCP server",
        "mcp",
        (".a3s/mcp.server.json", "mcp.server.json", "mcp.json", "package.json", "pyproject.toml"),
        (),
        f"{_COMMON} off debug test open logs",
        'mcp.server.json has name, description, transport ("stdio"), entrypoint (a .py or .js '
        "file of the package) and tools (their names). The entrypoint serves MCP on stdio.",
    ),
    Family(
        "skill",
        "skill",
        "skill",
        ("SKILL.md", "skill.md"),
        (".md",),
        f"{_COMMON} off open",
        "SKILL.md has YAML front matter with name and description (when to use it). Its body is "
        "the method. examples/ and tests/ hold sample requests with the results to expect.",
    ),
    Family(
        "flow",
        "flow",
        "workflow",
        (".a3s/workflows/main.design.json", "flow.json"),
        (".json",),
        f"{_COMMON} show run open logs",
        'flow.json is {"version": "a3s.workflow.design.v1", name, description, "triggerEvents": '
        '[], "variables": [], "outputs": [], "nodes": [{id, kind, name, data, x, y}], "edges": '
        "[{id, sourceNodeID, targetNodeID}]}. It has one start node and one end node; the other "
        "kinds are llm, http, code, condition, loop, template, answer, knowledge-retrieval, "
        "question-classifier, parameter-extractor and aggregator.",
    ),
    Family(
        "okf",
        "knowledge package",
        "knowledge",
        ("package.okf.json",),
        (),
        f"{_COMMON} off",
        "package.okf.json has name and description. Beside it are README.md, sources/, eval/ "
        "(questions with answers), wiki/index.md, and wiki/concepts/*.md, each of which has YAML "
        "front matter with type, title and description.",
    ),
)
FAMILIES = {family.name: family for family in _ROWS}
