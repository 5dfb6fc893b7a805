"""Seeded damage to good input. A3S_FUZZ=N runs N times the cases, and other ones."""

import copy
import os
import random

SCALE = int(os.environ.get("A3S_FUZZ", 1))
ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 10**30, 1e308, "", "x", "\0", "\ud800", "../x", "x" * 5000),
    *([], [None], [[]], [{}], ["x"], {}, {"x": None}, {"type": []}),
]


def cases(count):
    """The dice for each case, so that a failure does not depend on the cases before it."""
    return (random.Random(f"{SCALE} {number}") for number in range(count * SCALE))


def garbled(dice, text, pieces):
    """Text or bytes, with a few spans cut out, repeated, or replaced by one of `pieces`."""
    for _ in range(dice.randint(1, 4)):
        start = dice.randint(0, len(text))
        end = start + dice.choice([0, 0, 1, 3, 20])
        new = dice.choice([text[:0], text[start:end] * 2, *dice.choices(pieces, k=3)])
        text = text[:start] + new + text[end:]
    return text


def misshapen(dice, value):
    """JSON in which one member, at any depth, is missing or is something else."""
    parent, key = dice.choice([*_members(value := copy.deepcopy(value))])
    if dice.random() < 0.15:
        del parent[key]
    else:
        parent[key] = dice.choice(ODD_VALUES)
    return value


def in_pieces(dice, data):
    cuts = sorted(dice.sample(range(len(data) + 1), min(len(data), dice.choice([0, 3, 40]))))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def _members(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _members(value[key])
