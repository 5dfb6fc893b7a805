"""The judge of a goal and the checker of a loop. Their scripts are found by their question."""

import json

from support.scripted_model import say

QUESTION = "The goal is:"


def verdict(answer, reason="seen"):
    return say(json.dumps({"reason": reason, "answer": answer}))


def judge_plays(world, *turns):
    world.model.routes[QUESTION] = [*turns]


def judges_requests(world):
    return [r for r in world.model.requests if QUESTION in str(r.json()["messages"][1])]


def makers_requests(world):
    return [r for r in world.model.requests if r not in judges_requests(world)]
