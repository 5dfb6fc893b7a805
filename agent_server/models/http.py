"""Connections to providers: pooled by origin, through the user's proxy and CAs."""

import os
import ssl
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, cast
from urllib.request import getproxies, proxy_bypass

import anyio

from a3s_acp import __version__
from a3s_acp.codec import loads
from agent_server.models.failures import ProviderError

# httpx would otherwise load its command line, with click and rich: 50 ms and 5 MiB.
sys.modules.setdefault("httpx._main", cast(Any, None))
import httpx  # noqa: E402

_CONNECT_SECONDS = 15
_LOOKUP_SECONDS = 3
_MAX_BODY = 8 << 20
_HEADERS = {"user-agent": f"a3s/{__version__}", "accept-encoding": "identity"}


@cache
def _route(address: str, ca_file: str | None) -> tuple[httpx.URL, httpx.AsyncHTTPTransport]:
    url = httpx.URL(address)
    return url, _transport(url.scheme, url.host, url.port, ca_file)


@cache
def _transport(
    scheme: str, host: str, port: int | None, ca_file: str | None
) -> httpx.AsyncHTTPTransport:
    local = host in ("localhost", "::1") or host.startswith("127.")
    proxies = {} if local or proxy_bypass(f"{host}:{port}" if port else host) else getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return httpx.AsyncHTTPTransport(
        verify=scheme == "https" and _tls_context(ca_file),  # plain HTTP need not load the CAs
        proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"),
        limits=httpx.Limits(
            max_connections=None, max_keepalive_connections=32, keepalive_expiry=30
        ),
    )


@cache
def _tls_context(ca_file: str | None) -> ssl.SSLContext:
    context = httpx.create_ssl_context()  # honours SSL_CERT_FILE and SSL_CERT_DIR
    if ca_file:
        context.load_verify_locations(ca_file)
    return context


@asynccontextmanager
async def exchange(
    address: str, headers: Mapping[str, str], body: bytes | None, ca_file: str | None, stall: float
) -> AsyncIterator[httpx.Response]:
    """Redirects are not followed, so a key goes only to the address it was given for."""
    try:
        url, transport = _route(address, ca_file)
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        fix = "Check base_url, ca_file, SSL_CERT_FILE and the proxy variables (HTTP proxies only)."
        raise ProviderError("fatal", f"Cannot set up the connection: {error}", fix) from None
    request = httpx.Request(
        "GET" if body is None else "POST",
        url,
        headers={**_HEADERS, **headers},
        content=body,
        extensions={"timeout": {"connect": _CONNECT_SECONDS, "read": stall, "write": stall}},
    )
    if url.userinfo:
        request = next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
    try:
        response = await transport.handle_async_request(request)
        try:
            yield response
        finally:
            await response.aclose()
    except (httpx.TransportError, ssl.SSLError) as error:
        raise _explain(error, url.netloc.decode(), stall) from None


def chunks(response: httpx.Response) -> AsyncIterator[bytes]:
    if "content-encoding" in response.headers:
        return response.aiter_bytes()
    return aiter(cast(httpx.AsyncByteStream, response.stream))  # skips three layers a chunk


async def read_body(response: httpx.Response) -> bytes:
    body = bytearray()
    async for chunk in chunks(response):
        body += chunk
        if len(body) > _MAX_BODY:
            break
    return bytes(body)


async def look_up(address: str, headers: Mapping[str, str], ca_file: str | None = None) -> Any:
    """A quick GET of JSON that we can do without: None on any failure."""
    with anyio.move_on_after(_LOOKUP_SECONDS):
        try:
            async with exchange(address, headers, None, ca_file, _LOOKUP_SECONDS) as response:
                body = await read_body(response)
            return loads(body) if response.status_code == 200 else None
        except (ProviderError, ValueError):
            pass
    return None


def _explain(error: Exception, host: str, stall: float) -> ProviderError:
    detail = str(error) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        fix = "If its CA is yours, name that in the provider's ca_file or in SSL_CERT_FILE."
        return ProviderError("fatal", f"The certificate of {host} is not trusted: {detail}", fix)
    if isinstance(error, httpx.LocalProtocolError):
        return ProviderError("fatal", "A header cannot be sent", "Check the provider's headers.")
    if isinstance(error, httpx.ProxyError):
        fix = "Check HTTPS_PROXY and NO_PROXY."
        return ProviderError("fatal", f"The proxy refused to reach {host}: {detail}", fix)
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        proxied = any(name.lower() in ("http_proxy", "https_proxy") for name in os.environ)
        fix = f"Check that it is running, and its base_url{' and your proxy' * proxied}."
        return ProviderError("transient", f"Cannot connect to {host}: {detail}", fix)
    if isinstance(error, httpx.TimeoutException):
        fix = "If the model is only slow, raise llm_api_timeout_ms."
        return ProviderError("transient", f"{host} was silent for {stall:g} s", fix)
    return ProviderError("transient", f"The connection to {host} broke: {detail}", "Try again.")
