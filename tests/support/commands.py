"""Run commands, and read their views."""

import pytest

from support.acp_client import AcpError


def view(agent, *words):
    return agent.request("_a3s/command", words=words).result["view"]


def cells(shown):
    """A table's rows; none if the answer was a sentence."""
    return [row["cells"] for row in shown.get("rows", [])]


def rows(agent, *words):
    return cells(view(agent, *words))


class Commands:
    """Through one running server, for tables of cases that would each cost a start."""

    def __init__(self, world, *flags, **options):
        self.client = world.server(*flags, **options)
        self.client.initialize()

    def view(self, *words):
        return self.client.request("_a3s/command", {"words": words}).result["view"]

    def text(self, *words):
        return self.view(*words)["text"]

    def error(self, *words):
        with pytest.raises(AcpError) as failure:
            self.view(*words)
        return failure.value.error["message"]
