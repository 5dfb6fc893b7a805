"""Version 2: the reply to a prompt says that it was taken, and state updates tell the rest."""

from collections.abc import Callable

import anyio

from a3s_acp import messages as m
from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Cancelled, Handler
from agent_server.errors import BadInput
from agent_server.facts.types import TurnEnd
from agent_server.fronts.acp import capabilities as can
from agent_server.fronts.acp.front import Front
from agent_server.fronts.acp.link import Link
from agent_server.fronts.acp.links import Links
from agent_server.fronts.acp.outcomes import explain
from agent_server.fronts.acp.prompting import run_prompt
from agent_server.fronts.acp_v2.updates import TranslatorV2
from agent_server.session.requests import warm_up
from agent_server.session.turn import Receipt

_AGENT = {
    "protocolVersion": 2,
    "info": can.INFO,
    "capabilities": {
        "session": {"prompt": {"image": {}, "embeddedContext": {}}, **can.SESSION_CAPABILITIES},
        "_meta": can.EXTENSIONS,
    },
    "_meta": can.STEERING,
    "authMethods": [{"type": "agent", "methodId": can.AUTH_ID, **can.AUTH_METHOD}],
}


class FrontV2(Front):
    def __init__(self, links: Links) -> None:
        super().__init__(links)
        # By session and idempotency key: prompts on their way in, and the ids of those taken here.
        self._arriving: dict[tuple[str, str], anyio.Event] = {}
        self._taken: dict[tuple[str, str], str] = {}

    def initialize(self, params: m.InitializeParams) -> Json:
        declared = params.get("capabilities", {})
        self._links.client = can.ClientCan.of(declared, params.get("info"))._replace(
            read_files=False,
            show_notices=True,
            show_folds=True,
            show_children=True,
            show_terminals=True,
        )
        self._links.shapes = TranslatorV2
        return _AGENT

    def handlers(self) -> dict[str, Handler]:
        return super().handlers() | {
            "auth/login": self._authenticate,
            "auth/logout": self._log_out,
            "session/resume": self._resume,
            "session/prompt": self._prompt,
        }

    def _describe(self, link: Link) -> Json:
        warm_up()
        return link.translator.options() | link.translator.commands()

    def _log_out(self, params: Json) -> Json:
        return {}  # signing in stored nothing

    async def _resume(self, params: m.ResumeParams) -> Json:
        link = await self._open(params["sessionId"], params)
        if "replayFrom" in params:
            await link.replay({"sessionUpdate": "replay_complete"})
        link.report(link.state)
        return self._describe(link)

    async def _prompt(self, params: m.KeyedPromptParams, answer: Callable[[Json], None]) -> Json:
        link, key = self._links.get(params["sessionId"]), params.get("idempotencyKey")
        if key is not None and not 0 < len(key) < 256:
            raise BadInput("idempotencyKey must have 1 to 255 characters.")
        attempt, arrived = (link.session.id, key or ""), anyio.Event()
        while earlier := self._arriving.get(attempt):
            await earlier.wait()
        if key and (known := self._taken.get(attempt) or link.session.state.keys.get(key)):
            return {"messageId": known}
        taken: list[str] = []

        def let_retries_in() -> None:
            if not arrived.is_set():
                self._arriving.pop(attempt, None)
                arrived.set()

        def on_taken(message_id: str) -> None:
            taken.append(message_id)
            if key:
                self._taken[attempt] = message_id
            answer({"messageId": message_id})
            let_retries_in()

        if key:
            self._arriving[attempt] = arrived
        try:
            with self._while_connected():
                await run_prompt(self._host, link, params["prompt"], None, Receipt(key, on_taken))
        except Exception as error:
            if taken and link.state["state"] != "idle":  # its end could not be saved
                link.notify(TurnEnd("error", explain(error).message))
            raise
        finally:
            let_retries_in()
        if not taken:
            raise Cancelled
        return {}  # answered already
