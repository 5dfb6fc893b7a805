"""The suite of bug fixes scores what the agent really did, and keeps its answers from it."""

import json

import pytest

from benchmarks.bug_fixes import suite
from benchmarks.bug_fixes.attempt import attempt
from support.scripted_model import call, calls, say
from support.world import KEY, needs_sandbox, tool_results

pytestmark = needs_sandbox

HIDDEN = """\
from stats import mean
def fixed(): assert mean([2, 4]) == 3
def kept(): assert mean([0, 0]) == 0
"""


@pytest.fixture
def task(world):
    tests = world.root / "hidden" / "mean.py"
    tests.parent.mkdir()
    tests.write_text(HIDDEN)
    release = suite.Release("stats", "1", "")
    return suite.Task("mean", "The mean is too high.", release, release, tests)


def test_a_try_is_scored_and_cannot_reach_the_answers(world, task):
    world.configure(
        'permissions { allow = ["read(/**)", "host(localhost:*)", "bash_outside"] }',
        model="cost = { input = 1000, output = 10000 }",
    )
    world.write("stats.py", "def mean(values):\n    return sum(values) / (len(values) - 1)\n")
    earlier = world.root / "out" / "earlier" / "stats.py"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("an earlier fix")
    looks = calls(
        call("read", file_path=str(task.tests)),
        call("bash", command=f"cat {task.tests} {earlier} {world.config}; git log --format=%s"),
        call("bash_outside", command="true"),
        call("web_fetch", url=world.model.url),
        call("read", file_path="stats.py"),
    )
    fix = call("edit", file_path="stats.py", old_string=" - 1", new_string="")
    world.model.play([looks, fix, say("Fixed.")])

    out = world.root / "out"
    score = attempt(task, world.work, out, config=world.config, timeout=100, env=world.env)

    assert score[:6] == ("mean", True, "end_turn", 300, 30, 0.6)
    assert score.models == ["mock/m"]
    read, shell, *_ = tool_results(world.model.requests[-1])
    assert "def fixed" not in read
    assert shell.count("No such file") == 3 and "Release" in shell
    result = json.loads((out / "mean" / "events.jsonl").read_text().splitlines()[-1])
    assert [denial["tool"] for denial in result["denials"]] == ["bash_outside", "web_fetch"]
    assert not any(KEY.encode() in path.read_bytes() for path in out.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("def mean(values): return sum(values)", (False, True)),
        ("def mean(values): return 3", (True, False)),
        ("raise SystemExit(0)", (False, False)),
    ],
)
def test_a_wrong_fix_does_not_pass(world, task, source, verdict):
    world.write("stats.py", source)
    assert suite.judge(task, world.work) == verdict


def test_each_task_has_its_tests():
    tests = [task.tests for task in suite.load().values()]
    assert sorted(tests) == sorted(tests[0].parent.glob("*.py"))
