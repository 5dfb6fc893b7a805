"""The browser's only way out. It passes what the gate allows, and notes what it does not."""

import secrets
from base64 import b64encode
from collections.abc import Sequence
from urllib.parse import SplitResult, urlsplit

from agent_server.errors import BadInput, ToolError
from agent_server.policy.hosts import host_name, is_local
from agent_server.session.session import Session
from agent_server.session.tool import ToolContext
from agent_server.web.addresses import locate, private_behind_proxy
from agent_server.workspace.sandbox.proxy import Proxy, Refusal, Route, upstream_for

_MAX_NOTED, _MAX_FAILURES = 100, 5
_CHALLENGE = '407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="a3s"'
# Chromium itself tells these about the forms and pages that it sees.
_ITS_MAKERS = (
    "connectivitycheck.gstatic.com",
    "content-autofill.googleapis.com",
    "optimizationguide-pa.googleapis.com",
    "passwordsleakcheck-pa.googleapis.com",
)


def parse_proxy(text: str) -> SplitResult:
    try:
        url = urlsplit(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise BadInput("The browser's proxy must be an HTTP proxy, as in http://host:3128.")


class BrowserProxy(Proxy):
    """It never asks: one page can want dozens of hosts, and would time out meanwhile."""

    name = "a3s"
    one_request = True  # Chromium would send the next, for any host, down the same connection

    def __init__(self, session: Session) -> None:
        super().__init__(self._refusal)
        self.session = session  # the last that acted, whose rights count
        self.call: ToolContext | None = None
        self.upstream: SplitResult | None = None  # in place of the environment's
        self.blocked: dict[str, str] = {}  # a host, and what to grant: it, or its private address
        self.failures: list[str] = []
        self.password = secrets.token_urlsafe(24)  # any local user can connect to its port

    def check_client(self, headers: list[str]) -> None:
        login = b"Basic " + b64encode(f"{self.name}:{self.password}".encode())
        fields = (line.partition(":") for line in headers)
        given = (value for name, _, value in fields if name.lower() == "proxy-authorization")
        if not secrets.compare_digest(next(given, "").strip().encode(), login):
            raise Refusal(_CHALLENGE, "this proxy is for its own browser alone.")

    def admits(self, host: str) -> bool:
        for_this_call = self.call.hosts if self.call else ()
        return host in for_this_call or self.session.gate.judge_host(host).action == "allow"

    def on_refusal(self, status: str, reason: str) -> None:
        if status.startswith("502") and reason not in self.failures:
            self.failures = [*self.failures, reason][-_MAX_FAILURES:]

    async def route(self, scheme: str, host: str, port: int) -> Route:
        name = host_name(host, port)
        upstream = None if is_local(name) else self.upstream or upstream_for(scheme, host, port)
        addresses: Sequence[str] = ()
        try:
            if upstream:
                private = await private_behind_proxy(host, port)
            else:
                addresses, private = await locate(host, port)
        except ToolError as error:
            raise Refusal("502 Bad Gateway", str(error)) from None
        if private and (reason := await self._refusal(private, name)):
            raise Refusal("403 Forbidden", reason)
        return upstream, [*addresses]

    async def _refusal(self, host: str, behind: str | None = None) -> str | None:
        if host in _ITS_MAKERS:
            return "no page needs it."
        if self.admits(host):
            return None
        if len(self.blocked) < _MAX_NOTED:
            self.blocked[behind or host] = host
        return f"{host} is blocked."
