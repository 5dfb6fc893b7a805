"""Search what was said before, and what the user has filed."""

from typing import Annotated, Literal

from a3s_acp.codec import Json
from agent_server.errors import ToolError
from agent_server.knowledge import history as sessions
from agent_server.knowledge.quoting import quoted
from agent_server.knowledge.search import Hit, search
from agent_server.knowledge.vault import PASSAGES_PER_FILE, Vault
from agent_server.session.tool import Result, ToolContext, harmless, tool

_MATCHES, _PASSAGES = 10, 5


def _title(arguments: Json) -> str:
    return f"Reopen {arguments['ref']}" if arguments["ref"] else f"History: {arguments['query']}"


@tool("search", _title, harmless)
async def history(
    ctx: ToolContext,
    query: Annotated[str, "Plain words to search for"] = "",
    scope: Literal["session", "workspace"] = "session",
    ref: Annotated[str, "From a result: reopens that message"] = "",
    window: Annotated[int, "With ref: messages on each side"] = 1,
) -> Result:
    """Search this session, with what was folded away, or all of the workspace's sessions. Or
    reopen a message or tool result in full."""
    session = ctx.session
    own, every = (
        sessions.of_session(session.log.path),
        sessions.of_workspace(session.catalog.config),
    )
    if ref:
        stretch = await sessions.reopen([own, every], ref, window)
        ctx.sources += filter(None, [stretch.untrusted])
        text = quoted("history", stretch.as_text(min(16_000, session.window // 4)))
        return Result(text, images=stretch.centre.images if stretch.session == session.id else ())
    if not query:
        raise ToolError("Give a query to search for, or a ref to reopen.")
    matches, caveat = await sessions.find(own if scope == "session" else every, query, _MATCHES)
    ctx.sources += dict.fromkeys(match.untrusted for match in matches if match.untrusted)
    lines = [
        f"[{each.ref}] {each.message.who}, {each.message.when}"
        + f', in "{each.title}"' * (each.session != session.id)
        + f": {each.snippet}"
        for each in matches
    ]
    ending = "Pass a [ref] to read one in full." if lines else f"Nothing in this {scope} matches."
    return Result(quoted("history", "\n".join([*lines, ending, caveat]).strip()))


@tool("search", "Knowledge base: {query}", harmless)
async def kb_search(ctx: ToolContext, query: Annotated[str, "Plain words"]) -> Result:
    """Find the best passages of the user's notes and imported documents. read opens the rest."""
    gate, vault = ctx.session.gate, Vault(ctx.session.root.places)
    withheld = set()

    def readable(hit: Hit) -> bool:
        if gate.judge_path("kb_search", "read", str(hit.path)).action != "allow":
            withheld.add(hit.path)
        return hit.path not in withheld

    found = await search(vault.shelf, query, _PASSAGES, readable, PASSAGES_PER_FILE)
    parts = [f"{hit.path}:{hit.passage.start}\n{hit.passage.text.strip()}" for hit in found.hits]
    notes = [f"{len(withheld)} matching file(s) may not be read." * bool(withheld), found.caveat]
    text = "\n\n".join([*(parts or ["No passage to show."]), *filter(None, notes)])
    return Result(quoted("the knowledge base", text))
