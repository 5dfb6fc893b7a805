"""A throwaway home and project, in which the real `a3s` runs against the scripted model."""

import contextlib
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from support import warm
from support.acp_client import AcpClient, AcpError, start_cold
from support.conformance import check_conformance
from support.scripted_model import ScriptedModel, say

A3S = str(Path(sys.executable).with_name("a3s"))
PATH = "/usr/bin:/bin"
KEY = "sk-test-0123456789abcdef"
PATIENCE = 60  # seconds that a test waits for what must happen
DIALECTS = ["chat", "responses", "anthropic"]


def _has_sandbox():
    bwrap = shutil.which("bwrap", path=PATH)
    trial = [bwrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "true"]
    return bool(bwrap) and subprocess.run(trial, capture_output=True).returncode == 0


needs_sandbox = pytest.mark.skipif(not _has_sandbox(), reason="needs a working bubblewrap")


class World:
    """Nothing of the machine gets in: no variable, no home, no model server, no vendor's CLI."""

    def __init__(self, root, cold=False):
        self.cold = cold
        self.root = root.resolve()
        self.home, self.work, tmp = (self.root / name for name in ("home", "work", "tmp"))
        for folder in (self.home / ".a3s", self.work, tmp):
            folder.mkdir(parents=True)
        self.model = ScriptedModel()
        self._refusing = socket.socket()  # bound but not listening, so connections fail at once
        self._refusing.bind(("127.0.0.1", 0))
        self.dead_port = self._refusing.getsockname()[1]
        self.env = {
            "PATH": PATH,
            "HOME": str(self.home),
            "TMPDIR": str(tmp),
            "LANG": "C.UTF-8",
            "OLLAMA_HOST": f"127.0.0.1:{self.dead_port}",
            "A3S_ACCOUNT_PATH": str(self.root / "clis"),
            "LLAMA_ARG_PORT": str(self.dead_port),
        }
        self.config = self.home / ".a3s" / "config.acl"
        self.configure()
        self._clients = []

    def configure(self, extra="", *, api="chat", provider="", model=""):
        """Write the user's config. `extra`, `provider` and `model` are ACL for those levels."""
        self.config.write_text(f"""
            default_model = "mock/m"
            providers "mock" {{
              api      = "{api}"
              api_key  = "{KEY}"
              base_url = "{self.model.url}/v1"
              {provider}
              models "m" {{
                limit = {{ context = 200000, output = 8192 }}
                {model}
              }}
            }}
            {extra}
        """)

    def write(self, name, content):
        """A file in the project, byte for byte."""
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.work, env=self.env, text=True)

    def run(self, *arguments, stdin="", cwd=None, patience=PATIENCE):
        """`a3s code ARGUMENTS`, to its end."""
        command = [A3S, "code", *arguments]
        with _text_file() as given, _text_file() as out, _text_file() as errors:
            given.write(stdin)
            given.seek(0)
            streams = {"stdin": given, "stdout": out, "stderr": errors}
            process = self._start(command, cwd=cwd or self.work, env=self.env, **streams)
            try:
                code = process.wait(patience)
            finally:
                process.kill()
            out.seek(0)
            errors.seek(0)
            return subprocess.CompletedProcess(command, code, out.read(), errors.read())

    def server(self, *flags, cwd=None, permission="allow"):
        """A started server that has not been spoken to."""
        command = [A3S, "code", "acp", *flags]
        where = {"cwd": cwd or self.work, "env": self.env}
        client = AcpClient(command, permission=permission, start=self._start, **where)
        self._clients.append(client)
        return client

    def agent(self, *flags, capabilities=None, load=None, **options):
        """A server with one session: a new one, or with `load`, that saved one."""
        client = self.server(*flags, **options)
        client.initialize(capabilities)
        return Agent(self.model, client, load)

    def is_warm(self, env):
        return not self.cold and warm.suits(env)

    def log_of(self, session):
        return next((self.home / ".a3s" / "sessions").glob(f"*/{session}.jsonl"))

    def bar_the_doors(self):
        """No session that is open now can be joined, as if its holder were on another machine."""
        shutil.rmtree(self.home / ".a3s" / "run")

    def close(self):
        complaints = "".join(client.stderr() for client in self._clients)
        for client in self._clients:
            client.close()
        self.model.close()
        self._refusing.close()
        assert "Traceback" not in complaints, complaints
        for client in self._clients:
            check_conformance(client)

    def _start(self, command, **where):
        return (warm.Process if self.is_warm(self.env) else start_cold)(command, **where)


def _text_file():
    return tempfile.TemporaryFile("w+")


class Agent:
    def __init__(self, model, client, load=None):
        self.model, self.client = model, client
        self.replay = client.load_session(load) if load else None
        self.session = load or client.new_session()

    def prompt(self, text, *script):
        """One turn, in which the model plays `script`."""
        return self.client.wait(self.start(text, *script))

    def start(self, text, *script):
        self.model.play(script)
        return self.client.start_prompt(self.session, text)

    def do(self, *script):
        """A turn in which the model plays `script` and then finishes."""
        return self.prompt("Go.", *script, say("Done."))

    def result(self, turn):
        """What the model is told about the one call in `turn`."""
        self.do(turn)
        return tool_results(self.model.requests[-1])[-1]

    def request(self, method, **params):
        return self.client.request(method, {"sessionId": self.session, **params})

    def choose(self, option, value):
        return self.request("session/set_config_option", configId=option, value=value)


def tool_results(request):
    """The results in a Chat Completions request, oldest first."""
    return [m["content"] for m in request.json()["messages"] if m["role"] == "tool"]


def eventually(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def within_a_limit(story):
    """Run `story(seconds)`, in which something has to happen before a time limit of a3s ends.

    No limit is both quick and long enough for every machine, so a longer one follows a miss.
    """
    for seconds in (0.3, 3):
        with contextlib.suppress(AssertionError, AcpError, FileNotFoundError):
            return story(seconds)
    return story(20)


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
