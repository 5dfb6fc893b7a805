"""Whether a config file is well formed."""

import re
from pathlib import Path

from agent_server.code import documents
from agent_server.code.credentials import redact
from agent_server.code.documents import Malformed
from agent_server.code.manifests.report import MAX_BYTES, reader_of
from agent_server.config.layer import Layer
from agent_server.errors import BadConfig, ToolError
from agent_server.policy.rules import parse_rule

_WITH_COMMENTS = re.compile(
    r"(?:\.jsonc|/\.?(?:[tj]sconfig[^/]*|devcontainer|eslintrc|deno|\.vscode/[^/]+)\.json)$"
)
_MOST_PROBLEMS = 30


def problems_in(path: Path) -> list[str]:
    repeated, problems = list[str](), list[str]()
    try:
        text = documents.read_text(path, MAX_BYTES)
        match path.suffix.lower():
            case ".acl":
                problems = _in_our_config(path, text)
            case ".json" | ".jsonc":
                documents.parse_json(text, bool(_WITH_COMMENTS.search(str(path))), repeated)
            case ".toml":
                documents.parse_toml(text)
            case ".yaml" | ".yml":
                documents.check_yaml(text, repeated)
            case ".xml" | ".csproj":
                documents.walk_xml(text, lambda *_: None)
            case _:
                raise ToolError(f"{path.name} is not covered. ACL, JSON, TOML, YAML and XML are.")
        if reader := reader_of(str(path)):
            reader(text, path)
    except (Malformed, BadConfig) as error:
        problems.append(str(error))
    problems += (f"The key {key} stands twice, so one value is lost." for key in repeated)
    return [redact(problem, 400) for problem in problems[:_MOST_PROBLEMS]]


def _in_our_config(path: Path, text: str) -> list[str]:
    layer = Layer(Path(path.name), draft=text)
    for rules in layer.values.get("permissions", {}).values():
        for rule in rules if isinstance(rules, list) else ():
            parse_rule(rule)
    return layer.warnings
