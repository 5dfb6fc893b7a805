"""Our own methods, for clients that offer more than a chat."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from a3s_acp import messages as m
from a3s_acp.jsonrpc import Handler
from agent_server.commands.dispatch import run_command, runs_as_turn
from agent_server.commands.registry import CommandContext
from agent_server.errors import BadInput, Failure
from agent_server.facts.types import new_id
from agent_server.fronts.acp.content import to_parts
from agent_server.fronts.acp.links import Links
from agent_server.fronts.acp.outcomes import report
from agent_server.jobs.research import lead_for
from agent_server.masking import mask
from agent_server.session.turn import run_turn, steer


class Extensions:
    def __init__(
        self, links: Links, while_connected: Callable[[str], AbstractContextManager[object]]
    ) -> None:
        self._links, self._host, self._while_connected = links, links.host, while_connected
        self.handlers: dict[str, Handler] = {
            "_session/steering": self._steer,
            "_a3s/command": self._command,
            "_a3s/shell": self._shell,
            "_a3s/status": self._status,
            "_a3s/files": self._files,
            "_a3s/read_file": self._read_file,
            "_a3s/write_file": self._write_file,
        }

    async def _steer(self, params: m.PromptParams) -> m.SteeringResult:
        session = self._host.get(params["sessionId"])
        parts = to_parts(params["prompt"], session.log.blobs)
        lead = lead_for(parts)  # research waits for a turn of its own
        if session.steering is not None and lead is None:
            self._links.get(session.id).steered.add(message_id := new_id())
            return {"outcome": "injected" if await steer(session, parts, message_id) else "failed"}
        with self._while_connected(session.id):
            report(session.id, await run_turn(session, parts, lead=lead))
        return {"outcome": "startedNewTurn"}

    async def _command(self, params: m.CommandParams) -> m.CommandResult:
        session = self._host.get(params["sessionId"]) if "sessionId" in params else None
        is_turn = runs_as_turn(params["words"])
        with self._while_connected(params.get("sessionId", "")) if is_turn else nullcontext():
            return {"view": await run_command(CommandContext(self._host, session), params["words"])}
        raise Failure("The command was cancelled, since its client has gone.")

    async def _shell(self, params: m.ShellParams) -> m.ShellResult:
        from agent_server.session.in_person import run_shell

        if not params["command"].strip():
            raise BadInput("The command is empty.")
        finished = False
        with self._while_connected(params["sessionId"]):
            finished = await run_shell(self._host.get(params["sessionId"]), params["command"])
        return {"stopReason": "end_turn" if finished else "cancelled"}

    def _status(self, params: m.SessionParams) -> m.StatusResult:
        from agent_server.session.status import status_of

        session = self._host.get(params["sessionId"])
        status = status_of(session)
        jobs: list[m.Job] = [
            {"id": number, "status": job.status(), "command": mask(job.command)[:200]}
            for number, job in session.jobs.items()
        ]
        branch = status.branch or ""
        return {
            "branch": branch,
            "badges": status.badges,
            "developing": session.state.developing.get("family", ""),
            "jobs": jobs,
            "changedFiles": status.changed_files,
        }

    async def _files(self, params: m.SessionParams) -> m.FilesResult:
        from agent_server.session.in_person import list_files

        return {"paths": await list_files(self._host.get(params["sessionId"]))}

    async def _read_file(self, params: m.FileParams) -> m.FileResult:
        from agent_server.session.in_person import read_file

        text, version = await read_file(self._host.get(params["sessionId"]), params["path"])
        return {"text": text, "version": version}

    async def _write_file(self, params: m.SaveParams) -> m.SaveResult:
        from agent_server.session.in_person import save_file

        session = self._host.get(params["sessionId"])
        return {
            "version": await save_file(session, params["path"], params["text"], params["version"])
        }
