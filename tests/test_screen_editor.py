"""/ide and /config: a file tree and an editor that saves through the server."""

from support.screen import FullScreen
from support.world import KEY


def test_a_file_is_found_in_the_tree_edited_and_saved_in_its_own_form(world):
    file = world.write("src/app.py", b"first = 1\r\nname = 'caf\xe9'\r\n")
    world.write("logo.bin", b"\0\1\2")
    world.write(".gitignore", "build/\n")
    world.write("build/out.txt", "")
    with FullScreen(world, size=(80, 24)) as screen:
        screen.ready().send("/ide")
        screen.see("▸ src", "logo.bin")
        assert "build" not in screen.text
        screen.click("logo.bin")
        screen.see("binary")
        screen.mouse(64, 3, 3)
        screen.press("up", "right", "down", "enter")
        screen.see("src/app.py", "first = 1")
        screen.type("# Mine\r")
        screen.see("● src/app.py")
        screen.press("ctrl+s", "ctrl+s")
        screen.see("Saved src/app.py")
        screen.press("escape", "escape")
        screen.ready()
        assert "has changed" not in screen.text

    assert file.read_bytes() == b"# Mine\r\nfirst = 1\r\nname = 'caf\xe9'\r\n"


def test_neither_side_s_changes_are_lost_unasked(world):
    file = world.write("deep/er/notes.txt", "old\n")
    with FullScreen(world) as screen:
        screen.ready().send("/ide deep/er/notes.txt")
        screen.see("▾ er", "1 old")
        screen.type("?")
        screen.press("ctrl+z")
        screen.type("mine ")
        file.write_text("theirs\n")
        screen.press("ctrl+s")
        screen.see("has changed since you opened it")
        screen.press("escape", "escape")
        screen.see("Unsaved changes", "1 mine old")
        screen.press("escape")
        screen.ready().send("/ide new/file.txt")
        screen.see("── new/file.txt")
        screen.paste("one\r你好")
        screen.press("ctrl+s")
        screen.see("Saved new/file.txt")

    assert file.read_text() == "theirs\n"
    assert (world.work / "new/file.txt").read_text() == "one\n你好"


def test_the_config_is_edited_in_plan_mode_checked_and_takes_effect(world):
    world.configure(provider='models "cheap" {}')
    world.config.chmod(0o600)
    with FullScreen(world, "--mode", "plan") as screen:
        screen.ready().send("/config")
        screen.see("config.acl", "default_model")
        screen.type('fast_model = "mock/cheap')
        screen.press("ctrl+s")
        screen.see("Saved, but: config.acl:1:")
        screen.type('"')
        screen.press("ctrl+s")
        screen.miss("Saved, but")
        screen.until(lambda: '"mock/cheap"' in world.config.read_text())
        screen.press("escape", "escape")
        screen.send("/fast")
        screen.until(lambda: "mock/cheap" in screen.rows[-1])

    assert KEY in world.config.read_text()
    assert world.config.stat().st_mode & 0o777 == 0o600
    assert not any(KEY in log.read_text() for log in world.home.rglob("*.jsonl"))


def test_leaving_with_unsaved_changes_warns_first(world):
    world.write("notes.txt", "old\n")
    with FullScreen(world) as screen:
        screen.ready().send("/ide notes.txt")
        screen.see("1 old")
        screen.type("mine ")
        screen.press("ctrl+q")
        screen.see("Unsaved changes", "1 mine old")
        screen.press("ctrl+q")
        assert screen.exit_code() == 0
