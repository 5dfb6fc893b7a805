"""Commands through one running server, for tables of cases that would each cost a start."""

import pytest

from support.acp_client import AcpError


class Commands:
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
