"""Each command that is one request: what it sends, and how the answer is drawn."""

import re
import shlex
import uuid
from typing import NamedTuple

import anyio.to_thread

from a3s_acp import views
from a3s_acp.codec import Json
from agent_server.config.schema import GatewayConfig
from agent_server.errors import BadInput
from agent_server.remote.gateway import drawing
from agent_server.remote.gateway.drawing import Draw, facts, table


class Route(NamedTuple):
    """An argument fills `{name}` in the request or in a value. Any other is sent under its name.

    The last argument is all the remaining text. `{new_id}` is a fresh id.
    """

    arguments: str
    about: str
    request: str
    values: Json = {}
    draw: Draw = facts


_E, _G = "/api/enhanced", "/api/graph"
_NODES = "id type name content labels"
_HITS = table("results", "id type name score preview")
_ARTICLES = table("results", "id title kb_id score", "graph kb article")
_NL = {"dialect": "auto", "limit": 50}

ROUTES = {
    "graph": Route("", "Show the gateway's knowledge graph in figures.", f"GET {_E}/graph/stats"),
    "graph nodes": Route(
        "[node_type]", "List its nodes.", f"GET {_E}/graph/nodes", {}, table("nodes", _NODES)
    ),
    "graph search": Route("<query>", "Search it.", f"GET {_E}/graph/search", {"top_k": 10}, _HITS),
    "graph ask": Route(
        "<question>",
        "Have the gateway's model answer from the graph's data.",
        f"POST {_G}/ask-data",
        {**_NL, "max_corrections": 2},
        drawing.query,
    ),
    "graph impact": Route(
        "<symbol>",
        "List what a change to a symbol reaches.",
        f"GET {_E}/graph/impact/{{symbol}}",
        draw=table("impact", "name type file depth relationship"),
    ),
    "graph codemap": Route(
        "<prompt>", "Map the code that a task concerns.", "POST /api/codemap", {}, drawing.codemap
    ),
    "graph kb": Route(
        "",
        "List the gateway's knowledge bases.",
        f"GET {_E}/kb/list",
        draw=table("knowledge_bases", "id name article_count health_status status"),
    ),
    "graph kb search": Route(
        "<query>",
        "Search their articles.",
        f"GET {_E}/kb/search",
        draw=_ARTICLES,
    ),
    "graph kb in": Route("<kb_id> <query>", "Search one.", f"GET {_E}/kb/search", {}, _ARTICLES),
    "graph kb article": Route(
        "<id>", "Show an article.", f"GET {_E}/kb/article/{{id}}", {}, drawing.article
    ),
    "graph kb ingest": Route(
        "<name> <source>",
        "Add a URL, or a path on the gateway's machine.",
        f"POST {_E}/kb/ingest",
        {"kb_id": "{name}", "kb_name": "{name}"},  # servers differ in which they read
    ),
    "graph memory": Route(
        "",
        "List the gateway's memories.",
        f"GET {_E}/graph/nodes",
        {"node_type": "Memory"},
        table("nodes", _NODES, "graph memory get"),
    ),
    "graph memory search": Route(
        "<query>", "Search the graph for one.", f"GET {_E}/graph/search", {"top_k": 10}, _HITS
    ),
    "graph memory get": Route(
        "<id>", "Show one.", f"GET {_E}/graph/memory/{{id}}", {}, drawing.article
    ),
    "graph memory add": Route(
        "<content>", "Add one.", f"POST {_E}/graph/memory", {"id": "{new_id}"}
    ),
    "graph memory delete": Route("<id>", "Delete one.", f"DELETE {_E}/graph/memory/{{id}}"),
    "graph config": Route("", "Show the gateway's own settings.", f"GET {_E}/config/backend"),
    "graph mcp": Route("", "List its MCP servers.", "GET /api/registry/servers"),
    "graph resources": Route(
        "",
        "List what it can call.",
        f"GET {_E}/resources",
        {},
        table("resources", "type name description"),
    ),
    "graph prompts": Route(
        "", "List its prompts.", f"GET {_E}/prompts", {}, table("prompts", "id name description")
    ),
    "graph cron": Route(
        "",
        "List its scheduled tasks.",
        f"GET {_E}/cron/calendar",
        {},
        table("tasks", "name schedule next_run last_run status"),
    ),
    "nl": Route(
        "<text>",
        "Have the gateway turn words into a query, and run it.",
        f"POST {_G}/nl-query",
        {**_NL, "execute": True},
        drawing.query,
    ),
    "nl preview": Route(
        "<text>",
        "Show that query without running it.",
        f"POST {_G}/nl-query",
        {**_NL, "execute": False},
        drawing.query,
    ),
    "obs": Route(
        "<query>",
        "Ask the gateway for metrics, in PromQL.",
        f"POST {_G}/promql",
        {"action": "instant"},
        drawing.series,
    ),
    "obs range": Route(
        "<query>",
        "The last 15 minutes, as sparklines.",
        f"POST {_G}/promql",
        {"action": "range", "start": "-15m", "end": "now", "step": "30s"},
        drawing.series,
    ),
    "obs traces": Route(
        "[service]",
        "List traces.",
        f"POST {_G}/traces",
        {"action": "search", "limit": 20},
        table("traces", "trace_id service operation duration_ms"),
    ),
    "broker": Route(
        "", "Show the gateway's message broker.", f"POST {_G}/broker", {"action": "stats"}
    ),
    **{
        f"broker {kind}": Route(
            "",
            f"List its {kind}.",
            f"POST {_G}/broker",
            {"action": f"list_{kind}"},
            table(kind, ""),
        )
        for kind in ("queues", "exchanges")
    },
    "kvcache": Route("", "Show the gateway's KV cache.", f"POST {_G}/kvcache", {"action": "stats"}),
    "pipeline": Route(
        "",
        "Show the gateway's ingestion pipeline.",
        f"GET {_E}/pipeline/status",
        draw=table("phases", "name state last_run progress"),
    ),
    "pipeline run": Route("[phase]", "Start it.", f"POST {_E}/pipeline/trigger"),
    "maintenance": Route(
        "",
        "Show the gateway's maintenance.",
        f"GET {_E}/maintenance/status",
        draw=table("operations", "name last_run items_pruned items_updated"),
    ),
    "maintenance run": Route("[operation]", "Start it.", f"POST {_E}/maintenance/trigger"),
}
_SAME_AS_BARE = {"stats", "status", "list"}


