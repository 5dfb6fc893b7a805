"""What MCP servers cost: `python -m benchmarks.mcp`, from `tests`."""

import statistics
import tempfile
import time
from pathlib import Path

import psutil

from support.mcp_servers import block, odd, sdk_over_http, settled
from support.scripted_model import call, say
from support.world import World

CALLS = 30


def measure(label, config, timed_call):
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder), cold=True)
        try:
            world.configure(config)
            agent = world.agent("--mode", "yolo")
            opened, pauses = time.monotonic(), []
            while time.monotonic() < opened + 1.5:  # while the servers start and list
                asked = time.monotonic()
                agent.request("session/set_mode", modeId="yolo")
                pauses.append(time.monotonic() - asked)
                time.sleep(0.005)
            if config:
                settled(agent)
            agent.prompt("Hi.", say("Hello."))
            memory = psutil.Process(agent.client.process.pid).memory_info().rss
            agent.do(*[timed_call] * CALLS)
            first, *later = world.model.requests
            rounds = [b.time - a.time for a, b in zip(later, later[1:], strict=False)]  # noqa: RUF007
            print(
                f"| {label} | {(opened - agent.client.started) * 1000:.0f} | {len(first.body):,} "
                f"| {memory / 2**20:.0f} | {statistics.median(rounds) * 1000:.1f} "
                f"| {max(pauses) * 1000:.0f} |"
            )
        finally:
            world.close()


if __name__ == "__main__":
    print("| Servers | Session open, ms | First request, B | MiB | Round, ms | Longest pause, ms |")
    print("|---|---|---|---|---|---|")
    measure("None (the round calls `ls`)", "", call("ls"))
    for count in (5, 500, 5000):
        measure(f"stdio, {count} tools", odd("s", f"many={count - 5}"), call("mcp__s__read"))
    with sdk_over_http() as addresses:
        measure("HTTP, 8 tools", block("s", url=addresses["newest"]), call("mcp__s__add", a=1, b=2))
