"""Time terminal UIs through a pseudo-terminal.

    PEERS_DIR=~/peers PYTHONPATH=tests python -m benchmarks.terminal a3s pi opencode

Each key is a letter that nothing else prints, so its first appearance in the output is its echo.
"""

import argparse
import contextlib
import json
import statistics
import time
from collections import defaultdict
from pathlib import Path

import pexpect

from benchmarks.rig import Rig, end_tree, isolate, tree_cpu, tree_pss
from support.scripted_model import Turn

KEYS = [chr(code) for code in (*range(0x400, 0x482), *range(0x48A, 0x4D0))]
MESSAGES, FILES = 10_000, 100_000
PARAGRAPH = (
    "## Step\n\nThe **parser** reads `config.acl` once, and keeps what it found for the next "
    "turn, so that nothing is read twice.\n\n```python\ndef mean(values):\n"
    "    return sum(values) / len(values)\n```\n\n- one point\n- another\n\n"
)
# A program may wait for these, as a real terminal always answers.
ANSWERS = {
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b[c": b"\x1b[?62;22c",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x07",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x07",
}


class Terminal:
    def __init__(self, rig, *arguments):
        env = rig.env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        program, *rest = *rig.screen, *arguments
        self.started, self.output = time.monotonic(), b""
        self.process = pexpect.spawn(
            program, rest, cwd=rig.work, env=env, dimensions=(40, 120), echo=False
        )
        self.process.delaybeforesend = None

    def shows(self, text, seconds):
        """Whether it appears within that time, in the output since the last key."""
        deadline = time.monotonic() + seconds
        while text.encode() not in self.output and (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(pexpect.TIMEOUT):
                data = self.process.read_nonblocking(1 << 16, left)
                self.output = self.output[-4096:] + data
                self.process.send(b"".join(a for q, a in ANSWERS.items() if q in data))
        return text.encode() in self.output

    def rest(self, seconds):
        self.shows("never printed", seconds)

    def time(self, keys, text):
        self.output, began = b"", time.monotonic()
        self.process.send(keys)
        assert self.shows(text, 60), f"{text} did not appear: {self.output[-600:]}"
        return 1000 * (time.monotonic() - began)

    def usable(self):
        """Some programs drop what is typed early, so this types until a key shows."""
        while not self.shows("ə", 0.01):
            assert time.monotonic() - self.started < 60, self.output
            self.process.send("ə")
        return 1000 * (time.monotonic() - self.started)

    def clear_input(self):
        self.process.send("\x15")
        self.rest(0.3)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.close(force=True)
        end_tree()


def echo_while_streaming(rig, terminal):
    deltas = [PARAGRAPH[at : at + 6] for at in range(0, len(PARAGRAPH), 6)] * 50
    rig.play([Turn(["Opening\n\n", *deltas, "Finished"], interval=0.005)])
    terminal.time("Go on", "on")
    terminal.rest(0.2)
    terminal.time("\r", "Opening")
    times, began = [], time.monotonic()
    for key in KEYS:
        if time.monotonic() - began < len(deltas) * 0.005:
            times.append(terminal.time(key, key))
            terminal.rest(0.031)
    assert terminal.shows("Finished", 60)
    return times


def lap(rig, samples):
    with Terminal(rig) as terminal:
        samples["launch, ms"].append(terminal.usable())
        terminal.rest(3)
        terminal.clear_input()
        samples["PSS at the start, MiB"].append(tree_pss())
        samples["echo, ms"] += echo_while_streaming(rig, terminal)
        terminal.rest(2)
        before = tree_cpu()
        terminal.rest(2)
        samples["idle CPU, ms a second"].append(500 * (tree_cpu() - before))
        samples["PSS after the reply, MiB"].append(tree_pss())


def long_session(rig):
    """One real turn, repeated in its log."""
    with rig.start() as client:
        client.initialize()
        rig.play([Turn(PARAGRAPH + "Saved")])
        client.prompt(session := client.new_session(), "What does the parser do?")
    log = next(Path(rig.env["HOME"]).rglob(f"{session}.jsonl"))
    facts = [*map(json.loads, log.read_text().splitlines())]
    turn = [fact for fact in facts if fact["type"] in ("UserMessage", "Reply", "TurnEnd")]
    with log.open("a") as file:
        for number in range(1, MESSAGES // 2):
            for fact in turn:
                renamed = {"id": f"{fact['id']}-{number}"} if "id" in fact else {}
                print(json.dumps(fact | renamed), file=file)
    return session


def large_inputs(rig, samples):
    with Terminal(rig, "resume", long_session(rig)) as terminal:
        assert terminal.shows("Saved", 60)
        samples["long session: resume, ms"].append(1000 * (time.monotonic() - terminal.started))
        terminal.rest(2)
        samples["long session: echo, ms"] += echo_while_streaming(rig, terminal)
        samples["long session: PSS, MiB"].append(tree_pss())
    for number in range(FILES):
        folder = rig.work / f"package{number % 97}" / f"module{number % 13}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"source_{number}.py").touch()
    (rig.work / "package96" / f"{''.join(KEYS[:20])}_needle.py").touch()
    with Terminal(rig) as terminal:
        terminal.usable()
        terminal.rest(2)
        terminal.clear_input()
        samples["many files: first list, ms"].append(terminal.time("@", "f000.txt"))
        samples["many files: rarest match, ms"].append(terminal.time(KEYS[0], "needle"))
        for query in ("source_99999", "p9m1s77", "nothing-like-it"):
            terminal.clear_input()
            terminal.time("@", "f000.txt")
            samples["many files: echo, ms"] += [terminal.time(key, key) for key in query]
        samples["many files: PSS, MiB"].append(tree_pss())


def main():
    parser = argparse.ArgumentParser(description="Time terminal UIs.")
    parser.add_argument("agents", nargs="+", choices=("a3s", "pi", "opencode"))
    parser.add_argument("--repeat", type=int, default=3, help="laps (default 3)")
    args = parser.parse_args()
    isolate()
    with contextlib.ExitStack() as stack:
        rigs = {
            stack.enter_context(contextlib.closing(Rig(name))): defaultdict(list)
            for name in args.agents
        }
        for rig in rigs:
            with Terminal(rig) as warming_up:
                warming_up.usable()
                warming_up.rest(2)
        for _ in range(args.repeat):
            for rig, samples in rigs.items():
                lap(rig, samples)
        for rig, samples in rigs.items():
            if rig.name == "a3s":
                large_inputs(rig, samples)
            for metric, values in samples.items():
                p99 = sorted(values)[int(len(values) * 0.99)]
                tail = f" (p99 {p99:.1f} of {len(values)})" * ("echo" in metric)
                print(f"{rig.name}: {metric}: {statistics.median(values):.1f}{tail}")


if __name__ == "__main__":
    main()
