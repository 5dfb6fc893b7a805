"""What a version of a3s leaves on disk, as one JSON file that has no path of any machine.

PYTHONPATH=tests python -m support.stored_samples NAME

records one by using a3s. Add one when a format grows, and never change or remove an old one.
"""

import base64
import contextlib
import hashlib
import json
import sqlite3
import sys
import tempfile
from pathlib import Path

from agent_server.config.os_sign_in import SignIn
from agent_server.facts import types
from agent_server.facts.log import FactLog
from agent_server.remote.mcp.credentials import Client, Grant
from support.checking import judge_plays, verdict
from support.delegating import job, spawn
from support.folding import summarise_with
from support.scripted_model import call, say
from support.scripting import step, workflow
from support.world import World

FOLDER = Path(__file__).parents[1] / "fixtures" / "stored"
SITE = "https://example.invalid"
STEP = 'return (await ctx.tool("bash", {command: "echo step >> steps"})).exitCode'
WORKFLOW = workflow([step("one")], STEP, run_id="kept", allowed_tools=["bash"])
_DERIVED = ("/index/", "/run/", "/.git/", ".lock")


def restore(sample, world):
    for name, saved in json.loads(_swapped(sample.read_text(), _places(world))).items():
        (path := world.root / name).parent.mkdir(parents=True, exist_ok=True)
        if "sql" in saved:
            with contextlib.closing(sqlite3.connect(path)) as database:
                database.executescript("\n".join(saved["sql"]))
        elif "base64" in saved:
            path.write_bytes(base64.b64decode(saved["base64"]))
        else:
            path.write_text("\n".join(saved["lines"]))


def _places(world):
    """The hashes are worked out here, so that a change to how folders are named is noticed."""

    def key(*parts):
        text = str(parts[0]) if len(parts) == 1 else json.dumps(parts, default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    tasks = world.work / "tasks.jsonl"
    task = key(key(world.work, tasks, '["Look", "a", "explore", null, null]'), 1)
    places = {"@ROOT@": str(world.root), "@MODEL@": world.model.url}
    return places | {"@WORK@": key(world.work), "@TASKS@": key(tasks), "@TASK@": task}


def _swapped(text, pairs):
    for old, new in pairs.items():
        text = text.replace(old, new)
    return text


def _saved(path):
    if path.suffix == ".db":
        with contextlib.closing(sqlite3.connect(path)) as database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            return {"sql": [*database.iterdump(), f"PRAGMA user_version = {version};"]}
    try:
        return {"lines": path.read_bytes().decode().split("\n")}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(path.read_bytes()).decode()}


def _converse(world):
    agent = world.agent(permission="allow_always")
    plan = call("update_plan", plan=[{"content": "Edit the notes", "status": "completed"}])
    agent.prompt("First question", plan, call("bash", command="touch made"), say("First answer."))
    agent.choose("mode", "yolo")
    agent.do(call("task", **job("explore", "A")), say("The child's report."))
    world.model.routes = {"job B": [say("The spawned one's report.")]}
    agent.do(spawn("explore", "B"), call("agent_wait"))
    agent.do(WORKFLOW, call("snapshot", action="create", name="start"))
    summarise_with(world, lambda number: "The summary.")
    agent.prompt("/compact", say("Folded."))
    edit = call("edit", file_path="notes.txt", old_string="old", new_string="new")
    agent.prompt("Last question", edit, say(["Last ", "answer."], interval=0.3))
    for command in ("/undo", "/redo", "/rename A sample", "/memory add The user likes tea"):
        agent.prompt(command)
    agent.request("session/close")
    with contextlib.closing(FactLog(world.log_of(agent.session))) as log:
        for fact in (  # those that need a service, or a long story
            types.Retraction(["nothing"], "[Left out.]"),
            types.Budget(1_000_000),
            types.Roots([str(world.root / "tmp")]),
            types.Untrusted(SITE),
            types.Developing(),
            types.ViewLink(f"{SITE}/view"),
            types.GoalSet("Tidy the notes"),
            types.GoalStep("paused", 1, "Not yet."),
        ):
            log.append(fact)


def _use_everything(world):
    world.write("notes.txt", "old\n")
    world.write(".a3s/config.acl", 'permissions { allow = ["bash(make lint)"] }\n')
    world.write("tasks.jsonl", '{"id": "a", "prompt": "Look", "agent": "explore"}\n')
    world.model.play([say("The task's result."), say("The loop's report.")])
    assert world.run("trust").returncode == world.run("batch", "tasks.jsonl").returncode == 0
    judge_plays(world, verdict("yes"))
    assert world.run("loop", "init", "tidy").returncode == 0
    assert world.run("loop", "run", "tidy").returncode == 0
    _converse(world)
    sign_in = SignIn(SITE, "sample-os-token", 1, "sample-os-renewal", "Bearer", 2, "sample")
    (world.home / ".a3s/os-auth.json").write_text(json.dumps({"sessions": [sign_in._asdict()]}))
    client = Client(f"{SITE}/token", SITE, "id")._asdict()
    grant = Grant(client, "sample-mcp-token", "sample-mcp-renewal", 2.0, "all")._asdict()
    (tokens := world.home / ".a3s/mcp-tokens").mkdir()
    name = hashlib.sha256(SITE.encode()).hexdigest()[:32]
    (tokens / f"{name}.json").write_text(json.dumps(grant))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(World(Path(folder), cold=True)) as world,
        open(FOLDER / f"{sys.argv[1]}.json", "x") as sample,
    ):
        _use_everything(world)
        paths = (p for p in sorted(world.root.rglob("*")) if p.is_file())
        kept = (p for p in paths if not any(part in str(p) for part in _DERIVED))
        text = json.dumps({str(p.relative_to(world.root)): _saved(p) for p in kept}, indent=1)
        print(_swapped(text, {new: old for old, new in _places(world).items()}), file=sample)
