"""`kill -9` at seeded random points of mixed work. Each next server takes the session up again.

PYTHONPATH=tests python -m benchmarks.kills [KILLS [SEED]]
"""

import collections
import contextlib
import os
import random
import signal
import sys
import time

import psutil

from benchmarks.mixed_work import KINDS, project
from benchmarks.rig import isolate
from support.acp_client import AcpError, Reply
from support.delegating import worktrees
from support.folding import turns
from support.scripted_model import say
from support.turns import assert_valid
from support.world import eventually

KILLS_A_SESSION = 25
VERSIONS = {"1\n", *(f"value = {n}\n" + "# filler\n" * 200 for n in (1, 2))}


def processes_in(world):
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [process] * process.cwd().startswith(str(world.root))
    return found


def kill_in_a_turn(world, agent, dice, number):
    """After some of the turn's updates and a moment more. Returns all that was sent by then."""
    client, kinds = agent.client, dice.sample(KINDS, 3)
    script = [step for n, kind in enumerate(kinds) for step in kind(world, 3 * number + n)]
    first = len(client.updates)
    request = agent.start(f"Turn {number}.", *script, say(f"Done {number}."))
    last = first + dice.randrange(5 * len(script) + 6)

    def answered():
        answers = [m for m in client.received if m.get("id") == request and "method" not in m]
        assert all("result" in each for each in answers), answers
        return bool(answers)

    client.wait_until(lambda: len(client.updates) >= last or answered())
    time.sleep(dice.random() ** 2 * 0.03)
    os.kill(client.process.pid, signal.SIGKILL)  # the server alone: its children must follow it
    with contextlib.suppress(AcpError):
        client.wait_until(lambda: False)
    eventually(lambda: not processes_in(world))
    return Reply({}, 0, 0, client.updates[first:]), answered()


def check_files(world, shown):
    for path in world.work.glob("made*"):
        assert path.read_text() in VERSIONS, f"{path.name} is torn"
    for done in (each for each in shown.calls if each["status"] == "completed"):
        for diff in (each for each in done.get("content", []) if each["type"] == "diff"):
            if not done["title"].startswith("["):  # a child's is in its worktree
                with open(diff["path"]) as file:
                    assert "value = 1" in diff["newText"] or file.read().startswith(diff["newText"])
    assert not [*world.work.glob(".a3s-*")], "a temporary file is left"
    runs = world.work / "runs"
    ran = runs.read_text().split() if runs.exists() else []
    assert len(ran) == len(set(ran)), "a command ran twice"


def one_session(world, dice, kills, seen):
    agent, finished, texts = world.agent("--mode", "yolo"), {}, []
    for number in range(kills):
        shown, answered = kill_in_a_turn(world, agent, dice, number)
        agent.client.close()
        texts += [f"Done {number}."] * answered
        ended = (each for each in shown.calls if each["status"] in ("completed", "failed"))
        finished |= {c["toolCallId"]: c["status"] for c in ended if not c["title"].startswith("[")}
        running = [each for each in shown.calls if each["status"] in ("pending", "in_progress")]
        seen["after the turn" if answered else running[0]["kind"] if running else "between"] += 1

        agent = world.agent("--mode", "yolo", load=agent.session)
        replayed = {each["toolCallId"]: each["status"] for each in agent.replay.calls}
        lost = dict(finished.items() - replayed.items())
        assert not lost, [each for each in shown.calls if each["toolCallId"] in lost]
        assert set(replayed.values()) <= {"completed", "failed"}
        assert all(text in agent.replay.text for text in texts), "an answer was lost"
        assert not shown.calls or f"Turn {number}." in str(agent.replay.updates[-99:])
        world.model.routes = {}
        assert agent.prompt("Go on.", say(f"Went on {number}.")).stop == "end_turn"
        texts.append(f"Went on {number}.")
        assert_valid(turns(world)[-1])
        check_files(world, shown)
    agent.prompt("/worktree")  # keeps the changes of those that a crash left, and removes them
    agent.client.close()
    seen["folds"] += world.log_of(agent.session).read_bytes().count(b'"type":"Fold"')
    assert not worktrees(world), worktrees(world)


if __name__ == "__main__":
    isolate()
    kills, seed = [*map(int, sys.argv[1:]), *(500, 1)[len(sys.argv) - 1 :]]
    dice, seen = random.Random(seed), collections.Counter()
    for done in range(0, kills, KILLS_A_SESSION):
        with project(cold=False) as world:
            one_session(world, dice, now := min(KILLS_A_SESSION, kills - done), seen)
        print(f"{done + now} kills: {dict(seen)}", flush=True)
