"""/mcp login and /mcp logout"""

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from a3s_acp import views
from agent_server.commands.mcp import servers_for
from agent_server.commands.registry import CommandContext, command
from agent_server.errors import BadInput, Failure
from agent_server.session.background import Work
from agent_server.session.events import Notice
from agent_server.tools.registry import mcp_of

if TYPE_CHECKING:
    from agent_server.remote.mcp.credentials import Credentials
    from agent_server.remote.mcp.server import Server
    from agent_server.remote.mcp.sign_in import SignIn


@command("mcp login")
async def log_in(ctx: CommandContext, name: str, address: str | None = None) -> views.View:
    """Sign in to an MCP server. From another machine, add the address that the browser ends at."""
    from agent_server.remote.mcp.sign_in import SignIn, finish

    async with servers_for(ctx, name) as (server,):
        credentials = await _credentials(server)
    signed_in = f"Signed in to the MCP server {server.name}."
    with _signing_in(server):
        if address:
            await finish(credentials, address)
            server.wake()
            return views.text(signed_in)
        url = await (sign_in := SignIn(credentials)).begin()
    pasting = f"mcp login {server.name} 'ADDRESS' with the address that it ends at"
    if (session := ctx.open_session) is None:
        import webbrowser

        elsewhere = f"If the browser is on another machine, then run a3s code {pasting}."
        print(f"Open this to sign in:\n{url}\n{elsewhere}", file=sys.stderr, flush=True)
        async with anyio.create_task_group() as opening:
            run = anyio.to_thread.run_sync
            opening.start_soon(lambda: run(webbrowser.open, url, abandon_on_cancel=True))
            outcome = await _outcome(server, sign_in)
            opening.cancel_scope.cancel()
        if outcome:
            raise outcome
        return views.text(signed_in)

    async def wait(work: Work) -> None:
        session.background.announce(work, f"Sign in to the MCP server {server.name}")
        failure = await _outcome(server, sign_in)
        server.wake()
        session.emit(Notice("warning", str(failure)) if failure else Notice("info", signed_in))

    session.background.start(wait)
    session.emit(Notice("info", f"If your browser is on another machine, then type /{pasting}."))
    return {"type": "link", "target": url, "edit": False}


@command("mcp logout")
async def log_out(ctx: CommandContext, name: str) -> views.Document:
    """Forget your tokens for an MCP server."""
    async with servers_for(ctx, name) as (server,):
        file = (await _credentials(server)).file
    if not file.exists():
        raise BadInput(f"You are not signed in to the MCP server {server.name}.")
    file.unlink()
    if ctx.open_session:
        mcp_of(ctx.open_session).configure(restart=[server.name])
    return views.text(f"Signed out of the MCP server {server.name}.")


async def _credentials(server: "Server") -> "Credentials":
    await server.settled()  # its refusal says where to sign in
    if server.credentials is None:
        raise BadInput(f"The MCP server {server.name} is not an enabled server with a url.")
    return server.credentials


@contextlib.contextmanager
def _signing_in(server: "Server") -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise Failure(f"Cannot sign in to the MCP server {server.name}: {failure}.") from None


async def _outcome(server: "Server", sign_in: "SignIn") -> Failure | None:
    try:
        with _signing_in(server):
            await sign_in.wait()
    except Failure as failure:
        return failure
    return None
