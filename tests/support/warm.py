"""Run `a3s` in a process forked from a parent that has already done the slow imports.

The process is real, and has its own environment, folder, session, streams and exit code.
As a program, this file is that parent; it ends when its socket is closed.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time

# None of these may read the environment when it is imported.
PRELOADED = """
    terminal_client.cli terminal_client.run terminal_client.headless terminal_client.one_command
    agent_server.main anyio._backends._asyncio httpx httpcore psutil sqlite3 yaml wcmatch.glob
    jsonschema difflib
    agent_server.policy.commands agent_server.policy.readonly agent_server.policy.changes
    agent_server.tools.shell agent_server.tools.editing agent_server.tools.reading
    agent_server.tools.searching agent_server.workspace.sandbox.sandbox
    agent_server.workspace.undo.watcher agent_server.models.stream agent_server.models.chat
    agent_server.fronts.lsp.server
""".split()  # noqa: SIM905
_ENVIRONMENT = {"LANG": "C.UTF-8"}
_READ_BY_PYTHON = ("PYTHON", "LANG", "LC_", "TZ", "LD_")
_lock = threading.Lock()


def suits(env):
    """False if Python itself would start differently in this environment."""
    return {name: env[name] for name in env if name.startswith(_READ_BY_PYTHON)} == _ENVIRONMENT


class Process:
    """What tests use of `subprocess.Popen`. Each stream is a file, or `subprocess.PIPE`."""

    def __init__(self, command, *, cwd, env, stdin, stdout, stderr):
        self.args, self.returncode = command, None
        with contextlib.ExitStack() as theirs:
            if stdin == subprocess.PIPE:
                stdin, self.stdin = _pipe()
                theirs.enter_context(stdin)
            if stdout == subprocess.PIPE:
                self.stdout, stdout = _pipe()
                theirs.enter_context(stdout)
            start = {"command": [*map(str, command)], "cwd": str(cwd), "env": env}
            self.pid = _ask(start, [stream.fileno() for stream in (stdin, stdout, stderr)])

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask({"poll": self.pid})
        return self.returncode

    def wait(self, timeout=60):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.005)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _pipe():
    return [open(end, mode, 0) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True)]  # noqa: SIM115


@functools.cache
def _parent():
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", __file__]
        parent = subprocess.Popen(command, stdin=theirs, cwd="/", env=_ENVIRONMENT)
    atexit.register(parent.wait)
    atexit.register(ours.close)
    return ours


def _ask(request, descriptors=()):
    with _lock:
        socket.send_fds(_parent(), [json.dumps(request).encode()], descriptors)
        return json.loads(_parent().recv(64))


def _serve(tests):
    """Returns only in a child, with what it is to run."""
    while True:
        message, descriptors, *_ = socket.recv_fds(tests, 1 << 20, 3)
        if not message:
            os._exit(0)
        request = json.loads(message)
        if "poll" in request:
            ended, status = os.waitpid(request["poll"], os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if ended else None
        elif answer := os.fork():
            while os.getsid(answer) != answer:  # or a signal to its group could miss it
                time.sleep(0.0002)
        else:
            os.setsid()
            return request, descriptors
        for descriptor in descriptors:
            os.close(descriptor)
        tests.sendall(json.dumps(answer).encode())


def _main():
    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()
    with socket.socket(fileno=os.dup(0)) as tests:
        request, descriptors = _serve(tests)
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    # Python's own remember what kind of file the parent had.
    sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv = request["command"]
    sys.exit(sys.modules["terminal_client.cli"].main())


if __name__ == "__main__":
    _main()
