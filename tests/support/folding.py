"""A model with a small window, which writes summaries when it is asked for them."""

import itertools

from support.model_wire import NOTICES
from support.scripted_model import Turn, call, say

FOLDS = {"session": {"notices": {}, "compaction": {}}}


def is_aside(request):
    return b"<transcript>" in request.body


def asides(world):
    return [*filter(is_aside, world.model.requests)]


def turns(world):
    return [*itertools.filterfalse(is_aside, world.model.requests)]


def set_window(world, tokens, extra="", **settings):
    world.configure(extra, **settings)
    limit = f"context = {tokens}, output = {tokens // 8}"
    world.config.write_text(
        world.config.read_text().replace("context = 200000, output = 8192", limit)
    )


def summarise_with(world, answer):
    """`answer` gets the summary's number, from 1, and returns a text or a turn."""
    numbers = itertools.count(1)

    def respond(request):
        if is_aside(request):
            return turn if isinstance(turn := answer(next(numbers)), Turn) else say(turn)
        return None

    world.model.respond = respond


def small_agent(world, tokens, capabilities=NOTICES, extra="", **settings):
    set_window(world, tokens, f"max_tool_rounds = 500\n{extra}", **settings)
    summarise_with(world, lambda number: f"SUMMARY-{number}.")
    return world.agent("--mode", "yolo", capabilities=capabilities)


def page(world, number, size=4000):
    """A call that reads a file of its own, which holds the word pageN."""
    line = f"page{number} has some lines of ordinary text\n"
    world.write(f"{number}.txt", line * (size // len(line)))
    return call("read", file_path=f"{number}.txt")


def fits(world, tokens):
    return all(len(request.body) <= 4 * tokens for request in world.model.requests)
