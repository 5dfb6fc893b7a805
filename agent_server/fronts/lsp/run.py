"""One action, from its command to its answer.

Each has a session to itself, which is closed at the end, so that another client can resume it.
"""

from pathlib import Path
from typing import NamedTuple

import anyio

from a3s_acp.codec import loads
from a3s_acp.shapes import json_schema, parse
from agent_server.errors import BadInput, Failure, SessionBusy
from agent_server.facts.types import Part
from agent_server.fronts.lsp import actions
from agent_server.fronts.lsp.actions import ACTIONS, EDIT, EXPLAIN, FIX, REVIEW, Request
from agent_server.fronts.lsp.buffers import Buffers
from agent_server.fronts.lsp.client import Client
from agent_server.fronts.lsp.diagnostics import Diagnostics
from agent_server.fronts.lsp.documents import Documents
from agent_server.fronts.lsp.findings import Review
from agent_server.fronts.lsp.link import Link
from agent_server.fronts.lsp.progress import Progress
from agent_server.masking import mask
from agent_server.policy.scopes import Scope
from agent_server.session.admission import start_session
from agent_server.session.host import Host
from agent_server.session.session import Session
from agent_server.session.tool import relative
from agent_server.session.turn import Outcome, run_turn

_READING = Scope("this action", read_only=True)
_USUAL_EDITS = ["Simplify it", "Document it", "Handle its errors", "Add types"]
_HOW_TO_INSTRUCT = "For an instruction of your own, put a comment `a3s: ...` in the selection."
_UNFINISHED = {
    "length": "The model's output limit cut it short.",
    "rounds": "It reached the limit of tool rounds.",
    "refusal": "The model refused.",
}
_FORK = "Go on in a fork"
_MAX_MESSAGE = 300


class Services(NamedTuple):
    host: Host
    client: Client
    documents: Documents
    diagnostics: Diagnostics
    asked: set[str]  # questions that are put once, however many sessions there are


class Run:
    def __init__(self, services: Services, request: Request, progress: Progress) -> None:
        self._services, self._request, self.progress = services, request, progress
        self._client, self._action = services.client, ACTIONS[request.command]
        self._scope = anyio.CancelScope()

    def cancel(self) -> None:
        self._scope.cancel()

    async def perform(self, folder: Path | None) -> dict[str, str | None]:
        session, stop, text = None, "cancelled", ""
        try:
            with self._scope:
                if (wishes := await self._wishes()) is not None:
                    await self.progress.begin(f"a3s: {self._action.verb} {self._name(None)}")
                    session = await self._open(folder)
                    outcome = await self._converse(session, wishes)
                    stop, text = outcome.stop, mask(outcome.text)
        finally:
            if session:
                await self._services.host.close(session.id)
            self.progress.end()
        return {"sessionId": session.id if session else None, "stop": stop, "text": text}

    async def _wishes(self) -> list[str] | None:
        """What the user wants beyond the action's name. None if they have thought better of it."""
        command, target, instruction, problems, _ = self._request
        if not self._action.reads_only and target.document.path is None:
            raise BadInput("Save this buffer as a file first.")
        if command == FIX and not problems:
            raise BadInput("There is nothing to fix: no diagnostics were given or found here.")
        if command != EDIT or instruction:
            return [*map(actions.describe, problems), *filter(None, [instruction])]
        if commented := target.instruction():
            return [commented, "That is from an `a3s:` comment at this code. Remove the comment."]
        chosen = await self._client.choose(f"What is to be done? {_HOW_TO_INSTRUCT}", _USUAL_EDITS)
        if chosen is None:
            raise BadInput(f"There is no instruction. {_HOW_TO_INSTRUCT}")
        return [f"{chosen}."] if chosen else None

    async def _open(self, folder: Path | None) -> Session:
        host, saved = self._services.host, self._request.session_id
        if saved is None:
            return await host.create(folder)
        if saved in host.sessions:
            raise BadInput(f"Another action is running in the session {saved}.")
        try:
            return await host.open(saved, folder)
        except SessionBusy:
            question = f"The session {saved} is open in another process."
            if await self._client.choose(question, [_FORK, "Cancel"]) != _FORK:
                raise
        return await host.open(await host.fork(saved, folder), folder)

    async def _converse(self, session: Session, wishes: list[str]) -> Outcome:
        link = Link(self._client, self.progress, session, self._request.target.document.path)
        session.subscribers.append(link)
        session.files.editor = Buffers(self._client, self._services.documents, session.places.root)
        session.asked = self._services.asked
        parts = self._prompt(session, wishes)
        await start_session(session)
        resume = f"To go on: a3s code resume {session.id}"
        self._client.log(f"{self._action.verb} {self._name(session)}. {resume}")
        schema = json_schema(Review) if self._request.command == REVIEW else None
        scope = _READING if self._action.reads_only else None
        outcome = await run_turn(session, parts, schema, scope=scope)
        if outcome.error:
            raise Failure(outcome.error)
        if outcome.stop in _UNFINISHED:
            self._client.warn_once(f"{_UNFINISHED[outcome.stop]} {resume}")
        elif outcome.stop == "done":
            await self._present(link, outcome.text.strip(), resume)
        return outcome

    def _prompt(self, session: Session, wishes: list[str]) -> list[Part]:
        """A file that needs approval is left for the model to read, which asks for it."""
        target, may_attach = self._request.target, True
        if path := target.document.path:
            verdict = session.gate.judge_path("read", "read", str(path))
            if verdict.action == "deny":
                raise Failure(f"{path} may not be read: {verdict.reason}.")
            may_attach = verdict.action == "allow"
        return actions.prompt(self._action, target, self._name(session), wishes, may_attach)

    async def _present(self, link: Link, answer: str, resume: str) -> None:
        command, target, _, problems, _ = self._request
        if command == FIX:
            self._services.diagnostics.mark_fixed(target.document, problems)
        if command == REVIEW:
            summary = self._services.diagnostics.add_review(target, parse(Review, loads(answer)))
            self._client.say(f"Review of {self._name(None)}: {summary}")
        elif command == EXPLAIN or len(answer) > _MAX_MESSAGE:
            await link.show(f"{answer}\n\n{resume}", "answer.md")
        else:
            self._client.say(answer)

    def _name(self, session: Session | None) -> str:
        document = self._request.target.document
        if document.path is None:
            return document.uri
        return relative(document.path, session.places.cwd) if session else document.path.name
