"""Run a session's commands, and keep those that go on in the background as jobs."""

import asyncio
import itertools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import anyio

from agent_server.errors import ToolError
from agent_server.masking import StreamMask, holds_secret
from agent_server.workspace.output import Capture, LiveText
from agent_server.workspace.processes import Process

MAX_COMMAND_BYTES = 120_000  # Linux takes 128 KiB in one argument
_MAX_JOBS = 32
_LIVE_SECONDS = 0.1
_NON_INTERACTIVE = {
    b"TERM": b"dumb",
    b"NO_COLOR": b"1",
    b"PAGER": b"cat",
    b"GIT_PAGER": b"cat",
    b"EDITOR": b"false",
    b"VISUAL": b"false",
    b"GIT_EDITOR": b"true",
    b"GIT_TERMINAL_PROMPT": b"0",
    b"GIT_OPTIONAL_LOCKS": b"0",
    b"DEBIAN_FRONTEND": b"noninteractive",
    b"PYTHONUNBUFFERED": b"1",
}
# They would change what a checked command does, or lead a program back to the terminal.
_DROPPED = (b"CDPATH", b"GPG_TTY", b"OLDPWD", b"PWD")


def without_keys(pass_env: Sequence[str]) -> dict[bytes, bytes]:
    """Provider keys stay out of children's environments, except for those named."""
    return {
        name: value
        for name, value in os.environb.items()
        if name not in _DROPPED
        and (os.fsdecode(name) in pass_env or not holds_secret(os.fsdecode(value)))
    }


class Job:
    def __init__(self, number: int, command: str, spill_folder: Path) -> None:
        self.number, self.command = number, command
        self.process: Process
        self._spills = (spill_folder / f"{number}-{part}.txt" for part in itertools.count(1))
        self._capture = Capture(next(self._spills))
        self._mask = StreamMask()
        self.watcher: Callable[[bytes], None] | None = None
        self.sources: list[str] = []  # where untrusted content in its output may come from
        self.refusals: dict[str, str] = {}  # by host, since the last read

    def add_output(self, data: bytes) -> None:
        masked = self._mask.feed(data)
        self._capture.add(masked)
        if self.watcher:
            self.watcher(masked)

    def take_output(self) -> str:
        """What it has printed since the last call."""
        capture, self._capture = self._capture, Capture(next(self._spills))
        return capture.finish()

    def is_running(self) -> bool:
        if self.process.is_alive():
            return True
        self.process.close()
        return False

    async def stop(self) -> None:
        await self.process.stop()

    def status(self) -> str:
        return "running" if self.is_running() else f"exited with {self.process.exit_code}"


class Shell:
    def __init__(self, cwd: Path, spill_folder: Path) -> None:
        self.cwd, self.spill_folder = cwd, spill_folder
        self.jobs: dict[int, Job] = {}
        self.environment: dict[bytes, bytes] = {}
        self.numbers = itertools.count(1)
        self._remove_spills()

    def configure(self, pass_env: Sequence[str]) -> None:
        self.environment = without_keys(pass_env) | _NON_INTERACTIVE

    def start(
        self, command: str, prefix: Sequence[str] = (), env: Mapping[bytes, bytes] | None = None
    ) -> Job:
        if len(command.encode()) > MAX_COMMAND_BYTES or "\0" in command:
            raise ToolError("The command is too long or holds a NUL. Write it to a file first.")
        job = Job(next(self.numbers), command, self.spill_folder)
        argv = [*prefix, "bash", "-c", command]
        job.process = Process(argv, self.cwd, env or self.environment, job.add_output)
        return job

    def make_room(self) -> None:
        for job in list(self.jobs.values()):
            if len(self.jobs) >= _MAX_JOBS and not job.is_running():
                del self.jobs[job.number]
        if len(self.jobs) >= _MAX_JOBS:
            raise ToolError(f"{_MAX_JOBS} jobs are running. Stop some with the job tool first.")

    async def follow(self, job: Job, limit: anyio.CancelScope, show: Callable[[str], None]) -> bool:
        """Wait for the job's shell to exit, showing its output. False if time ran out."""
        live, loop = LiveText(), asyncio.get_running_loop()
        timer: asyncio.TimerHandle | None = None

        def flush(final: bool = False) -> None:
            nonlocal timer
            if timer:
                timer.cancel()
            timer = None
            if text := live.take(final):
                show(text)

        def on_output(data: bytes) -> None:
            nonlocal timer
            live.add(data)
            timer = timer or loop.call_later(_LIVE_SECONDS, flush)

        job.watcher = on_output
        try:
            with limit:
                await job.process.wait()
                job.add_output(b"")  # something it left running may hold the pipe open
                return True
            return False
        finally:
            job.watcher = None
            flush(final=True)

    def keep_if_running(self, job: Job) -> bool:
        """After its shell has exited, make a job of whatever that left running."""
        detaches = re.search(r"(?<![&>|])&(?![&>])", job.command)
        if (detaches or job.process.left_something()) and job.is_running():
            self.jobs[job.number] = job
            return True
        job.process.close()
        return False

    async def close(self) -> None:
        async with anyio.create_task_group() as stopping:
            for job in self.jobs.values():
                stopping.start_soon(job.process.stop)
        self._remove_spills()

    def _remove_spills(self) -> None:
        if self.spill_folder.is_dir():
            for path in self.spill_folder.iterdir():
                path.unlink(missing_ok=True)
