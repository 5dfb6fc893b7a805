"""A Harbor environment with no container engine: this machine's programs, read-only, in bubblewrap.

It builds no image, so it serves only to check the adapter.
"""

import asyncio
import json
import os
import shutil
import signal
from pathlib import Path
from subprocess import DEVNULL, PIPE

from harbor.environments.base import BaseEnvironment, ExecResult

_OWN = ("app", "dev", "installed-agent", "logs", "proc", "run", "solution", "tests")
_INHERITED = ("PATH", "UV_FIND_LINKS", "UV_OFFLINE")


class Namespaces(BaseEnvironment):
    _holder = None

    @staticmethod
    def type():
        return "namespaces"

    def _validate_definition(self):
        """There is no Dockerfile to look for."""

    async def start(self, force_build):
        command = ["bwrap", "--unshare-pid", "--die-with-parent", "--info-fd", "1"]
        for path in Path("/").iterdir():
            if path.name not in _OWN:
                command += ["--ro-bind-try", path, path]
        command += ["--proc", "/proc", "--dev", "/dev"]
        for folder in ("/app", "/run/home", "/logs/agent", "/logs/verifier", "/logs/artifacts"):
            command += ["--dir", folder]
        self._holder = await asyncio.create_subprocess_exec(
            *command, "sh", "-c", "echo >&2; exec sleep infinity", stdout=PIPE, stderr=PIPE
        )
        if complaint := (await self._holder.stderr.readline()).strip():
            raise RuntimeError(complaint.decode())
        self._first = json.loads(await self._holder.stdout.readuntil(b"}"))["child-pid"]

    async def stop(self, delete):
        if self._holder and self._holder.returncode is None:
            os.kill(self._first, signal.SIGKILL)  # and with it, all in its namespace
            await self._holder.wait()

    def _inside(self, path):
        return f"/proc/{self._first}/root{path}"

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._inside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._inside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._inside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._inside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        usual = {name: os.environ[name] for name in _INHERITED}
        process = await asyncio.create_subprocess_exec(
            *("nsenter", f"--target={self._first}", "--mount", "--pid", "--root"),
            *("env", f"--chdir={cwd or '/app'}", "bash", "-c", command),
            env={**usual, "HOME": "/run/home", "TMPDIR": "/run", **(self._merge_env(env) or {})},
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )
        out, errors = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(
            stdout=out.decode(), stderr=errors.decode(), return_code=process.returncode
        )
