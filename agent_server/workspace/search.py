"""Find files and lines: with ripgrep when it is on PATH, else with our own scan in its place."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import anyio

from agent_server.errors import ToolError
from agent_server.workspace.processes import Process

_SECONDS = 30
_RG_OPTIONS = ["--no-config", "--hidden", "--glob=!.git", "--no-require-git", "--null"]
_RG_LINES = ["-nH", "--no-heading", "--no-context-separator", "--crlf", "--max-columns=400"]
_HIT = re.compile(r"(/[^\0]*)\0(\d+)([:-])(.*)", re.DOTALL)


class Hit(NamedTuple):
    path: str
    line: int
    is_match: bool  # otherwise it is context
    text: str


class Search:
    """One search below `start`. `caveat` says why the results may not be all there is."""

    def __init__(
        self,
        start: Path,
        glob: str | None,
        shows: Callable[[str], bool],
        env: Mapping[bytes, bytes],
    ) -> None:
        self.caveat = ""
        self.withheld: set[str] = set()
        self._start, self._glob, self._shows, self._env = start, glob, shows, env
        self._matches_glob = _glob_matcher(glob, start) if glob and start.is_dir() else None
        self._complaints: list[str] = []

    async def files(self, limit: int) -> list[str]:
        found: list[str] = []

        def take(record: str) -> bool:
            path = record.rpartition("\n")[2] if not record.startswith("/") else record
            if path != record:
                self._complaints.append(record.removesuffix(path))
            if path and self._wanted(path):
                found.append(path)
            return len(found) < limit

        await self._run(["--files"], b"\0", take)
        return found

    async def lines(self, pattern: str, ignore_case: bool, context: int, limit: int) -> list[Hit]:
        hits: list[Hit] = []

        def take(record: str) -> bool:
            if not (hit := _HIT.fullmatch(record)):
                self._complaints.append(record)
            elif self._wanted(hit[1]):
                hits.append(Hit(hit[1], int(hit[2]), hit[3] == ":", hit[4].rstrip("\r")))
            return len(hits) < limit

        options = [*_RG_LINES, "--max-columns-preview", f"--context={context}"]
        await self._run([*options, *["-i"] * ignore_case, f"--regexp={pattern}"], b"\n", take)
        if self.caveat.startswith("regex"):
            raise ToolError(
                f"The pattern is not valid. Escape ( [ {{ . + * ? with \\.\n{self.caveat}"
            )
        return sorted(hits)

    def _wanted(self, path: str) -> bool:
        if self._matches_glob and not self._matches_glob(path):
            return False
        if shown := self._shows(path):
            return shown
        self.withheld.add(path)
        return False

    async def _run(self, options: list[str], end: bytes, take: Callable[[str], bool]) -> None:
        rest, full = b"", False

        def on_output(data: bytes) -> None:
            nonlocal rest, full
            *records, rest = (rest + data).split(end)
            full = full or not all(take(record.decode(errors="replace")) for record in records)
            if full:
                waiting.cancel()

        argv = [*self._program(), *options, "--", str(self._start)]
        with anyio.move_on_after(_SECONDS) as waiting:
            process = Process(argv, Path("/"), self._env, on_output)
            try:
                await process.wait()
            finally:
                await process.stop() if process.exit_code is None else process.close()
        complaints = "\n".join([*self._complaints[:6], rest.decode(errors="replace")]).strip()
        if full:
            self.caveat = "There is more. Narrow the pattern, path or glob."
        elif waiting.cancelled_caught:
            self.caveat = f"The search was stopped after {_SECONDS} s. Narrow it."
        else:
            self.caveat = complaints.removeprefix("rg: ")[:1000]

    def _program(self) -> list[str]:
        if ripgrep := shutil.which("rg"):
            # A type, unlike ripgrep's own --glob, leaves ignore files in force.
            name = re.fullmatch(r"(?:[^{]*/)?(\*\.[\w.]+)", self._glob or "")
            only = [f"--type-add=wanted:{name[1]}", "--type=wanted"] if name else []
            return [ripgrep, *_RG_OPTIONS, *only]
        # In a process of its own, so that a runaway pattern can be stopped.
        return [sys.executable, "-P", "-m", "agent_server.workspace.scan"]


def _glob_matcher(pattern: str, start: Path) -> Callable[[str], bool]:
    from wcmatch import glob

    prefix = os.path.join(start, "")
    flags = (
        glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE | glob.NEGATE | glob.NEGATEALL
    )
    matcher = glob.compile(pattern.removeprefix(prefix).removeprefix("./"), flags=flags)
    return lambda path: matcher.match(path.removeprefix(prefix))
