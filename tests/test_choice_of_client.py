"""What `a3s code` does where it cannot, or is not to, take the screen."""

import json
import subprocess

import pytest

from support.screen import FullScreen
from support.scripted_model import say
from support.world import A3S

ALTERNATE_SCREEN = b"\x1b[?1049h"


@pytest.fixture
def product(world):
    version = subprocess.check_output([A3S, "--version"], env=world.env, text=True).split()[1]
    return f"A3S Code {version}"


def test_with_no_terminal_it_names_product_and_model_and_starts_nothing(world, product):
    result = world.run(stdin="Go\n")
    assert (result.returncode, result.stdout) == (0, f"{product}, mock/m\n")
    assert "`a3s code exec` or --plain" in result.stderr

    chosen = world.run("resume", "--model", "mock/other", "--json")
    assert json.loads(chosen.stdout)["text"] == f"{product}, mock/other"
    assert world.model.requests == []
    assert not list(world.home.rglob("*.jsonl"))


def test_redirected_output_counts_even_with_a_keyboard(world, product):
    with FullScreen(world, command=("/bin/sh", "-c", '"$0" code >out', A3S)) as screen:
        assert screen.exit_code() == 0
    assert (world.work / "out").read_text() == f"{product}, mock/m\n"
    assert b"\x1b" not in screen.raw


def test_with_no_terminal_a_missing_model_is_told_from_a_broken_config(world, product):
    world.config.unlink()
    result = world.run()
    assert (result.returncode, result.stdout) == (0, f"{product}, no model set up\n")

    world.config.write_text("a = {")
    result = world.run()
    assert (result.returncode, result.stdout) == (2, "")
    assert "never closed" in result.stderr


def test_piped_input_with_a_terminal_to_show_on_is_line_mode(world):
    world.model.play([say("Hello.")])
    with FullScreen(world, command=("/bin/sh", "-c", 'echo Hi | "$0" code', A3S)) as screen:
        assert screen.exit_code() == 0
    assert "> Hi\n\nHello." in screen.text
    assert ALTERNATE_SCREEN not in screen.raw


def test_the_smoke_test_runs_one_turn_and_leaves_the_screen_alone(world):
    world.model.play([say("ready")])
    with FullScreen(world, env={"A3S_CODE_TUI_SMOKE": "1"}) as screen:
        assert screen.exit_code() == 0
    assert screen.raw == b"ready\r\n"
    assert len(world.model.requests) == 1


def test_the_smoke_test_needs_no_terminal_and_fails_when_the_turn_does(world):
    world.env["A3S_CODE_TUI_SMOKE"] = "1"
    world.model.play([say("Invalid key", status=401)])
    result = world.run()
    assert (result.returncode, result.stdout) == (1, "")
    assert "Invalid key" in result.stderr

    world.config.unlink()
    assert world.run().returncode == 2
