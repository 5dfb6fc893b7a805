"""One try at one task, by an a3s that can see neither the answers nor the other tries."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.bug_fixes.suite import judge
from benchmarks.spending import spending

_CHECKOUT = Path(__file__).resolve().parents[3]
_PROMPT = "This folder holds the Python package {package}. Fix this bug in it.\n\n{statement}"
# The fixed release is one download away, whatever the user's own config allows.
_OFFLINE = 'permissions { deny = ["host(*)", "bash_outside", "web_*", "browser", "mcp__*"] }\n'
_GRACE_SECONDS = 60


class Score(NamedTuple):
    task: str
    solved: bool
    stop: str  # the turn's stop reason, or its error
    input_tokens: int
    output_tokens: int
    cost: float | None  # None if the model has no prices
    seconds: float
    models: list[str]  # all that answered, a fallback included


def attempt(task, source, out, *, config, timeout, env, flags=()):
    """Works on a copy of `source` in `out/NAME`, which keeps the events and the session."""
    own = out / task.name
    work, home = own / "work", own / "home"
    shutil.copytree(source, work)
    for folder in (own / ".a3s", home / ".a3s"):
        folder.mkdir(mode=0o700, parents=True)
    (own / ".a3s" / "config.acl").write_text(_OFFLINE)
    _commit(work)

    command = ["bwrap", "--dev-bind", "/", "/"]
    users_own = Path(env["HOME"], ".a3s")  # under another home, a3s no longer guards it
    for folder in filter(os.path.isdir, (task.tests.parent, *_history(), users_own, out)):
        command += ["--tmpfs", folder]
    command += ["--bind", own, own, "--chdir", work, "--die-with-parent"]
    if config:  # mounted, so that no copy of a key is left among the results
        command += ["--ro-bind", config, home / ".a3s" / "config.acl"]
    command += [sys.executable, "-P", "-m", "terminal_client", "code", "exec", *flags]
    command += [f"--home={home}", "--mode=auto", "--format=jsonl", f"--timeout={timeout}"]
    command.append(_PROMPT.format(package=task.buggy.package, statement=task.statement))

    started = time.monotonic()
    done = subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=timeout + _GRACE_SECONDS
    )
    seconds = round(time.monotonic() - started, 1)
    (own / "events.jsonl").write_text(done.stdout)
    result = json.loads(done.stdout.rstrip().rpartition("\n")[2] or "{}")
    if "usage" not in result:  # a fault of the set-up must not pass for a score of zero
        raise SystemExit(f"The model never answered on {task.name}: {done.stderr.strip()}")
    usage, stop = result["usage"], result.get("error") or result["stopReason"]
    spent = usage["inputTokens"], usage["outputTokens"], usage.get("cost")
    models = sorted({each["model"] for each in spending(home / ".a3s" / "sessions")})
    return Score(task.name, all(judge(task, work)), stop, *spent, seconds, models)


def _commit(work):
    identity = ["-c", "user.name=a3s", "-c", "user.email=a3s@example.com"]
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Release"]):
        subprocess.run([shutil.which("git"), *words], cwd=work, env={}, check=True)


def _history():
    """This repository's git folder, if it has one, holds the hidden tests too."""
    git = ["git", "rev-parse", "--path-format=absolute", "--git-common-dir"]
    return subprocess.run(git, cwd=_CHECKOUT, capture_output=True, text=True).stdout.splitlines()
