"""What surrounds the transcript: header, footer, plan, queue, activity and sidebar."""

import os
import time

from terminal_client.screen.drawing.lines import (
    ACCENT,
    BLANK,
    BORDER,
    DIM,
    GREEN,
    MAGENTA,
    RED,
    YELLOW,
    Line,
    clip,
    length,
    safe,
    spread,
)
from terminal_client.screen.entries import Json
from terminal_client.screen.model import Model

MODE_COLOURS = {"plan": MAGENTA, "auto": GREEN, "yolo": RED}
STILL = bool(os.environ.get("A3S_REDUCED_MOTION")) or os.environ.get("TEXTUAL_ANIMATIONS") == "none"

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_STEPS = {"pending": ("", "○"), "in_progress": (f"{ACCENT} bold", "◐"), "completed": (DIM, "✓")}
_PINNED_STEPS, _PINNED_QUEUE = 5, 3
_HOME = os.path.expanduser("~")
_SEPARATOR = (BORDER, "  ·  ")
_TIPS = (
    ("/", "commands", "@", "mention a file"),
    ("!", "run a command", "Ctrl+J", "new line"),
    ("Shift+Tab", "change mode", "Esc", "interrupt"),
)


def header(model: Model, width: int) -> Line:
    at_home = f"{model.cwd}/".startswith(f"{_HOME}/")
    place = safe("~" + model.cwd[len(_HOME) :] if at_home else model.cwd)
    place = place if len(place) < width // 2 else "…" + place[-width // 2 :]
    left: Line = ((f"{ACCENT} bold", " a3s  "), ("", place))
    if branch := model.status.get("branch"):
        left += ((DIM, " on "), (MAGENTA, safe(branch)))
    room = max(1, width - length(left) - 6)
    title = (("", " "), *clip(((DIM, safe(model.title)),), room)) if model.title else BLANK
    line = (BORDER, " " + "─" * (width - length(left) - length(title) - 2))
    return clip((*left, line, *title), width)


def footer(model: Model, width: int) -> Line:
    if not model.options:
        return ((DIM, f" {model.connection}…"),)
    mode = model.options["mode"]
    left: Line = ((f"{MODE_COLOURS.get(mode, ACCENT)} bold", f" {mode}"), _SEPARATOR)
    left += (("", safe(model.options["model"])), _SEPARATOR, (DIM, model.options["effort"]))
    for badge in model.status.get("badges", []):
        left += (_SEPARATOR, (YELLOW, safe(badge)))
    used = model.context_used
    colour, filled = RED if used >= 0.9 else YELLOW if used >= 0.75 else ACCENT, round(used * 8)
    right: Line = (
        ("", " "),
        (colour, "━" * filled),
        (BORDER, "━" * (8 - filled)),
        (DIM, f" {used:.0%} "),
    )
    if cost := model.usage.get("cost"):
        right += ((DIM, f" ${cost['amount']:.2f} "),)
    return spread(left, right, width)


def welcome(width: int, height: int) -> list[Line]:
    rows: list[Line] = [((f"{ACCENT} bold", "a3s"), (DIM, "  What shall we work on?")), BLANK]
    rows += [
        (("bold", f"{a:<11}"), (DIM, f"{b:<17}"), ("bold", f"{c:<8}"), (DIM, d))
        for a, b, c, d in _TIPS
    ]
    margin = ("", " " * max(0, (width - 50) // 2))
    return [BLANK] * max(0, (height - len(rows)) // 2) + [(margin, *row) for row in rows]


def pinned(model: Model, width: int, scrolled: bool) -> list[Line]:
    """Between the transcript and the input."""
    rows: list[Line] = [BLANK]
    unfinished = [n for n, step in enumerate(model.plan) if step["status"] != "completed"]
    if unfinished and not (model.show_sidebar or model.focused):
        first = max(0, min(unfinished[0] - 1, len(model.plan) - _PINNED_STEPS))
        rows += [_step(step) for step in model.plan[first : first + _PINNED_STEPS]]
    rows += [
        ((DIM, " ↳ queued  "), ("", safe(p.text[:width]))) for p in model.queue[:_PINNED_QUEUE]
    ]
    if len(model.queue) > _PINNED_QUEUE:
        rows.append(((DIM, f" ↳ and {len(model.queue) - _PINNED_QUEUE} more"),))
    activity = _activity(model)
    if activity or scrolled:
        rows.append(spread(activity, ((ACCENT, "↓ Shift+End for the latest "),) * scrolled, width))
    return [clip(row, width) for row in rows]


def sidebar(model: Model) -> list[Line]:
    jobs = model.status.get("jobs", [])
    sections: dict[str, list[Line]] = {
        "Plan": [*map(_step, model.plan)],
        "Jobs": [
            ((GREEN if j["status"] == "running" else DIM, f" {j['id']} "), ("", safe(j["command"])))
            for j in jobs
        ],
        "Changed files": [
            (("", f" {safe(path)}"),) for path in model.status.get("changedFiles", [])[:100]
        ],
    }
    empty: list[Line] = [((DIM, " none"),)]
    return [
        row
        for name, rows in sections.items()
        for row in (BLANK, (("bold", f" {name}"),), *(rows or empty))
    ]


def _step(step: Json) -> Line:
    style, mark = _STEPS[step["status"]]
    return ((style, f" {mark} {safe(step['content'][:300])}"),)


def _activity(model: Model) -> Line:
    if model.flash:
        return ((YELLOW, f" {safe(model.flash)}"),)
    if model.waiting:
        return ((YELLOW, " A question is waiting until you pause."),)
    if model.working_since is None:
        return BLANK
    elapsed = time.monotonic() - model.working_since
    spinner = "●" if STILL else _SPINNER[int(elapsed * 10) % len(_SPINNER)]
    clock = f"{int(elapsed // 60)}m " * (elapsed >= 60) + f"{int(elapsed % 60)}s"
    enter = "Enter queues · Alt+Enter steers" if model.queueing else "Enter steers"
    return (ACCENT, f" {spinner} Working "), (DIM, f"{clock} · Esc interrupts · {enter}")
