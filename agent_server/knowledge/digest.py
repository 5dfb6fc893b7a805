"""What a model is shown of sessions, so that it can say what is worth remembering."""

import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from anyio.from_thread import check_cancelled

from agent_server.config.merged import Config
from agent_server.knowledge import history, transcript
from agent_server.knowledge.words import clipped

_LONGEST = {"user": 1000, "agent": 600, "failure": 400}
_LEAST_PROMPTS, _LEAST_CALLS, _LEAST_CHARACTERS = 3, 8, 600
_MOST_SESSIONS, _DAY = 12, 86400


class Digest(NamedTuple):
    text: str
    substantial: bool
    untrusted: bool


def of_session(log: Path, most: int, since: float = 0) -> Digest:
    """The talk and the failed calls. Files and successful output, which anyone may have written,
    are left out. If it is too long, the newest of the user's words stay the longest."""
    about, messages = transcript.whole(log)
    kept: dict[bool, deque[tuple[int, str]]] = {True: deque(maxlen=200), False: deque(maxlen=200)}
    prompts = calls = 0
    last_calls, after_failure = "", False
    for each in (message for message in messages if message.at >= since):
        check_cancelled()
        prompts, calls = prompts + (each.who == "user"), calls + (each.who in ("result", "failure"))
        line = clipped(each.said, _LONGEST[each.who]) if each.who in _LONGEST else ""
        if each.who == "failure":
            line, after_failure = f"{last_calls} gave: {line}", True
        elif each.who == "agent":
            last_calls = clipped(each.extra, 200)
            line += f" Then tried: {last_calls}" * (after_failure and bool(last_calls))
            after_failure = False
        if line:
            kept[each.who == "user"].append((each.place, f"{each.who}: {line.strip()}"))
    chosen = _newest(kept[True], most // 2)
    chosen += _newest(kept[False], most - sum(len(line) + 1 for _, line in chosen))
    text = "\n".join(line for _, line in sorted(chosen))
    busy = prompts >= _LEAST_PROMPTS or calls >= _LEAST_CALLS
    return Digest(text, busy and len(text) >= _LEAST_CHARACTERS, "untrusted" in about)


def of_the_day(config: Config, most: int) -> list[Digest]:
    """Of the workspace's newest sessions, what happened in the last 24 hours."""
    since = time.time() - _DAY
    recent = [(stat.st_mtime, path) for path, stat in history.logs(config) if stat.st_mtime > since]
    found: dict[Digest, None] = {}  # a fork that has not gone on repeats its original
    for _, path in sorted(recent, reverse=True):
        if (digest := of_session(Path(path), most, since)).text:
            found[digest] = None
        if len(found) == _MOST_SESSIONS:
            break
    return [*found][::-1]


def _newest(lines: deque[tuple[int, str]], room: int) -> list[tuple[int, str]]:
    taken = []
    for place, line in reversed(lines):
        if (room := room - len(line) - 1) < 0:
            break
        taken.append((place, line))
    return taken