async def follow(gateway: GatewayConfig, word: str, words: list[str]) -> views.View:
    """Run the route that `/word` names. One word is a line as typed; several a shell has split."""
    from agent_server.remote.gateway.client import ask, segment

    name = word
    while (head := _first(words)) and (longer := f"{name} {head[0].lower()}") in ROUTES:
        name, words = longer, head[1:]
    route = ROUTES[name]
    given = _arguments(name, words)
    method, path = route.request.split()
    values = {key: value for key, value in given.items() if f"{{{key}}}" not in path}
    path = re.sub(r"\{(\w+)\}", lambda found: segment(given[found[1]]), path)
    for key, value in route.values.items():
        values[key] = (
            value.format(**given, new_id=uuid.uuid4()) if isinstance(value, str) else value
        )
    return await anyio.to_thread.run_sync(route.draw, await ask(gateway, method, path, values))


def _first(words: list[str]) -> list[str]:
    """With the first word apart from the rest, if it is not already."""
    found = len(words) == 1 and re.match(r"""\s*('[^']*'|"[^"]*"|\S+)\s+(\S.*)""", words[0], re.S)
    return [found[1], found[2]] if found else [each.strip() for each in words]


def _arguments(name: str, words: list[str]) -> dict[str, str]:
    wanted = ROUTES[name].arguments.split()
    leading, rest = (_first(words)[:1], _first(words)[1:]) if len(wanted) > 1 else ([], words)
    text = " ".join(rest).strip()
    if not wanted and text in _SAME_AS_BARE:
        return {}
    given = [*map(_unquoted, [*leading, *filter(None, [text])])]
    if not sum(each[0] == "<" for each in wanted) <= len(given) <= len(wanted) or "" in given:
        near = (n for n in ROUTES if n == name or n.rpartition(" ")[0] == name)
        usage = " | ".join(f"{each} {ROUTES[each].arguments}".strip() for each in near)
        raise BadInput(f"Usage: {usage}")
    return {each[1:-1]: value for each, value in zip(wanted, given, strict=False)}


def _unquoted(text: str) -> str:
    """Quotes around all of it are dropped. Those inside, as in PromQL, are part of it."""
    if re.fullmatch(r"""('[^']*'|"[^"\\]*")+""", text):
        return shlex.split(text)[0]
    return text
