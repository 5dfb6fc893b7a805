"""A real Dask scheduler and its workers, on loopback, with a home, a key and a model of their own.

As a program, this file imports Dask once, forks the workers, and becomes the scheduler.
"""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys

WORKERS_KEY = "sk-workers-9876543210fedcba"
_QUIET = {"dashboard": False, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}


class Cluster:
    def __init__(self, world, workers=2, threads=2, tls=False):
        """`world` is the workers' own. Its config gets their key."""
        self.world, self.model, self.scratch = world, world.model, world.root / "tmp"
        self.configure()
        self._pem = world.root / "cluster.pem"
        if tls:
            import trustme

            authority = trustme.CA()
            authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
                self._pem
            )
            authority.cert_pem.write_to_path(self._pem, append=True)
        command = [sys.executable, "-P", __file__, str(workers), str(threads), str(self._pem)]
        self._process = subprocess.Popen(
            command, cwd=world.work, env=world.env, stdout=subprocess.PIPE, start_new_session=True
        )
        self.address, self.workers = json.loads(self._process.stdout.readline())
        self.scheduler = self._process.pid

    def configure(self, extra="", model=""):
        from support.world import KEY

        self.world.configure(extra, model=model)
        self.world.config.write_text(self.world.config.read_text().replace(KEY, WORKERS_KEY))

    def block(self, timeout=60):
        """For a user's config."""
        files = f'ca_file = "{self._pem}"\ncert_file = "{self._pem}"' * self._pem.exists()
        return f'cluster {{\nscheduler = "{self.address}"\ntimeout = {timeout}\n{files}\n}}\n'

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._process.stdout.close()


async def _work(address_from, threads, security):
    address = os.read(address_from, 200).decode()
    async with distributed.Worker(
        address, nthreads=threads, security=security, memory_limit=0, **_QUIET
    ) as worker:
        await worker.finished()


async def _schedule(pipes, security):
    protocol = "tls" if security else "tcp"
    async with distributed.Scheduler(port=0, protocol=protocol, security=security, **_QUIET) as it:
        for pipe in pipes.values():
            os.write(pipe, it.address.encode())
        while len(it.running) < len(pipes):
            await asyncio.sleep(0.02)
        print(json.dumps([it.address, [*pipes]]), flush=True)
        await it.finished()


def _security(pem):
    if not os.path.exists(pem):
        return None
    files = {f"tls_{role}_cert": pem for role in ("scheduler", "worker", "client")}
    return distributed.Security(require_encryption=True, tls_ca_file=pem, **files)


if __name__ == "__main__":
    os.environ["DASK_LOGGING__DISTRIBUTED"] = "error"
    os.environ["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"
    import distributed

    import agent_server.jobs.cluster.guest  # noqa: F401

    count, threads, security, pipes = int(sys.argv[1]), int(sys.argv[2]), _security(sys.argv[3]), {}
    for _ in range(count):
        read_end, write_end = os.pipe()
        if not (pid := os.fork()):
            asyncio.run(_work(read_end, threads, security))
            os._exit(0)
        pipes[pid] = write_end
    asyncio.run(_schedule(pipes, security))
