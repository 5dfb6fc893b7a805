"""The one path of every tool call: validate, gate, run, bound the output, log."""

import logging
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import anyio
import anyio.to_thread

from a3s_acp.codec import Json, valid_unicode
from agent_server.errors import Failure, ToolError
from agent_server.facts.log import Blobs, LogUnwritable
from agent_server.facts.state import EFFECTS_UNKNOWN
from agent_server.facts.types import Call, CallAllowed, CallOpened, CallResult, Change
from agent_server.masking import mask
from agent_server.policy.effects import Effects
from agent_server.policy.gate import Verdict
from agent_server.session.arguments import check_arguments, decode_call, for_display, title_of
from agent_server.session.events import Approval, Option
from agent_server.session.session import Denial, Session
from agent_server.session.tool import Result, Tool, ToolContext
from agent_server.workspace import text
from agent_server.workspace.files import Proposal

MAX_OUTPUT = 100 << 10
_MAX_PARALLEL = 16
_MAX_DIFF_SIDE = 1 << 20
_ONCE, _REJECT = (
    Option("allow_once", "Allow once", "once"),
    Option("reject_once", "Reject", "reject"),
)


class Denied(Exception):
    pass


async def run_calls(session: Session, calls: Sequence[Call], cut: bool) -> list[CallResult]:
    """Neighbouring reads run together. Anything else runs alone, in order."""
    results: dict[str, CallResult] = {}

    async def run(invocation: Invocation) -> None:
        results[invocation.call.id] = await invocation.run()

    waiting = deque(calls)
    while waiting:
        batch: list[Invocation] = []
        while waiting and len(batch) < _MAX_PARALLEL:
            invocation = Invocation(session, waiting[0], cut and len(waiting) == 1)
            if invocation.parallel or not batch:
                batch.append(invocation)
                waiting.popleft()
            if not invocation.parallel:
                break
        if len(batch) == 1:
            await run(batch[0])
            continue
        try:
            async with anyio.create_task_group() as together:
                for invocation in batch:
                    together.start_soon(run, invocation)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
    return [results[call["id"]] for call in calls]


