"""Sign in through the user's browser: OAuth's authorization code flow, with PKCE.

What is pending is kept in a file, so the address that the browser ends at can also be pasted into
any a3s process, as when the browser is on another machine.
"""

import contextlib
import secrets
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import anyio

from a3s_acp.shapes import ShapeError
from agent_server.errors import BadInput, Failure
from agent_server.policy.hosts import is_local
from agent_server.remote import oauth
from agent_server.remote.mcp.authority import Authority, Resource, discover, enrol
from agent_server.remote.mcp.credentials import Client, Credentials
from agent_server.remote.oauth import read_record, write_record

_SECONDS = 600


class _Pending(NamedTuple):
    client: Client
    state: str
    verifier: str
    redirect: str
    scope: str
    until: float
    issuer: str | None = None
    issuer_is_named: bool = False


class SignIn:
    """`begin` gives the address to open. `wait` must follow it."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._failure: Failure | None = None
        self._visits = 0

    async def begin(self) -> str:
        credentials, configured = self._credentials, self._credentials.oauth.redirect_uri
        if credentials.are_fixed:
            raise Failure("it is given a token or an Authorization header, which would be sent")
        self._before = credentials.grant()
        port = await self._listen(configured)
        redirect = configured or f"http://127.0.0.1:{port}/callback"
        try:
            resource, authority = await discover(credentials)
            scope = _scope(credentials, resource, authority)
            client = await enrol(credentials, resource, authority, redirect, scope)
            state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
            issuer = authority.issuer, authority.authorization_response_iss_parameter_supported
            until = time.time() + _SECONDS
            self._pending = _Pending(client, state, verifier, redirect, scope, until, *issuer)
            record = {**self._pending._asdict(), "client": client._asdict()}
            write_record(_pending_file(credentials), record)
        except BaseException as error:
            self._listener.close()
            if isinstance(error, ShapeError):
                raise Failure(f"its sign-in is described wrongly: {error}") from None
            raise
        query = {
            "response_type": "code",
            "client_id": client.id,
            "redirect_uri": redirect,
            "state": state,
            **oauth.challenge_for(verifier),
            "resource": client.resource,
            **({"scope": scope} if scope else {}),
        }
        endpoint = authority.authorization_endpoint
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    async def wait(self) -> None:
        """Until it is finished, here or elsewhere. Raises unless there is a new token."""
        file = _pending_file(self._credentials)
        with contextlib.closing(self._listener), anyio.move_on_after(_SECONDS):
            while self._visits or read_record(_Pending, file) == self._pending:
                await anyio.sleep(0.1)
        if self._credentials.grant() in (None, self._before):
            raise self._failure or Failure("it was not finished")

    async def _listen(self, redirect: str | None) -> int:
        try:
            parts = urlsplit(redirect or "http://127.0.0.1:0")
            if parts.scheme != "http" or not is_local(parts.hostname or "") or parts.port is None:
                raise ValueError("it should be like http://127.0.0.1:8976/callback")
            host = "::1" if parts.hostname == "::1" else "127.0.0.1"
            self._listener = await oauth.listen(host, parts.port, self._visited)
        except (OSError, ValueError) as error:
            raise Failure(f"the redirect_uri cannot be used: {error}") from None
        return int(self._listener.sockets[0].getsockname()[1])

    async def _visited(self, target: str) -> tuple[str, str]:
        self._visits += 1
        try:
            await finish(self._credentials, target)
        except Failure as failure:
            self._failure = self._failure if isinstance(failure, BadInput) else failure
            return "400 Bad Request", f"The sign-in failed: {failure}."
        finally:
            self._visits -= 1
        return "200 OK", oauth.SIGNED_IN


async def finish(credentials: Credentials, address: str) -> None:
    """`address` is where the browser was sent. One that is not ours changes nothing."""
    pending = read_record(_Pending, file := _pending_file(credentials))
    answer = dict(parse_qsl(address.strip().partition("?")[2].partition("#")[0]))
    if pending is None or pending.until < time.time():
        raise BadInput("no sign-in is under way")
    if not secrets.compare_digest(answer.get("state", "").encode(), pending.state.encode()):
        raise BadInput("that address does not belong to the sign-in that is under way")
    try:
        named = pending.issuer_is_named or "iss" in answer
        if pending.issuer and named and answer.get("iss") != pending.issuer:
            raise Failure("the answer comes from another issuer than the one that was asked")
        if "code" not in answer:
            raise Failure((answer.get("error_description") or answer.get("error", "no code"))[:200])
        form = {
            "grant_type": "authorization_code",
            "code": answer["code"],
            "code_verifier": pending.verifier,
            "redirect_uri": pending.redirect,
        }
        await credentials.redeem(pending.client, form, pending.scope)
    finally:
        file.unlink(missing_ok=True)


def _scope(credentials: Credentials, resource: Resource, authority: Authority) -> str:
    """What is asked for now, and what was granted before."""
    grant, challenged = credentials.grant(), credentials.challenge.get("scope", "").split()
    wanted = [*credentials.oauth.scopes, *challenged] or resource.scopes_supported
    offline = ["offline_access"] * bool(wanted and "offline_access" in authority.scopes_supported)
    return " ".join(dict.fromkeys([*(grant.scope.split() if grant else []), *wanted, *offline]))


def _pending_file(credentials: Credentials) -> Path:
    return credentials.file.with_suffix(".pending")
