"""One client: the handshake that picks a version, and `session/send`, which needs none."""

import anyio

from a3s_acp import messages as m
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Cancelled, Code, Handler, Peer, RpcError
from a3s_acp.pipes import LinePipe
from agent_server.fronts.acp.front import Front
from agent_server.fronts.acp.links import Links
from agent_server.fronts.acp.outcomes import explain
from agent_server.fronts.acp.prompting import run_prompt
from agent_server.fronts.acp_v1.front import FrontV1
from agent_server.fronts.acp_v1.updates import TranslatorV1
from agent_server.session.host import Host


class Connection:
    def __init__(self, host: Host, pipe: LinePipe) -> None:
        self._host, self._exit_code = host, 0
        self._handlers: dict[str, Handler] = {}
        self._peer = Peer(pipe, self._handlers, explain)
        self._links = Links(host, self._peer, TranslatorV1)
        self._front: Front = FrontV1(self._links)
        methods = [*self._front.handlers(), "auth/login", "auth/logout"]
        self._offer(dict.fromkeys(methods, self._too_early))

    async def serve(self) -> int:
        """Until the input ends and the accepted sends have finished. Returns the exit code."""
        await self._peer.serve(on_end=lambda: self._front.cancel_prompts())
        refused = self._peer.refused
        script_went_wrong = "session/send" in refused or (refused and self._links.client.is_script)
        return self._exit_code or (2 if script_went_wrong else 0)

    def _offer(self, handlers: dict[str, Handler]) -> None:
        self._handlers.clear()
        self._handlers |= handlers | {
            "initialize": self._initialize,
            "session/send": self._send,
            "session/cancel": self._cancel,
        }

    def _too_early(self, params: Json) -> None:
        raise RpcError(Code.INVALID_REQUEST, "Send initialize first.")

    def _initialize(self, params: m.InitializeParams) -> Json:
        if self._links.by_id:
            raise RpcError(Code.INVALID_REQUEST, "Send initialize before opening a session.")
        if _version_for(params) == 2:
            from agent_server.fronts.acp_v2.front import FrontV2

            self._front = FrontV2(self._links)
        else:
            self._front = FrontV1(self._links)
        answer = self._front.initialize(params)
        self._offer(self._front.handlers())
        return answer

    def _cancel(self, params: m.SessionParams) -> None:
        self._host.get(params["sessionId"]).cancel()

    async def _send(self, params: m.SendParams) -> m.SendResult:
        prompt = params["prompt"]
        blocks: list[m.Block] = (
            [{"type": "text", "text": prompt}] if isinstance(prompt, str) else prompt
        )
        try:
            link = await self._links.open(params.get("sessionId"), None)
            result = await run_prompt(self._host, link, blocks, params.get("outputSchema"))
        except Exception as error:
            failure = explain(error)
            self._exit_code = m.exit_code(failure)
            raise failure from None
        except anyio.get_cancelled_exc_class():
            self._exit_code = m.exit_code(Cancelled())
            raise
        self._exit_code = m.exit_code(result) or self._exit_code
        return result


def _version_for(params: m.InitializeParams) -> int:
    """A client that shakes hands as in version 1 gets that, whatever other number it names."""
    requested = params["protocolVersion"]
    if "info" not in params:
        if requested == 2:
            raise RpcError(Code.INVALID_PARAMS, "Invalid params: version 2 needs info.")
        return 1
    if requested < 1:
        supported = {"requested": requested, "supported": [1, 2]}
        raise RpcError(Code.UNSUPPORTED_VERSION, "Versions 1 and 2 are supported.", supported)
    return min(requested, 2)
