"""Drive a run: ask the script what comes next, run those steps, and record all of it."""

import contextlib
from typing import Any

import anyio

from a3s_acp.codec import Json, dumps
from agent_server.errors import ToolError
from agent_server.jobs.roles import role_named
from agent_server.jobs.scripts.calls import Host
from agent_server.jobs.scripts.engine import ScriptFailed
from agent_server.jobs.scripts.running import ScriptDenied, run_script
from agent_server.jobs.workflows.flow import (
    MAX_STEPS,
    Complete,
    RunFailed,
    RunState,
    Step,
    command_of,
)
from agent_server.jobs.workflows.history import MAX_BYTES, History, storable
from agent_server.waiting import task_group

_ON_THE_HOST = ("parallel_task", "task")
_INTERRUPTED = "It was interrupted while running, so its effects are unknown."
_NO_END = (
    "The workflow never completes: it schedules no step that has yet to run. The script runs "
    'again after each batch, so it must check inputs.step_outputs and return {type: "complete", '
    "output}."
)


class Run:
    def __init__(self, host: Host, history: History, source: str, given: Any) -> None:
        self._host, self._history, self._source, self._input = host, history, source, given
        self._slots = anyio.Semaphore(host.limits.maxConcurrentSteps)
        self.state = RunState()
        self.halted: str | None = None  # why it has stopped, in a way that it can resume from
        for entry in history.entries:
            self.state.apply(entry["event"])

    async def drive(self, identity: str) -> None:
        """Until `state.end` or `halted` is set."""
        try:
            if not self._history.entries:
                self._record("run_created", fingerprint=identity, input=self._input)
            if len(self._history.entries) == 1:
                self._record("run_started")
            self._close_interrupted()
            await self._alternate()
        except ScriptDenied as error:
            self.halted = str(error)
        except (RunFailed, ScriptFailed) as error:
            self._record("run_failed", error=str(error))
        await self._history.sync()

    async def _alternate(self) -> None:
        # A batch that had not begun may be only partly recorded, so it is asked for again.
        unbegun = self._history.entries[-1]["event"]["type"] == "step_created"
        batch = [] if unbegun else self.state.open_steps()
        while True:
            async with task_group() as together:
                for step in batch:
                    together.start_soon(self._see_through, step)
            if failure := self.state.fatal_failure():
                raise RunFailed(failure)
            if self.halted:
                return
            self._check_size()
            inputs, past = self._inputs("workflow", input=self._input), self._history.as_json()
            returned = await run_script(self._host, self._source, inputs, past, only_looks=True)
            if isinstance(command := command_of(returned.value), Complete):
                self._record("run_completed", output=command.output)
                return
            self._schedule(command)
            if not (batch := self.state.open_steps()):
                raise RunFailed(_NO_END)

    def _schedule(self, steps: list[Step]) -> None:
        known = self.state.steps
        if len({*known, *(step.step_id for step in steps)}) > MAX_STEPS:
            raise RunFailed(f"A run has at most {MAX_STEPS} steps.")
        for step in steps:
            fields = _saved({**step._asdict(), "retry": step.retry._asdict()})
            if (earlier := known.get(fields["step_id"])) is None:
                self._record("step_created", **fields)
            elif (earlier.step_name, earlier.input) != (fields["step_name"], fields["input"]):
                raise RunFailed(
                    f"Step {step.step_id} was scheduled before with another name or input. "
                    "Give each piece of work its own step_id."
                )

    def _close_interrupted(self) -> None:
        """An attempt that a crash or a cancel cut short counts as one that failed."""
        for name in sorted(self.state.in_flight):
            self._attempt_failed(self.state.steps[name], _INTERRUPTED)
            if self.state.is_open(name):
                self._host.note(
                    f"Step {name} had been interrupted, with unknown effects. Its next attempt "
                    "starts from the top, so some of them may happen twice."
                )

    async def _see_through(self, step: Step) -> None:
        name, state = step.step_id, self.state
        while state.is_open(name):
            if name in state.attempts:
                await anyio.sleep(step.retry.delay_ms / 1000)
            async with self._slots:
                if self.halted or state.fatal_failure():
                    return  # those that run already are left to finish
                self._check_size()
                await self._attempt(step)

    async def _attempt(self, step: Step) -> None:
        name, attempt = step.step_id, self.state.attempts.get(step.step_id, 0) + 1
        self._record("step_started", step_id=name, attempt=attempt)
        own = {"step_id": name, "step_name": step.step_name, "input": step.input}
        inputs, past = self._inputs("step", **own, attempt=attempt), self._history.as_json()
        await self._history.sync()
        try:
            if step.step_name in _ON_THE_HOST:
                output = await self._delegate(step)
            else:
                output = (await run_script(self._host, self._source, inputs, past)).value
        except ScriptDenied as error:  # to try again now would only put the question again
            goes_on = step.retry.on_exhausted == "continue_workflow"
            self._attempt_failed(step, str(error), for_good=goes_on)
            if not goes_on:
                self.halted = f"Step {name} was denied a call. {error}"
        except ScriptFailed as error:
            self._attempt_failed(step, str(error))
        else:
            self._record("step_completed", step_id=name, output=output)
        await self._history.sync()

    def _attempt_failed(self, step: Step, error: str, for_good: bool = False) -> None:
        name, attempt = step.step_id, self.state.attempts[step.step_id]
        is_last = for_good or attempt >= step.retry.max_attempts
        kind = "step_failed" if is_last else "step_retrying"
        self._record(kind, step_id=name, attempt=attempt, error=error)
        if is_last and step.retry.on_exhausted == "continue_workflow":
            self._host.note(f"Step {name} failed. {error[:300]}")

    async def _delegate(self, step: Step) -> Json:
        """Agents that fail are not run again: the script gets their report, and decides."""
        host = self._host
        async with contextlib.nullcontext() if self._only_reads(step) else host.changing:
            result = await host.run(host.prepare(step.step_name, dumps(step.input).decode()))
        if result["metadata"]["status"] == "denied":
            raise ScriptDenied(result["output"])
        if code := result["exitCode"]:
            host.note(f"Step {step.step_id} has exit_code {code}. {result['output'][:300]}")
        report = {"tool": step.step_name, "output": result["output"], "exit_code": code}
        return report | {"metadata": result["metadata"]}

    def _only_reads(self, step: Step) -> bool:
        session = self._host.session
        if session.hooks.due("PreToolUse", step.step_name):  # it may choose other agents
            return False
        with contextlib.suppress(ToolError, TypeError, KeyError, AttributeError):
            tasks = [step.input] if step.step_name == "task" else step.input["tasks"]
            return all(role_named(session, task["agent"]).read_only for task in tasks)
        return False

    def _inputs(self, kind: str, **own: Any) -> Json:
        return {
            "kind": kind,
            "run_id": self._history.run_id,
            "step_failures": {**self.state.failures},
            **own,
        }

    def _check_size(self) -> None:
        if self._history.size > MAX_BYTES:
            raise RunFailed(f"Its history is over {MAX_BYTES >> 20} MiB. Have steps return less.")

    def _record(self, kind: str, **fields: Any) -> None:
        """The session's mark goes along, for whichever session resumes the run."""
        mark = self._host.session.gate.untrusted
        event = _saved({"type": kind, **fields, **({"untrusted": mark} if mark else {})})
        self._history.append(event)
        self.state.apply(event)


def _saved(event: Json) -> Json:
    try:
        return storable(event)
    except ValueError as error:
        raise RunFailed(f"A value cannot be recorded: {error}") from None
