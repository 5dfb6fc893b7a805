"""Gives a model real bugs to fix, and reports how many it solved, the tokens and the cost."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.bug_fixes import suite
from benchmarks.bug_fixes.attempt import attempt


def fetch(releases, folder):
    return {each: suite.unpack(each, Path(folder, each.sha256)) for each in set(releases)}


def prove(tasks, scratch):
    sources = fetch((release for task in tasks for release in (task.buggy, task.fixed)), scratch)
    unsound = 0
    for task in tasks:
        before, after = (suite.judge(task, sources[each]) for each in (task.buggy, task.fixed))
        sound = (before, after) == ((False, True), (True, True))
        unsound += not sound
        print(f"{task.name:22}{'sound' if sound else 'UNSOUND':9}", end="")
        print(f"{task.buggy.version}: {before}  {task.fixed.version}: {after}")
    return bool(unsound)


def row(name, solved, scores, note=""):
    costs = [score.cost for score in scores]
    cost = "unknown" if None in costs else f"${sum(costs):.4f}"
    tokens = [sum(s.input_tokens for s in scores), sum(s.output_tokens for s in scores)]
    seconds = sum(score.seconds for score in scores)
    return f"{name:22}{solved:>7}{tokens[0]:>12,}{tokens[1]:>10,}{cost:>10}{seconds:>9.1f}  {note}"


def run(tasks, scratch, given):
    out = given.out.resolve()
    if out.exists():
        raise SystemExit(f"{out} exists. Name a new folder.")
    usual = Path.home() / ".a3s" / "config.acl"
    config = given.config or (usual if usual.exists() else None)
    chosen = {name: getattr(given, name) for name in ("model", "effort", "max_cost")}
    flags = [f"--{k.replace('_', '-')}={v}" for k, v in chosen.items() if v is not None]
    # Either would take a try out of its own home, and the first would drop its deny rules.
    env = {k: v for k, v in os.environ.items() if k not in ("A3S_CONFIG_FILE", "A3S_SESSIONS_DIR")}
    settings = {"config": config and config.resolve(), "timeout": given.timeout, "flags": flags}
    sources = fetch((task.buggy for task in tasks), scratch)

    print(f"{'Task':22}{'Solved':>7}{'Input':>12}{'Output':>10}{'Cost':>10}{'Seconds':>9}  Stop")
    scores = []
    for task in tasks:
        scores.append(score := attempt(task, sources[task.buggy], out, env=env, **settings))
        print(row(task.name, "yes" if score.solved else "no", [score], score.stop), flush=True)
        saved = {**chosen, "scores": [each._asdict() for each in scores]}
        (out / "scores.json").write_text(json.dumps(saved, indent=2))
    print(row("All", f"{sum(score.solved for score in scores)}/{len(scores)}", scores))


def main():
    known = suite.load()
    parser = argparse.ArgumentParser(prog="benchmarks.bug_fixes", description=__doc__)
    parser.add_argument("tasks", nargs="*", help=f"by default all: {', '.join(known)}")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--out", type=Path, help="a new folder for the scores, work and sessions")
    what.add_argument("--prove", action="store_true", help="test both releases, with no model")
    parser.add_argument("--config", type=Path, default=os.environ.get("A3S_CONFIG_FILE"))
    parser.add_argument("--model")
    parser.add_argument("--effort")
    parser.add_argument("--max-cost", type=float, help="US dollars for each task")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each task")
    given = parser.parse_args()
    if unknown := [name for name in given.tasks if name not in known]:
        parser.error(f"no such task: {', '.join(unknown)}")
    if given.config and not given.config.is_file():
        parser.error(f"no such file: {given.config}")
    if not shutil.which("bwrap"):
        parser.error("install bubblewrap, which keeps the tests hidden")
    tasks = [known[name] for name in dict.fromkeys(given.tasks or known)]
    with tempfile.TemporaryDirectory() as scratch:
        return prove(tasks, scratch) if given.prove else run(tasks, scratch, given)


if __name__ == "__main__":
    sys.exit(main())
