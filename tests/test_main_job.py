"""A request becomes a fixed bug, on each model API."""

import shlex
import sys

import pytest

from support.scripted_model import call, calls, say
from support.world import DIALECTS

BUGGY = "def mean(values):\n    return sum(values) / (len(values) - 1)\n"
TEST = """\
import unittest
from stats import mean

class Mean(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([2, 4]), 3)
"""


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.cold
def test_finds_fixes_and_verifies_a_bug(world, api):
    world.configure(api=api)
    source = world.write("stats.py", BUGGY)
    world.write("test_stats.py", TEST)
    world.git("init", "-q")
    run_tests = call("bash", command=f"{shlex.quote(sys.executable)} -B -m unittest")
    agent = world.agent()

    turn = agent.prompt(
        "The tests fail. Fix them.",
        run_tests,
        calls(call("grep", pattern="def mean"), call("read", file_path="stats.py")),
        call(
            "edit", file_path="stats.py", old_string="(len(values) - 1)", new_string="len(values)"
        ),
        run_tests,
        say("The divisor was off by one."),
    )

    fixed = "def mean(values):\n    return sum(values) / len(values)\n"
    assert source.read_text() == fixed
    assert turn.statuses == ["failed", "completed", "completed", "completed", "completed"]
    assert (turn.stop, turn.text) == ("end_turn", "The divisor was off by one.")
    asked = [request["toolCall"] for request in agent.client.permissions]
    assert [each["kind"] for each in asked] == ["execute", "edit", "execute"]
    diff = {"type": "diff", "path": str(source), "oldText": BUGGY, "newText": fixed}
    assert asked[1]["content"] == [diff]
    last_request = world.model.requests[-1].body.decode()
    assert "6.0 != 3" in last_request
    assert "stats.py:1:def mean(values):" in last_request
    assert "Ran 1 test" in last_request
