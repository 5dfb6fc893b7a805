"""Runs the real `harbor run` with the adapter and the scripted model, offline. Needs root."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.rig import isolate
from support.scripted_model import ScriptedModel, call, say

TESTS = Path(__file__).resolve().parents[2]
KEY = "sk-test-0123456789abcdef"
INSTRUCTION = "--Serve $HOME's `page` on port 8123, and leave it running. Ünïcode."
VERIFIER = """#!/bin/bash
[ "$(curl -s 127.0.0.1:8123/page)" = hello ]; echo $((1 - $?)) > /logs/verifier/reward.txt
"""
PRICED = """
default_model = "mock/m"
providers "mock" {
  base_url = "URL/v1"
  api_key  = env("MOCK_KEY")
  models "m" { cost = { input = 1000, output = 10000 } }
}
permissions { deny = ["bash(git push:*)"] }
"""


class Trials:
    def __init__(self, harbor, wheels, root, model):
        self.harbor, self.root, self.model = harbor, root, model
        self.env = {
            "PATH": f"{harbor.parent}:{Path(sys.base_prefix, 'bin')}:/usr/bin:/bin",
            "HOME": str(root),
            "PYTHONPATH": str(TESTS),
            "HARBOR_TELEMETRY": "off",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "UV_FIND_LINKS": str(wheels),
            "UV_OFFLINE": "1",
            "OPENAI_API_KEY": KEY,
        }

    def start(self, name, flags, script=(), settings=""):
        task = self.root / name
        for folder in ("tests", "environment"):
            (task / folder).mkdir(parents=True)
        (task / "task.toml").write_text(settings)
        (task / "instruction.md").write_text(INSTRUCTION)
        (task / "tests" / "test.sh").write_text(VERIFIER)
        self.model.requests.clear()
        self.model.play(script)
        command = [self.harbor, "run", "--yes", "--path", task, "--job-name", name, *flags]
        command += ["--agent", "benchmarks.harbor_agent.adapter:A3s"]
        command += ["--env", "benchmarks.harbor_agent.namespaces:Namespaces"]
        where = {"cwd": self.root, "env": self.env, "timeout": 600}
        done = subprocess.run(command, capture_output=True, text=True, **where)
        return done.stdout + done.stderr

    def run(self, name, *given):
        """The trial's reward, its exception's name, and its tokens and cost."""
        output = self.start(name, *given)
        job = self.root / "jobs" / name
        results = list(job.glob("*/result.json"))
        assert results, output
        assert not any(KEY.encode() in p.read_bytes() for p in job.rglob("*") if p.is_file())
        result = json.loads(results[0].read_text())
        failure, spent = result["exception_info"] or {}, result["agent_result"] or {}
        outcome = (
            result["verifier_result"] and result["verifier_result"]["rewards"]["reward"],
            failure.get("exception_type"),
            *(spent.get(field) for field in ("n_input_tokens", "n_output_tokens", "cost_usd")),
        )
        print(name, outcome, failure.get("exception_message", "")[-400:], flush=True)
        return outcome


def check(trials, wheel):
    model = trials.model
    from_wheel = ["--ak", f"source={wheel}"]
    by_flags = ["--model", "openai/m", "--base-url", f"{model.url}/v1"]
    serve = [
        call("write", file_path="page", content="hello"),
        call("bash", command="python3 -m http.server -b 127.0.0.1 8123 >/dev/null 2>&1 &"),
        call("bash", command="until curl -s 127.0.0.1:8123/page; do sleep .1; done; env"),
    ]

    assert "PyPI" in trials.start("bare-name", ["--ak", "source=a3s", *by_flags])

    flags = [*from_wheel, *by_flags, "--api-format", "openai_responses", "--effort", "low"]
    assert trials.run("wheel", flags, [*serve, say("Done.")]) == (1, None, 400, 40, None)
    first, last = model.requests[0], model.requests[-1]
    assert (first.path, first.headers["authorization"]) == ("/v1/responses", f"Bearer {KEY}")
    assert INSTRUCTION in json.dumps(first.json(), ensure_ascii=False)
    assert b"TMPDIR=" in last.body and b"A3S_MODEL_API_KEY" not in last.body

    config, skill = trials.root / "config.acl", trials.root / "skills" / "serving" / "SKILL.md"
    config.write_text(PRICED.replace("URL", model.url))
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: serving\ndescription: Serves pages\n---\nUse port 8123.\n")
    server = ["-IS", str(TESTS / "support" / "mcp_odd_server.py")]
    settings = '[[environment.mcp_servers]]\nname = "odd"\ntransport = "stdio"\n'
    settings += f'command = "python3"\nargs = {json.dumps(server)}\n'
    flags = ["--ak", f"source=git+{TESTS.parent.as_uri()}", "--ak", f"config={config}"]
    flags += ["--ae", "MOCK_KEY=${OPENAI_API_KEY}", "--ak", "disable_web_search=true"]
    script = [call("task", agent="explore", description="Look", prompt="Look."), say("Empty.")]
    script += [call("web_fetch", url=model.url), say("I give up.")]
    *outcome, cost = trials.run("git", [*flags, "--skill", skill.parent], script, settings)
    assert (*outcome, round(cost, 6)) == (0, None, 400, 40, 0.8)
    assert b"Serves pages" in model.requests[0].body and b"odd" in model.requests[0].body
    assert b"web_*" in model.requests[-1].body

    flags, script = [*from_wheel, *by_flags], [*serve, say("Late.", delay=600)]
    outcome = trials.run("late", flags, script, "[agent]\ntimeout_sec = 20\n")
    assert outcome == (1, "AgentTimeoutError", 300, 30, None)

    outcome = trials.run("refused", flags, [say("Invalid API key", status=401)])
    assert outcome[1:] == ("AgentAuthenticationError", None, None, None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harbor", type=Path, help="the harbor command, with uv beside it")
    parser.add_argument("wheels", type=Path, help="wheels of a3s, its libraries and hatchling")
    given = parser.parse_args()
    if os.getuid():
        parser.error("entering the environment's namespaces needs root")
    isolate()
    wheels = given.wheels.resolve()
    [wheel] = wheels.glob("a3s-*.whl")
    with tempfile.TemporaryDirectory() as root, ScriptedModel() as model:
        check(Trials(given.harbor.absolute(), wheels, Path(root), model), wheel)
    print("The adapter passed.")


if __name__ == "__main__":
    main()
