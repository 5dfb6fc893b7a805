"""Find the authorization server of an MCP server, and become its client."""

from typing import NamedTuple
from urllib.parse import urlsplit

from a3s_acp.codec import Json, dumps
from a3s_acp.shapes import parse
from agent_server.errors import Failure
from agent_server.policy.hosts import is_local
from agent_server.remote import web
from agent_server.remote.mcp.credentials import Client, Credentials
from agent_server.remote.oauth import refusal


class Resource(NamedTuple):
    resource: str
    authorization_servers: list[str] = []
    scopes_supported: list[str] = []


class Authority(NamedTuple):
    authorization_endpoint: str
    token_endpoint: str
    issuer: str | None = None
    registration_endpoint: str | None = None
    scopes_supported: list[str] = []
    code_challenge_methods_supported: list[str] = []
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]
    authorization_response_iss_parameter_supported: bool = False


class _Registered(NamedTuple):
    client_id: str
    client_secret: str | None = None
    token_endpoint_auth_method: str | None = None


async def discover(credentials: Credentials) -> tuple[Resource, Authority]:
    """Raises ShapeError if a document is not what it should be."""
    url, oauth = credentials.url, credentials.oauth
    _check(url, url)
    resource = await _resource(url, credentials.challenge.get("resource_metadata"))
    if oauth.auth_url and oauth.token_url:
        authority = Authority(oauth.auth_url, oauth.token_url)
    else:
        authority = await _authority(resource.authorization_servers, url)
    for endpoint in (*authority[:2], authority.registration_endpoint):
        _check(endpoint or url, url)
    return resource, authority


async def enrol(
    credentials: Credentials, resource: Resource, authority: Authority, redirect: str, scope: str
) -> Client:
    """As the configured client, or by registering a new one."""
    oauth, methods = credentials.oauth, authority.token_endpoint_auth_methods_supported
    if oauth.client_id:
        in_body = "client_secret_basic" not in methods
        own = (oauth.client_id, oauth.client_secret, in_body)
        return Client(authority.token_endpoint, resource.resource, *own)
    if not authority.registration_endpoint:
        raise Failure('it registers no clients; set oauth { client_id = "..." } for it')
    ways = ("none", "client_secret_basic", "client_secret_post")
    method = next((way for way in ways if way in methods), "none")
    wish = {
        "client_name": "a3s",
        "application_type": "native",
        "redirect_uris": [redirect],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
        **({"scope": scope} if scope else {}),
    }
    headers = {"content-type": "application/json"}
    status, answer = await web.ask(authority.registration_endpoint, headers, dumps(wish))
    if "client_id" not in answer:
        raise Failure(f"registration was refused: {refusal(status, answer)}")
    given = parse(_Registered, answer)
    in_body = (given.token_endpoint_auth_method or method) != "client_secret_basic"
    return Client(authority.token_endpoint, resource.resource, *given[:2], in_body)


async def _resource(url: str, named: str | None) -> Resource:
    base, path = web.origin(url), urlsplit(url).path.rstrip("/")
    known = f"{base}/.well-known/oauth-protected-resource"
    if not (found := await _first([named] if named else [known + path, known], url)):
        return Resource(base + path)
    resource = parse(Resource, found)
    # Or a server could have us fetch it a token that is meant for another.
    its_path = urlsplit(resource.resource).path.rstrip("/")
    if web.origin(resource.resource) != base or not f"{path}/".startswith(f"{its_path}/"):
        raise Failure(f"it asks for a token that is meant for {resource.resource[:200]}")
    return resource


async def _authority(issuers: list[str], url: str) -> Authority:
    """A server that names none is, as in the revision of March 2025, its own."""
    issuer = issuers[0] if issuers else web.origin(url)
    base, path = web.origin(issuer), urlsplit(issuer).path.rstrip("/")
    places = [
        f"{base}/.well-known/oauth-authorization-server{path}",
        f"{base}/.well-known/openid-configuration{path}",
        f"{base}{path}/.well-known/openid-configuration",
    ]
    if not (found := await _first(places, url)):
        raise Failure(f"{issuer[:200]} does not say how to sign in; set auth_url and token_url")
    authority = parse(Authority, found)
    if issuers and (authority.issuer or "").rstrip("/") != issuer.rstrip("/"):
        raise Failure(f"{issuer[:200]} describes another issuer than itself")
    if "S256" not in authority.code_challenge_methods_supported:
        raise Failure(f"{issuer[:200]} does not offer PKCE with S256")
    return authority


async def _first(addresses: list[str], server: str) -> Json:
    for address in dict.fromkeys(addresses):
        _check(address, server)
        status, document = await web.ask(address, {})
        if status == 200 and document:
            return document
    return {}


def _check(address: str, server: str) -> None:
    """Secrets travel encrypted, and only a server on this machine may point at this machine."""
    base = web.origin(address)
    local, server_is_local = (is_local(urlsplit(u).hostname or "") for u in (address, server))
    if not (server_is_local if local else base.startswith("https:")):
        raise Failure(f"a sign-in needs a public https address, and {base} is none")