class Invocation:
    """One call. Making it has no effects; `run` gives it exactly one result."""

    def __init__(self, session: Session, call: Call, cut: bool = False) -> None:
        self._session = session
        self._tool: Tool
        self._arguments: Json = {}
        self._effects: Effects | None = None
        self._invalid: Exception | None = None
        self.call = CallOpened(call["id"], call["name"][:200], call["name"][:200])
        self.parallel = True
        try:
            self._validate(call, cut)
        except Exception as error:
            self._invalid = error

    async def run(self) -> CallResult:
        session = self._session
        session.record(self.call)
        context = ToolContext(session, self.call)
        try:
            if self._invalid:
                raise self._invalid
            result = await self._gate_and_run(context)
        except LogUnwritable:
            raise
        except Denied as denial:
            return self._finish("denied", Result(str(denial)))
        except Exception as error:
            return self._finish("failed", Result(_explain(error)))
        except anyio.get_cancelled_exc_class():
            if context.partial_output:
                self._finish("interrupted", Result(f"{context.partial_output}\n{EFFECTS_UNKNOWN}"))
            raise
        return self._finish("ok" if result.ok else "failed", result)

    def _validate(self, call: Call, cut: bool) -> None:
        session = self._session
        name, given = decode_call(call["name"], call["arguments"], cut)
        tool = session.tool_named(name)
        self.call = CallOpened(call["id"], name, name, arguments=for_display(given))
        self._tool, self._arguments = tool, check_arguments(tool, given, session.places)
        self._effects = effects = tool.effects(self._arguments) if tool.effects else None
        self.call = self.call._replace(
            title=session.label + title_of(tool, self._arguments, session.places.cwd),
            kind=tool.kind,
            paths=[str(path) for path in (*effects.reads, *effects.writes)] if effects else [],
        )
        self._verdict = self._judge(effects)
        self.parallel = self._verdict.reads_only and not (effects and effects.alone)

    def _judge(self, effects: Effects | None) -> Verdict:
        return self._session.gate.judge(self.call.name, effects, self._session.mode)

    async def _gate_and_run(self, context: ToolContext) -> Result:
        session, verdict = self._session, self._verdict
        proposal = change = None
        if self._tool.proposes and verdict.action != "deny":
            proposal = await self._propose(context)
            change = await anyio.to_thread.run_sync(_store_change, proposal, session.log.blobs)
        session.record(CallAllowed(self.call.id, await self._authorize(self._effects, change)))
        if not verdict.reads_only:
            session.root.turn.blocked = False
            await session.log.sync()
        if proposal:
            with anyio.CancelScope(shield=session.files.editor is None):
                result = (await self._apply(proposal))._replace(change=change)
        else:
            outcome = await self._tool.function(context, **self._arguments)
            assert isinstance(outcome, Result)
            result = outcome
        session.note_paths(map(Path, self.call.paths))
        return result

    async def _propose(self, context: ToolContext) -> Proposal:
        try:
            proposal = await self._tool.function(context, **self._arguments)
        except ToolError:
            # The error may quote the file, so it needs the right to read that.
            await self._authorize(Effects(reads=[*map(Path, self.call.paths)]))
            raise
        assert isinstance(proposal, Proposal)
        return proposal

    async def _apply(self, proposal: Proposal) -> Result:
        after, path = await self._session.files.apply(proposal), str(proposal.path)
        if text.clean(after) != text.clean(proposal.after):
            return Result(f"{proposal.summary} The editor then reformatted it; read it again.")
        # The model knows the new content only if it knew the old.
        old = proposal.before.raw
        knew = not old or self._session.state.seen.get(path) == text.digest(old)
        return Result(proposal.summary, seen={path: text.digest(after)} if knew else {})

    async def _authorize(self, effects: Effects | None, change: Change | None = None) -> str:
        """Returns who allowed the call, or raises Denied."""
        fresh = effects is self._effects and not change
        verdict = self._verdict if fresh else self._judge(effects)
        if verdict.action == "ask":
            async with self._session.root.approvals:
                verdict = self._judge(effects)  # an "always" ahead in the queue may cover it
                if verdict.action == "ask":
                    return await self._ask(verdict, effects, change)
        if verdict.action == "deny":
            raise self._deny(verdict.reason, "Do not try another way to do the same.")
        return verdict.reason

    async def _ask(self, verdict: Verdict, effects: Effects | None, change: Change | None) -> str:
        session, grants = self._session, verdict.grants or ()
        always = Option("allow_always", mask(f"Always allow {', '.join(grants)}"), "always")
        options = [_ONCE, always, _REJECT] if grants else [_ONCE, _REJECT]
        decision = await session.approve(Approval(self.call, verdict.reason, options, change))
        if decision is None:
            reason = f"{verdict.reason}, and nobody is there to approve"
            raise self._deny(reason, "Do what you can without it, and say what is left.")
        if decision.option not in (_ONCE, always):
            said = f"The user says: {decision.message}" if decision.message else ""
            raise self._deny("the user rejected it", said or "Do not repeat it; ask what to do.")
        if (now := self._judge(effects)).action == "deny":  # the mode changed meanwhile
            raise self._deny(now.reason, "")
        if decision.option == always:
            session.gate.grant(grants)
        return "the user"

    def _deny(self, reason: str, advice: str) -> Denied:
        turn = self._session.root.turn
        turn.denials.append(Denial(self.call.name, self.call.title, reason))
        turn.blocked |= not self._verdict.reads_only or self.call.kind in ("edit", "execute")
        return Denied(f"Denied: {reason}. {advice}".strip())

    def _finish(
        self, status: Literal["ok", "failed", "denied", "interrupted"], result: Result
    ) -> CallResult:
        output = mask(valid_unicode(result.output))
        if len(output) > MAX_OUTPUT:
            half = MAX_OUTPUT // 2
            gap = f"\n[{len(output) - 2 * half:,} characters left out]\n"
            output = output[:half] + gap + output[-half:]
        fact = CallResult(
            self.call.id,
            status,
            output,
            [*result.images],
            result.change,
            result.exit_code,
            result.seen,
        )
        self._session.record(fact)
        return fact


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if not isinstance(error, Failure):
        logging.getLogger(__name__).error("A tool failed", exc_info=error)
        return f"The tool failed unexpectedly: {type(error).__name__}: {error}"
    return str(error)


def _store_change(proposal: Proposal, blobs: Blobs) -> Change:
    """Both whole texts or, for a very large file, the part that changes."""
    before, after = proposal.before.raw, proposal.after
    if before and max(len(before), len(after)) > _MAX_DIFF_SIDE:
        old, new = text.lines(before), text.lines(after)
        head, tail = (max(0, size - 3) for size in text.common_ends(old, new))
        before, after = "".join(old[head : len(old) - tail]), "".join(new[head : len(new) - tail])

    def store(side: str) -> str:
        cut = "\n[The rest is too long to show.]\n" * (len(side) > _MAX_DIFF_SIDE)
        return blobs.put(valid_unicode(mask(side)[:_MAX_DIFF_SIDE] + cut).encode())

    path = valid_unicode(str(proposal.path))
    return {
        "path": path,
        "before": None if before is None else store(before),
        "after": store(after),
    }
