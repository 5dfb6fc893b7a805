"""What the model has in its window, and what the session may spend."""

import re
from itertools import accumulate

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.errors import BadInput
from agent_server.facts.types import Budget
from agent_server.session.budget import tokens_spent
from agent_server.session.requests import Requester

_COLUMNS, _ROWS = 40, 5
_MARKS = {
    "System prompt": "S",
    "Instructions": "I",
    "Tool declarations": "T",
    "Folded history": "F",
    "Your messages": "█",
    "Replies and calls": "▓",
    "Reasoning": "R",
    "Tool results": "▒",
    "Notes": "N",
    "Free": "·",
    "Left for the reply": "-",
}
_LONGEST_FOCUS = 2000
_AMOUNT = re.compile(r"(\d[\d,_]{0,15}(?:\.\d+)?) ?([km]?)", re.IGNORECASE)


@command("compact", takes_text=True, as_turn=True)
async def compact(ctx: CommandContext, focus: str = "") -> views.Document:
    """Fold the conversation into a summary now, keeping above all what you name."""
    from agent_server.session.folding.folder import Folder

    if len(focus) > _LONGEST_FOCUS:
        raise BadInput(f"The focus may have {_LONGEST_FOCUS:,} characters at most.")
    requester = await _requester(ctx)
    fold = await Folder(requester, requester.window).fold("asked", focus)
    if fold is None:
        return views.text("There is too little to fold. /context shows what fills the window.")
    await ctx.session.log.sync()
    return {"type": "document", "text": fold.digests[-1]["text"], "format": "markdown"}


@command("recap", as_turn=True)
async def recap(ctx: CommandContext) -> views.Document:
    """Sum up this session for you. The conversation stays as it is."""
    from agent_server.session.folding.folder import Folder

    if ctx.session.state.title is None:
        return views.text("Nothing has been said yet.")
    requester = await _requester(ctx)
    text = await Folder(requester, requester.window).recap()
    return {"type": "document", "text": text or "The model wrote no recap.", "format": "markdown"}


@command("context")
async def context(ctx: CommandContext) -> views.Document:
    """Picture what fills the model's window."""
    from agent_server.session.folding.makeup import makeup_of

    now = await makeup_of(ctx.session)
    reserve = now.window - max(now.used, now.folds_at_once)
    sizes = now.parts | {"Free": now.folds_at_once - now.used, "Left for the reply": reserve}
    sizes = {name: sizes[name] for name in _MARKS if sizes.get(name, 0) > 0}
    legend = [
        f"{_MARKS[name]} {name:<19}{size:>10,}{size / now.window:>7.1%}"
        for name, size in sizes.items()
    ]
    head = f"About {now.used:,} of {now.window:,} tokens ({now.used / now.window:.0%})"
    largest = ", ".join(f"{name} {size:,}" for name, size in [*now.by_tool.items()][:5])
    notes = [f"Results by tool: {largest}."] * bool(largest) + [now.about_folding()]
    return views.text("\n".join([head, "", *_grid(sizes), "", *legend, "", *notes]))


@command("budget", takes_rest=True)
async def budget(ctx: CommandContext, tokens: str | None = None) -> views.Document:
    """Show the token budget, allow so many more (such as 500k), or turn it off."""
    session = ctx.session
    if tokens is not None:
        until = None if tokens.lower() == "off" else tokens_spent(session) + _amount(tokens)
        session.record(Budget(until))
    spent, until = tokens_spent(session), session.state.budget
    left = "There is no budget." if until is None else f"{max(0, until - spent):,} are left."
    return views.text(f"This session has used {spent:,} tokens, in and out. {left}")


async def _requester(ctx: CommandContext) -> Requester:
    await ctx.session.reload_config()
    ctx.session.refresh()
    return await Requester.for_turn(ctx.session)


def _grid(sizes: dict[str, int]) -> list[str]:
    cells, total = "", sum(sizes.values())
    for name, end in zip(sizes, accumulate(sizes.values()), strict=True):
        cells += _MARKS[name] * max(1, round(end / total * _COLUMNS * _ROWS) - len(cells))
    return [cells[row * _COLUMNS : (row + 1) * _COLUMNS] for row in range(_ROWS)]


def _amount(text: str) -> int:
    if not (found := _AMOUNT.fullmatch(text)):
        raise BadInput("Give a number of tokens, such as 500k or 2m, or off.")
    scale = {"": 1, "k": 1000, "m": 1_000_000}[found[2].lower()]
    return round(float(re.sub("[,_]", "", found[1])) * scale)
