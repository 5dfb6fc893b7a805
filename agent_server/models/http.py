"""Connections to providers: pooled by origin, through the user's proxy and CAs."""

import math
import re
import ssl
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any, cast
from urllib.request import getproxies, proxy_bypass

import anyio

from a3s_acp import __version__
from a3s_acp.codec import loads
from agent_server.models.failures import Kind, ProviderError

# httpx would otherwise load its command line, with click and rich: 50 ms and 5 MiB.
sys.modules.setdefault("httpx._main", cast(Any, None))
import httpx as httpx  # noqa: E402

_CONNECT_SECONDS = 15
_LOOKUP_SECONDS = 3
_MAX_BODY = 8 << 20
_HEADERS = {"user-agent": f"a3s/{__version__}", "accept-encoding": "identity"}
IF_SLOW = "If the model is only slow, raise llm_api_timeout_ms."


@cache
def _route(address: str, ca_file: str | None) -> tuple[httpx.URL, httpx.AsyncHTTPTransport]:
    url = httpx.URL(address)
    if (url.port or 0) > 0xFFFF:
        raise ValueError(f"there is no port {url.port}")
    return url, _transport(url.scheme, url.host, url.port, ca_file)


@cache
def _transport(
    scheme: str, host: str, port: int | None, ca_file: str | None
) -> httpx.AsyncHTTPTransport:
    proxy = proxy_for(scheme, host, port)
    return httpx.AsyncHTTPTransport(
        verify=scheme == "https" and tls_context(ca_file),  # plain HTTP need not load the CAs
        proxy=proxy,
        limits=httpx.Limits(
            max_connections=None, max_keepalive_connections=32, keepalive_expiry=30
        ),
    )


def proxy_for(scheme: str, host: str, port: int | None) -> str | None:
    local = re.fullmatch(r"localhost|::1|0\.0\.0\.0|127\.[\d.]+", host)
    proxies = {} if local or proxy_bypass(f"{host}:{port}" if port else host) else getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


@cache
def tls_context(ca_file: str | None) -> ssl.SSLContext:
    context = httpx.create_ssl_context()  # honours SSL_CERT_FILE and SSL_CERT_DIR
    if ca_file:
        context.load_verify_locations(ca_file)
    return context


@asynccontextmanager
async def exchange(
    address: str,
    headers: Mapping[str, str],
    body: bytes | None,
    ca_file: str | None,
    stall: float,
    method: str | None = None,
) -> AsyncIterator[httpx.Response]:
    """Redirects are not followed, so a key goes only to the address it was given for."""
    try:
        url, transport = _route(address, ca_file)
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        fix = "Check base_url, ca_file, SSL_CERT_FILE and the proxy variables (HTTP proxies only)."
        cause = f"Cannot set up the connection{f' with {ca_file}' if ca_file else ''}: {error}"
        raise ProviderError("fatal", cause, fix) from None
    request = httpx.Request(
        method or ("GET" if body is None else "POST"),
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
    except (httpx.RequestError, ssl.SSLError) as error:
        raise _explain(error, url, stall) from None


def chunks(response: httpx.Response) -> AsyncIterator[bytes]:
    if "content-encoding" in response.headers:
        return response.aiter_bytes()
    return aiter(cast(httpx.AsyncByteStream, response.stream))  # skips three layers a chunk


async def read_body(response: httpx.Response, most: int = _MAX_BODY) -> bytes:
    """It stops reading once it has more than `most`."""
    body = bytearray()
    async for chunk in chunks(response):
        body += chunk
        if len(body) > most:
            break
    return bytes(body)


async def look_up(address: str, headers: Mapping[str, str], ca_file: str | None = None) -> Any:
    """A quick GET of JSON that we can do without.

    None if the server is not up, so that asking later may help; {} on any other failure.
    """
    with anyio.move_on_after(_LOOKUP_SECONDS), suppress(ValueError):
        try:
            async with exchange(address, headers, None, ca_file, math.inf) as response:
                body = await read_body(response)
        except ProviderError:
            return None
        if response.status_code == 200:
            return loads(body)
        if response.status_code >= 500:
            return None
    return {}


def _explain(error: Exception, url: httpx.URL, stall: float) -> ProviderError:
    host, detail = url.netloc.decode(), str(error) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        fix = "If its CA is yours, name that in the provider's ca_file or in SSL_CERT_FILE."
        return ProviderError("fatal", f"The certificate of {host} is not trusted: {detail}", fix)
    if isinstance(error, httpx.LocalProtocolError):
        return ProviderError("fatal", "A header cannot be sent", "Check the provider's headers.")
    check_proxy = f"Check {url.scheme.upper()}_PROXY and NO_PROXY."
    if isinstance(error, httpx.ProxyError):
        kind: Kind = "transient" if detail.startswith("5") else "fatal"
        return ProviderError(kind, f"The proxy refused to reach {host}: {detail}", check_proxy)
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        if proxy_for(url.scheme, url.host, url.port):
            cause = f"Cannot connect to {host} through the proxy: {detail}"
            return ProviderError("transient", cause, check_proxy)
        fix = "Check that it is running, and its base_url."
        return ProviderError("transient", f"Cannot connect to {host}: {detail}", fix)
    if isinstance(error, httpx.TimeoutException):
        return ProviderError("transient", f"{host} was silent for {stall:g} s", IF_SLOW)
    return ProviderError("transient", f"The connection to {host} broke: {detail}", "Try again.")
