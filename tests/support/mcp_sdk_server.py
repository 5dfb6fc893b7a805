"""MCP servers built on the official SDK. As a program: one on stdio, or with `http`, several.

With `http`, it prints their addresses as a line of JSON, and ends with its input.
"""

import asyncio
import json
import os
import secrets
import socket
import sys
import time
from typing import Annotated

import anyio
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.auth import OAuthToken
from pydantic import Field

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def build(**options):
    server = MCPServer("sdk", instructions="Adds numbers.", log_level="CRITICAL", **options)
    cancelled = anyio.Event()

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool()
    def greet(
        ctx: Context, who: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Who"})]
    ) -> str:
        return f"Hello {who}, in {ctx.protocol_version}."

    @server.tool()
    def picture() -> Image:
        return Image(data=PNG, format="png")

    @server.tool()
    def refuse() -> str:
        raise ToolError("Not today.")

    @server.tool()
    async def linger(ctx: Context) -> str:
        try:
            await ctx.report_progress(1, 2, "halfway")
            await anyio.sleep_forever()
        finally:
            cancelled.set()

    @server.tool()
    async def was_cancelled() -> str:
        await cancelled.wait()
        return "It was cancelled."

    @server.tool()
    async def grow(ctx: Context) -> str:
        server.add_tool(lambda: "Grown.", name="grown")
        if ctx.protocol_version >= "2026":
            await ctx.notify_tools_changed()
        else:
            await ctx.session.send_tool_list_changed()
        return "Growing."

    @server.resource("notes://today", description="Today's notes")
    def today() -> str:
        return "Buy milk."

    @server.resource("notes://day/{day}")
    def day(day: str) -> str:
        return f"Nothing on {day}."

    @server.prompt()
    def critique(file: str, focus: str = "style") -> str:
        """Criticise a file."""
        return f"Criticise {file} for {focus}."

    return server


class Authority:
    """Approves everyone. Each refresh token is good once; the SDK checks PKCE."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, fields = secrets.token_hex(16), params.model_dump(exclude={"state"})
        until = time.time() + 600
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=until, **fields
        )
        return f"{params.redirect_uri}?code={code}&state={params.state}"

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, grant, scopes=None):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        about = {"client_id": client.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, **about)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


def guarded(base):
    authority = Authority()
    settings = AuthSettings(
        issuer_url=base,
        resource_server_url=f"{base}/mcp",
        required_scopes=["notes"],
        validate_token_resource=True,
        client_registration_options=ClientRegistrationOptions(enabled=True),
    )
    server = build(auth_server_provider=authority, auth=settings)

    @server.tool()
    def revoke(refresh_too: bool = False) -> str:
        """Says the tokens that it has revoked."""
        tokens = " ".join(authority.access)
        for kind in (authority.access, authority.refresh)[: 1 + refresh_too]:
            kind.clear()
        return tokens

    return server.streamable_http_app()


def with_sessions(base):
    """As before the revision of July 2026. After `forget`, it knows no earlier session."""
    server, seen, forgotten = build(), set(), set()
    server.add_tool(lambda: forgotten.update(seen) or "Forgotten.", name="forget")
    app = server.streamable_http_app()

    async def older(scope, receive, send):
        headers = dict(scope.get("headers", []))
        session = headers.get(b"mcp-session-id")
        seen.update(filter(None, [session]))
        if b"mcp-method" not in headers and session not in forgotten:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 404 if session else 400})
        return await send({"type": "http.response.body"})

    return older


APPS = {
    "newest": ("/mcp", lambda base: build().streamable_http_app()),
    "json": ("/mcp/", lambda base: build().streamable_http_app(json_response=True)),  # redirects
    "sessions": ("/mcp", with_sessions),
    "sse": ("/sse", lambda base: build().sse_app()),
    "guarded": ("/mcp", guarded),
}


async def serve_all():
    import uvicorn

    addresses, tasks = {}, []
    for name, (path, make) in APPS.items():
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        base = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(make(base), log_level="critical", interface="asgi3", ws="none")
        tasks.append(asyncio.create_task(uvicorn.Server(config).serve([listener])))
        addresses[name] = base + path
    print(json.dumps(addresses), flush=True)
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(serve_all()) if sys.argv[1:] == ["http"] else build().run()
