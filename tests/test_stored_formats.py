"""Whatever an earlier version stored still opens, and means the same."""

import json
import re
from types import SimpleNamespace
from typing import get_args

import pytest

from agent_server.config.os_sign_in import signed_in
from agent_server.config.places import Places
from agent_server.config.schema import McpServerConfig
from agent_server.facts.types import Fact
from agent_server.remote.mcp.credentials import Credentials
from support.commands import rows, view
from support.scripted_model import call
from support.stored_samples import FOLDER, SITE, WORKFLOW, restore
from support.turns import assert_valid

SAMPLES = sorted(FOLDER.glob("*.json"))


def test_the_samples_have_every_kind_of_fact_and_no_real_path():
    text = "".join(sample.read_text() for sample in SAMPLES)
    assert {kind.__name__ for kind in get_args(Fact)} <= {*re.findall(r'type\\":\\"(\w+)', text)}
    assert not re.findall(r"""[\s"'](/(?:tmp|home|root|opt|Users|work)/\S*)""", text)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.stem)
def test_a_sample_opens(world, sample):
    restore(sample, world)
    [title] = (world.home / ".a3s/sessions").glob("*/*/title")
    log = title.parent.with_suffix(".jsonl").read_text()
    [agent_id] = {*re.findall(r'"Spawned".*?"id":"(\w+)', log)}
    agent = world.agent(load=title.parent.name)
    assert agent.replay.text.startswith("First answer.") and "Last answer." in agent.replay.text
    assert set(agent.replay.statuses) == {"completed"}
    diff = agent.replay.calls[-1]["content"][0]
    assert (diff["oldText"], diff["newText"]) == ("old\n", "new\n")
    assert "A sample" in str(agent.client.request("session/list", {}).result)
    assert "Tidy the notes" in str(view(agent, "goal"))
    assert "untrusted, since" in str(rows(agent, "status"))
    agent.prompt("/undo")
    assert (world.work / "notes.txt").read_text() == "old\n"

    assert agent.do().text == "Done."  # with no warning about the config, its trust or the log
    assert_valid(request := world.model.requests[-1])
    assert b"The summary." in request.body and b"Last answer." in request.body
    assert "report." in agent.result(call("agent_wait", id=agent_id))
    rules = str(view(agent, "permissions"))
    assert "bash(touch made:*)" in rules and "bash(make lint)" in rules
    assert "likes tea" in str(view(agent, "memory"))
    assert "Run kept completed" in agent.result(WORKFLOW)
    assert (world.work / "steps").read_text() == "step\n"
    assert rows(agent, "loop")[0][-1] == "passed"
    world.model.requests.clear()
    agent.prompt("/batch tasks.jsonl")
    [results] = world.home.glob(".a3s/workspaces/*/batches/*/results.jsonl")
    assert json.loads(results.read_text())["text"] == "The task's result."
    assert world.model.requests == []

    places = Places(world.home, world.work, world.work)
    assert signed_in(SITE, places).refresh_token == "sample-os-renewal"
    server = SimpleNamespace(name="s", settings=McpServerConfig(url=SITE))
    assert Credentials(server, places).grant().refresh_token == "sample-mcp-renewal"
