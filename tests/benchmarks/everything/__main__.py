"""Time every tool and command of the registries, through ACP, the command line and the screen.

    PYTHONPATH=tests python -m benchmarks.everything --size tenth full --only 'undo|edit'

Times are in milliseconds, of one run each. The growth is that of the CPU time between the last two
sizes. The exit code is 1 if something in a registry has neither a case nor a reason in cases.py.
"""

import argparse
import re
import resource
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing

from benchmarks.everything.cases import NOT_RUN, cases, left_out
from benchmarks.everything.inputs import SIZES, project, reset
from benchmarks.everything.interfaces import INTERFACES, NotTimed
from benchmarks.rig import end_tree, isolate
from support.world import A3S

STARTS = ["--version", "code config check", "code help", "code sessions", "code memory stats"]


def time_starts(world):
    def lap(words):
        cpu, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
        subprocess.run([A3S, *words], cwd=world.work, env=world.env, **streams, check=True)
        wall = time.monotonic() - began
        return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu

    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    for line in STARTS:
        laps = zip(*(lap(line.split()) for _ in range(3)), strict=True)
        wall, cpu = (1000 * statistics.median(each) for each in laps)
        print(f"  a3s {line}, started afresh: {wall:.0f} (CPU {cpu:.0f})", flush=True)


def measure(chosen, args):
    """Costs by case, interface and size; and by reason, what gave none."""
    costs, refused = defaultdict(lambda: defaultdict(dict)), defaultdict(dict)
    for size in args.size:
        with project(SIZES[size]) as world:
            print(f"{size}: {SIZES[size]}", flush=True)
            world.cold = args.cold
            for way in args.through:
                began, names = time.monotonic(), reset(world, SIZES[size])
                if way == "cli":
                    time_starts(world)
                with closing(INTERFACES[way](world, names)) as interface:
                    for number, case in enumerate(chosen):
                        try:
                            costs[number][way][size] = interface.time(case)
                        except NotTimed as why:
                            reason = " ".join(str(why).split())[:340]
                            refused[f"{way}: {reason}"][case.label] = None
                print(f"  {way} took {time.monotonic() - began:.0f} s", flush=True)
    return costs, refused


def report(chosen, costs, args):
    size, before = args.size[-1], args.size[-2:][0]
    ways = "".join(f"{way + ' (CPU)':>16}" for way in args.through)
    print(f"\n{'At ' + size:<34}{ways}  growth  stall: main, process, wall")
    rows = []
    for number, by_way in costs.items():
        cells = [by_way[way].get(size) for way in args.through]
        if first := next((each for each in by_way.values() if size in each), None):
            times = "".join(f"{c.wall:8.0f} ({c.cpu:5.0f})" if c else f"{'-':>16}" for c in cells)
            growth = max(1, first[size].cpu) / max(1, first.get(before, first[size]).cpu)
            row = f"{chosen[number].label[:33]:<34}{times}{growth:7.1f}x{first[size].stall}"
            rows.append((first[size].cpu, row))
    print(*(row for _, row in sorted(rows, reverse=True)), sep="\n")


def main():
    parser = argparse.ArgumentParser(description="Time every tool and command.")
    parser.add_argument("--size", nargs="+", choices=SIZES, default=["tenth"])
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=[*INTERFACES])
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--cold", action="store_true", help="start each process afresh")
    args = parser.parse_args()
    chosen = [case for case in cases() if re.search(args.only, case.label)]
    isolate()
    try:
        costs, refused = measure(chosen, args)
    finally:
        end_tree()
    report(chosen, costs, args)
    for name, why in NOT_RUN.items():
        if re.search(args.only, name):
            refused[why][name] = None
    print("\nNot timed:", *(f"{', '.join(n)}\n    {why}" for why, n in refused.items()), sep="\n")
    if missing := left_out():
        sys.exit(f"These need a case or a reason in cases.py: {', '.join(missing)}")


main()
