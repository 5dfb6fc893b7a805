"""The full screen as a guest of the terminal, and when its server dies."""

import re
import signal
import termios

import psutil
import pytest

from support.screen import FullScreen
from support.screen_turns import ALLOW_COMMANDS, hold, last_message, see_idle, see_typed
from support.scripted_model import call, say
from support.world import A3S, eventually, is_alive

# The alternate screen, the mouse, bracketed paste, reporting of modified keys, a hidden cursor.
MODES = [(b"?%dh" % n, b"?%dl" % n) for n in (1049, 1000, 1003, 1006, 2004)]
MODES += [(b">4;1m", b">4m"), (b"?25l", b"?25h")]


def is_restored(screen):
    cooked = termios.tcgetattr(screen.process.child_fd)[3] & termios.ICANON
    return cooked and all(screen.raw.rfind(on) < screen.raw.rfind(off) for on, off in MODES)


@pytest.mark.parametrize("keys", ["\x03\x03", "\x04", "/exit\r", "/quit\r"])
def test_leaving_restores_the_terminal_and_says_how_to_resume(world, keys):
    with FullScreen(world) as screen:
        screen.ready().send("!echo said$((6*7))")
        see_idle(screen, "said42")
        screen.type(keys)
        assert screen.exit_code() == 0
        assert is_restored(screen)
    session = re.search(r"a3s code resume (\S+)", screen.raw.decode())[1]
    assert "said42" in world.log_of(session).read_text()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
@pytest.mark.cold
def test_a_signal_during_a_turn_leaves_nothing_behind(world, number):
    with FullScreen(world, *ALLOW_COMMANDS) as screen:
        hold(world, screen.ready())
        family = psutil.Process(screen.process.pid).children(recursive=True)
        screen.process.kill(number)
        assert screen.exit_code() == 128 + number
        assert is_restored(screen)
    eventually(lambda: not any(is_alive(each.pid) for each in family))


@pytest.mark.cold
def test_a_closed_terminal_leaves_nothing_behind(world):
    with FullScreen(world, *ALLOW_COMMANDS) as screen:
        hold(world, screen.ready())
        client = psutil.Process(screen.process.pid)
        family = [client, *client.children(recursive=True)]
        screen.process.ptyproc.fileobj.close()
        eventually(lambda: not any(is_alive(each.pid) for each in family))


def test_ctrl_c_interrupts_before_it_leaves_and_ctrl_z_suspends(world):
    with FullScreen(world, "--norc", "-i", command=["bash"]) as screen:
        screen.send(" ".join([A3S, "code", *ALLOW_COMMANDS]))
        hold(world, screen.ready())
        screen.press("ctrl+c")
        screen.see("Interrupted.")
        screen.press("ctrl+z")
        screen.see("Stopped")
        assert screen.raw.rfind(b"?1049h") < screen.raw.rfind(b"?1049l")
        screen.send("fg")
        screen.miss("Stopped")
        screen.ready().type("back")
        see_typed(screen, "back")
        screen.press("ctrl+q")
        screen.see("a3s code resume")


def test_wide_characters_survive_resizing(world):
    world.model.play([say("漢字😀" * 30 + " END")])
    with FullScreen(world, size=(80, 24)) as screen:
        screen.ready().send("你好 😀")
        see_idle(screen, "END")
        assert "你好 😀" in last_message(world)
        screen.type("草稿")
        for columns, rows in ((41, 20), (3, 2), (121, 40), (80, 24)):
            drawn = len(screen.raw)
            screen.resize(columns, rows)
            screen.until(lambda: len(screen.raw) > drawn)  # noqa: B023
            if rows > 2:
                screen.until(lambda: "─" * columns == screen.rows[-2])  # noqa: B023
                see_typed(screen, "草稿")
                screen.until(lambda: "漢字😀" * 30 + "END" in "".join(screen.text.split()))


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colours_suit_the_terminal(world, no_colour):
    world.model.play([say("# Title\n\n```python\nreturn 1\n```\n\nThe end.")])
    with FullScreen(world, env={"NO_COLOR": no_colour}) as screen:
        screen.until(lambda: b"\x1b]11;?" in screen.raw)
        screen.type("\x1b]11;rgb:ffff/ffff/ffff\x1b\\")
        screen.ready().send("Hello")
        see_idle(screen, "The end.")
        assert "rgb" not in last_message(world)
        cells = [cell for row in screen.emulator.buffer.values() for cell in row.values()]
        colours = {colour for cell in cells for colour in (cell.fg, cell.bg)} - {"default"}
        assert not colours if no_colour else "1f5fcc" in colours


def test_escape_sequences_stay_text(world):
    active = "\x1b]0;TITLE\x07\x1b[3J\x9b3J\u202e"
    world.write(f"name{active}.txt", f"old {active}\n")
    forms = [
        "{0}",
        "# {0}",
        "`{0}`",
        "```{0}\n{0}\n```",
        "|{0}|\n|-|\n|{0}|",
        "[{0}](http://a/{0})",
    ]
    reply = "\n\n".join([*forms, "&#27;]0;TITLE&#7;", "The end."]).format(active)
    world.model.play(
        [
            call("update_plan", plan=[{"content": active, "status": "pending"}]),
            call("bash", command=f"cat name*; echo '{active}'"),
            call("write", file_path=f"new{active}", content=active),
            say(reply, reasoning=active),
            say(active, status=400),
        ]
    )
    with FullScreen(world, *ALLOW_COMMANDS, size=(120, 70)) as screen:
        screen.ready().press("ctrl+o", "ctrl+b")
        screen.paste(active)
        screen.see("TITLE")
        screen.press("enter")
        see_idle(screen, "The end.", "✗", r"\x1b]0;TITLE")
        screen.type("@name")
        screen.see(".txt")
        screen.press("ctrl+u")
        screen.send("/print")
        screen.see("Press Enter to go back")
    for sequence in ("\x1b]0;", "\x1b[3J", "\x9b"):
        assert sequence.encode() not in screen.raw
    assert screen.emulator.title == ""


@pytest.mark.cold
def test_a_dead_server_is_replaced_and_nothing_typed_is_lost(world):
    with FullScreen(world) as screen:
        screen.ready().press("shift+tab")
        screen.send("/yolo")
        screen.until(lambda: screen.rows[-1].startswith(" yolo"))
        screen.server.kill()  # before anything is said
        screen.see("started again")

        hold(world, screen)
        screen.send("in line")
        screen.type("half")
        screen.see("queued", "half")
        screen.server.kill()
        see_typed(screen, "in line\nhalf")
        see_idle(screen, "Start", "✗", "started again")

        screen.server.suspend()  # so that it never gets to save this one
        screen.press("enter")
        screen.see("Working")
        screen.server.kill()
        see_typed(screen, "in line\nhalf")

        world.model.play([say("Still here.")])
        screen.press("enter")
        see_idle(screen, "Still here.")
        assert b'"Start' in world.model.requests[-1].body
        assert screen.rows[-1].startswith(" yolo")

        screen.type("last words")
        see_typed(screen, "last words")
        screen.server.kill()
        assert screen.exit_code() == 1
        assert is_restored(screen) and b"keeps stopping" in screen.raw
        session = re.search(r"a3s code resume (\S+)", screen.raw.decode())[1]

    with FullScreen(world, "resume", session) as screen:
        screen.see("Start", "Still here.")
        screen.press("up")
        see_typed(screen, "last words")
