"""The prompts of MCP servers, as commands."""

from agent_server.errors import BadInput, Failure
from agent_server.facts.types import Part
from agent_server.session.session import Session
from agent_server.tools.registry import mcp_in_use, mcp_of

PREFIX = "/mcp__"
_MAX_CHARACTERS = 200_000


def prompt_commands(session: Session) -> list[tuple[str, str, str]]:
    """Name, description and argument hint of each of the servers' prompts."""
    prompts = mcp_of(session).prompts if mcp_in_use(session) else {}
    return [(name, p.description[:200] or p.name, p.hint) for name, (_, p) in prompts.items()]


async def prompt_parts(session: Session, typed: str) -> list[Part]:
    """What `/mcp__server__prompt ARGUMENTS` stands for. The last argument takes the rest."""
    from agent_server.remote.mcp.content import content_of
    from agent_server.tools.mcp import source_name

    name, *rest = typed[1:].split(maxsplit=1)
    source = mcp_of(session)
    if server := source.server_of(name):
        await server.connected()
    if name not in source.prompts:
        raise BadInput(f"There is no prompt {name[:100]}. /mcp server NAME lists a server's.")
    server, prompt = source.prompts[name]
    arguments = prompt.filled("".join(rest))
    if any(each.required and each.name not in arguments for each in prompt.arguments):
        raise BadInput(f"Usage: /{name} {prompt.hint}")
    answer = await server.request("prompts/get", {"name": prompt.name, "arguments": arguments})
    text, images = content_of(answer, session.log.blobs, server.scrub)
    if not (text.strip() or images) or len(text) > _MAX_CHARACTERS:
        raise Failure(f"The prompt {name} is empty, or over {_MAX_CHARACTERS:,} characters.")
    session.mark_untrusted(source_name(server))
    return [{"type": "text", "text": text or typed}, *images]
