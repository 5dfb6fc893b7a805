"""Hosts that come up only while a call runs: a redirect's, or the address behind a name."""

from agent_server.errors import ToolError
from agent_server.session.tool import ToolContext
from agent_server.session.tool_path import Invocation, call_of


async def admit(ctx: ToolContext, host: str, why: str) -> None:
    """As a call of `connect`, so that rules, hooks and the journal all see it."""
    session = ctx.session
    if host in ctx.hosts:
        return
    watched = session.hooks.due("PreToolUse", "connect")
    if watched or session.gate.judge_host(host).action != "allow":
        asking = Invocation(session, call_of("connect", {"host": host}))
        asking.call = asking.call._replace(title=f"{asking.call.title} ({why})")
        if (result := await asking.run()).status != "ok":
            raise ToolError(f"Did not connect to {host} ({why}). {result.output}")
    ctx.hosts = [*ctx.hosts, host]
