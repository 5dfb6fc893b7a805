"""The user's coding agents and what they run, with a short history of each."""

import contextlib
import os
import threading
from collections import deque
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.session.presence import holders

if TYPE_CHECKING:
    import psutil

_AGENTS = {"a3s", "terminal_client", "claude", "codex", "opencode", "pi", "gemini", "aider"}
_BARS = "▁▂▃▄▅▆▇█"
_SAMPLES, _MOST_LISTED = 12, 200
_seen: "dict[psutil.Process, deque[tuple[float, int]]]" = {}  # CPU in percent, and memory
_sampling = threading.Lock()


@command("top")
async def top(ctx: CommandContext) -> views.Table:
    """Show coding agents' processes, with CPU and memory."""
    if not _seen:  # CPU use is the difference between two looks
        await anyio.to_thread.run_sync(_sample)
        await anyio.sleep(0.1)
    columns = ["PID", "Process", "CPU %", "CPU trend", "MiB", "Memory trend", "Sessions"]
    held, rows = holders(ctx.places.user_dir).values(), await anyio.to_thread.run_sync(_sample)
    for row in rows:
        row.append("; ".join(f"{h.session} ({h.state})" for h in held if str(h.pid) == row[0]))
    return {**views.table(columns, rows), "refresh": 1}


def _sample() -> list[list[str]]:
    with _sampling:
        return _measure(_families())[:_MOST_LISTED]


def _families() -> "dict[psutil.Process, str]":
    """Each agent, and indented after it, what it has started."""
    import psutil

    families: dict[psutil.Process, str] = {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.uids().real == os.getuid() and (name := _agent_name(process.cmdline())):
                families[process] = "  " * (process in families) + name
                families.update(
                    (c, f"  {c.name()}") for c in process.children(True) if c not in families
                )
    return families


def _measure(families: "dict[psutil.Process, str]") -> list[list[str]]:
    import psutil

    for gone in _seen.keys() - families.keys():
        del _seen[gone]
    for process in families:
        _seen.setdefault(process, deque(maxlen=_SAMPLES))
    rows = {}
    for process, samples in _seen.items():  # these objects remember their last CPU times
        with contextlib.suppress(psutil.Error):
            samples.append((process.cpu_percent(), process.memory_info().rss))
            cpu, memory = zip(*samples, strict=True)
            figures = f"{cpu[-1]:.1f}", _spark(cpu, 100), f"{memory[-1] >> 20}", _spark(memory, 0)
            rows[process] = [str(process.pid), families[process], *figures]
    return [rows[process] for process in families if process in rows]


def _agent_name(words: list[str]) -> str | None:
    """Never the arguments, which may hold another program's secrets."""
    interpreted = bool(words) and os.path.basename(words[0]).lower().startswith(("python", "node"))
    candidates = [word for word in words[1:4] if not word.startswith("-")] if interpreted else words
    name = os.path.basename(candidates[0]) if candidates else ""
    if name in ("a3s", "terminal_client"):
        return "a3s server" if "acp" in words else "a3s"
    return name if name in _AGENTS else None


def _spark(values: tuple[float, ...], least_scale: float) -> str:
    scale = max(*values, least_scale, 1)
    return "".join(_BARS[round(value / scale * (len(_BARS) - 1))] for value in values)
