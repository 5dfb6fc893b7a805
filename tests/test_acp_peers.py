"""The server under clients that others wrote: the official JavaScript SDK, and acpx."""

import json
import subprocess

import pytest

from support.conformance import SDK_SCHEMAS
from support.programs import NODE_PEERS, needs, program
from support.scripted_model import call, say
from support.world import A3S, PATIENCE

ACPX = NODE_PEERS / "node_modules/.bin/acpx"
pytestmark = needs("node", SDK_SCHEMAS, ACPX)


def run_turn(world, script, *arguments):
    """The model writes a file and runs a command, which both need approval."""
    write, copy = call("write", file_path="a", content="made"), call("bash", command="cp -v a b")
    world.model.play([write, copy, say(["Do", "ne."], reasoning="Easy.")])
    command = [program("node"), script, *arguments]
    where = {"cwd": world.work, "env": world.env, "stdin": subprocess.DEVNULL}
    run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **where)
    assert (run.returncode, run.stderr) == (0, "")  # the SDK only logs what it cannot parse
    assert (world.work / "b").read_text() == "made"
    return run.stdout


def answer_in(updates):
    chunks = (each for each in updates if each["sessionUpdate"] == "agent_message_chunk")
    return "".join(each["content"]["text"] for each in chunks)


@pytest.mark.parametrize("version", [1, 2])
def test_the_official_sdk_runs_a_turn_with_approvals(world, version):
    seen = json.loads(run_turn(world, NODE_PEERS / "sdk_turn.js", str(version), A3S, "code", "acp"))
    assert (seen["version"], seen["stopReason"]) == (version, "end_turn")
    assert answer_in(seen["updates"]) == "Done."
    edit, command = (each.get("subject", each)["toolCall"] for each in seen["asked"])
    assert (edit["content"][0]["type"], command["title"]) == ("diff", "cp -v a b")
    assert [each.get("status") for each in seen["updates"]].count("completed") == 2


def test_acpx_runs_a_turn(world):
    flags = "--agent", f"{A3S} code acp", "--format", "json", "--approve-all"
    lines = [json.loads(line) for line in run_turn(world, ACPX, *flags, "exec", "Go").splitlines()]
    updates = [each["params"]["update"] for each in lines if each.get("method") == "session/update"]
    assert answer_in(updates) == "Done."
    assert {"stopReason": "end_turn"} in [each.get("result") for each in lines]
