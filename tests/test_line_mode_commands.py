"""Shell turns and slash commands in line mode."""

import json
import re

from support.line_mode import LineMode
from support.scripted_model import call, say
from support.world import tool_results


def piped(world, *lines):
    return world.run("--plain", stdin="\n".join(lines))


def saved_session(world, prompt, answer):
    world.model.play([say(answer)])
    return json.loads(world.run("exec", prompt, "--json").stdout)["sessionId"]


def test_a_shell_turn_needs_no_approval_and_the_model_learns_of_it(world):
    world.model.play([say("Seen.")])
    result = piped(world, "!touch made; echo out$((1+1)); exit 7", "! seq 205", "What happened?")

    assert (result.returncode, result.stderr) == (0, "")
    assert "\n  out2\n  Exit code 7\n" in result.stdout
    assert "\n  200\n  [5 more lines]\n" in result.stdout
    assert (world.work / "made").exists()
    (request,) = world.model.requests
    assert "out2" in request.body.decode()


def test_ctrl_c_stops_a_shell_turn(world):
    with LineMode(world) as terminal:
        terminal.enter("!echo began$((1+1)); sleep 600")
        terminal.see("began2")
        terminal.press("\x03")
        terminal.see("Interrupted.")
        terminal.leave()
    assert world.model.requests == []


def test_a_mode_command_sends_the_text_that_follows_it(world):
    world.model.play([call("write", file_path="a", content=""), say("I can only plan.")])
    result = piped(world, "/auto", "/plan don't fix it yet", "/status")

    assert result.returncode == 0
    assert "Mode: auto" in result.stdout and "I can only plan." in result.stdout
    assert world.model.requests[0].json()["messages"][-1]["content"].endswith("don't fix it yet")
    assert "plan mode" in tool_results(world.model.requests[1])[0].lower()
    assert not (world.work / "a").exists()


def test_clear_starts_afresh_with_the_same_choices(world):
    world.model.play([say("One."), say("Two.")])
    result = piped(world, "/mode plan", "First question", "/clear", "/mode", "", "Second question")

    assert "plan (current)" in result.stdout
    assert "First question" not in world.model.requests[1].body.decode()
    assert len(set(re.findall(r"a3s code resume (\S+)", result.stdout))) == 2


def test_resume_switches_by_id_or_from_a_picker(world):
    apples = saved_session(world, "Apples?", "Red.")
    pears = saved_session(world, "Pears?", "Green.")
    world.env["COLUMNS"] = "120"
    world.model.play([say("Yes."), say("Yes.")])
    result = piped(world, "/sessions", "/resume", "apples?", "Sure?", f"/resume {pears}", "Sure?")

    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(rf"Apples\?.* /resume {apples}", result.stdout)
    assert "> Apples?\n\nRed.\n" in result.stdout and "> Pears?\n\nGreen.\n" in result.stdout
    first, second = (request.body.decode() for request in world.model.requests[2:])
    assert "Red." in first and "Green." not in first
    assert "Green." in second and "Red." not in second
    assert result.stdout.endswith(f"a3s code resume {pears}\n")


def test_mistakes_are_explained_and_the_conversation_goes_on(world):
    mistakes = {
        "!": "The command is empty.",
        "/model 'open": "The command cannot be read: No closing quotation.",
        "/resume nothing": "nothing",
        "/resume a b": "Usage: resume [id] (too many arguments)",
        "/hlep": "Did you mean help?",
    }
    world.model.play([say("Still here.")])
    result = piped(world, *mistakes, "/help", "Hello")

    for line, complaint in mistakes.items():
        assert complaint in result.stdout.partition(f"> {line}\n")[2].splitlines()[0]
    assert all(f"\n{name} " in result.stdout for name in ("stats, cost", "clear", "resume", "exit"))
    assert "Still here." in result.stdout
    assert result.returncode == 2
