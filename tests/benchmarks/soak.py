"""One server under mixed work for a long time: do memory, descriptors, threads or processes grow?

PYTHONPATH=tests python -m benchmarks.soak [SECONDS [SHARE]]

SHARE is the part of one core that the work may use, the scripted model's included.
"""

import collections
import random
import sys
import time

import psutil

from benchmarks.mixed_work import KINDS, project
from benchmarks.rig import isolate, tree_cpu
from support.scripted_model import call, say
from support.turns import SLOW_WORDS, wait_for_file
from support.world import Agent

SAMPLES = 20
TURNS_A_SESSION = 12
ROOM = {"MiB": 5, "descriptors": 2, "threads": 4, "processes": 0}  # pools come and go


def turn(world, agent, dice, number):
    """Returns what kind it was."""
    client = agent.client
    kind = dice.choice([*KINDS, "cancelled stream", "cancelled command"])
    if callable(kind):
        ended = agent.do(*kind(world, number))
        assert ended.stop == "end_turn" and set(ended.statuses) == {"completed"}, ended.calls
        return kind.__name__
    if kind == "cancelled stream":
        request = agent.start("Talk.", SLOW_WORDS)
        client.wait_until(lambda: any(update.text for update in client.updates))
    else:
        request = agent.start("Wait.", call("bash", command="echo $$ > made.pid; sleep 600"))
        wait_for_file(client, world.work / "made.pid")
    client.cancel(agent.session)
    assert client.wait(request).stop == "cancelled"
    return kind


def forget(world, client):
    """What the test's client and model have recorded, and the files of the last turn."""
    for record in (client.updates, client.received, client.methods, world.model.requests):
        record.clear()
    for path in world.work.glob("made*"):
        path.unlink()


def sample(server):
    children = server.children(recursive=True)
    figures = server.memory_info().rss / 2**20, server.num_fds(), server.num_threads()
    return dict(zip(ROOM, (*figures, len(children)), strict=True))


def soak(world, seconds, share):
    """One session lasts throughout. Beside it, others are opened, closed and loaded again."""
    lasting, dice, done = world.agent("--mode", "yolo"), random.Random(1), collections.Counter()
    client, samples = lasting.client, []
    server, began, closed = psutil.Process(client.process.pid), time.monotonic(), None
    while (spent := time.monotonic() - began) < seconds:
        passing = Agent(world.model, client, closed if dice.random() < 0.3 else None)
        for _ in range(TURNS_A_SESSION):
            done[turn(world, dice.choice([lasting, passing]), dice, done.total())] += 1
            forget(world, client)
            used = tree_cpu() + time.process_time()
            time.sleep(max(0, began + used / share - time.monotonic()))
        passing.prompt("Bye.", say("Bye."))
        passing.request("session/close")
        closed = passing.session
        if spent >= seconds * len(samples) / SAMPLES:
            samples.append(sample(server))
            shown = ", ".join(f"{value:.4g} {name}" for name, value in samples[-1].items())
            print(f"{time.monotonic() - began:5.0f} s, {done.total()} turns: {shown}", flush=True)
    folds = world.log_of(lasting.session).read_bytes().count(b'"type":"Fold"')
    print(f"{dict(done)}; {folds} folds in the lasting session")
    print(f"{100 * used / (time.monotonic() - began):.1f}% of a core")
    return samples


def growth(samples):
    """From the second quarter, when all code has loaded, to the last."""
    quarter = max(1, len(samples) // 4)
    early, late = samples[quarter : 2 * quarter], samples[-quarter:]
    return {name: max(s[name] for s in late) - max(s[name] for s in early) for name in ROOM}


if __name__ == "__main__":
    isolate()
    seconds, share = [*map(float, sys.argv[1:]), *(3600, 0.035)[len(sys.argv) - 1 :]]
    with project() as world:
        grown = growth(soak(world, seconds, share))
    print("Growth:", ", ".join(f"{value:+.2g} {name}" for name, value in grown.items()))
    leaks = [name for name in ROOM if grown[name] > ROOM[name]]
    print(f"NOT FLAT: {', '.join(leaks)}" if leaks else "Flat.")
    sys.exit(bool(leaks))
