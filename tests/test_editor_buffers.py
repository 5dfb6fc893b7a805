"""With an editor that offers its buffers, the agent sees and changes what the user sees."""

import os
from pathlib import Path

import pytest

from support.acp_client import AcpError
from support.editor import Editor
from support.scripted_model import say
from support.tool_calls import bash, edit, patch, read, results, write

BOM = b"\xef\xbb\xbf"
CHANGES = {
    "edit": edit("f", "one", "two"),
    "patch": patch("f", "@@\n-one\n+two\n"),
    "write": write("f", "two\nunsaved\n"),
}


@pytest.fixture
def editor(world):
    return Editor(world)


@pytest.mark.parametrize("mode", CHANGES)
def test_unsaved_text_is_read_and_kept(world, editor, mode):
    path = world.write("f", "one\n")
    editor.buffers["f"], editor.saves = "one\nunsaved\n", False
    told = results(editor.agent, read("f"), CHANGES[mode], read("f", limit=5))
    assert (told[0], told[2]) == ("1|one\n2|unsaved", "1|two\n2|unsaved")
    assert (editor.buffers["f"], path.read_text()) == ("two\nunsaved\n", "one\n")
    assert (
        editor.agent.client.permissions[0]["toolCall"]["content"][0]["oldText"] == "one\nunsaved\n"
    )


def test_typing_during_approval_survives(world, editor):
    world.write("f", "one\n")
    editor.agent.client.permission = lambda _: editor.buffers.update(f="one!\n") or "allow_once"
    assert "nothing was written" in editor.agent.result(CHANGES["edit"])
    assert editor.written == []


@pytest.mark.parametrize("read_before", [True, False])
def test_a_buffer_that_a_command_left_behind_does_not_undo_it(world, editor, read_before):
    path = world.write("f", "one\n")
    editor.buffers["f"] = "one\n"
    script = [
        *[read("f")] * read_before,
        bash("echo generated >> f"),
        bash("ls"),
        read("f", limit=5),
    ]
    assert results(editor.agent, *script)[-1] == "1|one\n2|generated"
    results(editor.agent, bash("true"), CHANGES["edit"], edit("f", "two", "three"))
    assert path.read_text() == "three\ngenerated\n"

    del editor.buffers["f"]  # it reloads, and then the user goes back to the first text
    editor.agent.do(read("f"))
    editor.buffers["f"] = "one\n"
    assert editor.agent.result(read("f")) == "1|one"


def test_a_buffer_is_still_behind_when_the_model_is_slow(world, editor):
    path = world.write("f", "one\n")
    editor.buffers["f"] = "one\n"
    slow_edit = say("", tools=CHANGES["edit"].tools, delay=3.5)
    editor.agent.do(bash("echo generated >> f"), slow_edit)
    assert path.read_text() == "two\ngenerated\n"


def test_a_buffer_is_behind_in_any_form_and_however_the_file_was_changed(world, editor):
    forms = {"crlf": b"one\r\n", "bom": BOM + b"one\n", "legacy": b"one\xe9\n", "cut": b"one\n"}
    for name, data in {**forms, "ignored": b"one\n", "users": b"one\n"}.items():
        world.write(f"{name}.txt", data)
        editor.buffers[f"{name}.txt"] = {"legacy": "oneé\n", "cut": "one"}.get(name, "one\n")
    world.write(".gitignore", "ignored.txt\n")
    often = [bash(f"for f in [bcl]*.txt; do echo {n} >> $f; done") for n in range(10)]
    results(editor.agent, *often, bash("echo 9 >> ignored.txt"))
    editor.agent.request("_a3s/shell", command="sed -i '$a9' users.txt")
    told = results(editor.agent, *map(read, editor.buffers))
    assert [each[-2:] for each in told] == ["|9"] * 6


def test_typing_after_the_editor_has_reloaded_is_not_taken_for_lag(world, editor):
    world.write("f", "one\n")
    editor.agent.do(bash("echo generated >> f"))
    editor.buffers["f"] = "one\ngenerated\ntyped\n"
    assert editor.agent.result(read("f")) == "1|one\n2|generated\n3|typed"


def test_a_command_that_only_touches_the_file_does_not_hide_unsaved_text(world, editor):
    world.write("f", "one\n")
    editor.buffers["f"] = "unsaved\n"
    assert results(editor.agent, read("f"), bash("chmod +x f"), read("f"))[2] == "1|unsaved"


def test_a_file_that_a_command_deleted_is_gone(world, editor):
    path = world.write("f", "one\n")
    told = results(editor.agent, read("f"), bash("rm f"), read("f"), write("f", "new\n"), read("f"))
    assert "does not exist" in told[2]
    assert (told[3:], path.read_text()) == (["Created f.", "1|new"], "new\n")


def test_format_on_save_is_reported(world, editor):
    editor.format = str.upper
    told = results(editor.agent, write("src/f", "one\n"), write("src/f", "two\n"), read("src/f"))
    assert told[0] == "Created f. The editor then reformatted it; read it again."
    assert "Read it first" in told[1]
    assert told[2] == "1|ONE"


def test_what_an_editor_would_not_save_faithfully_keeps_its_bytes(world, editor):
    forms = [b"one\r\nb\r\n", BOM + b"one\n", b"one\r\nb\n", b"one\ncaf\xe9\n", b"one\nlast\n"]
    editor.buffers["4"] = "one\nlast"  # some editors leave the final newline out
    for number, data in enumerate(forms):
        path = world.write(str(number), data)
        editor.agent.do(edit(path.name, "one", "two"))
        assert path.read_bytes() == data.replace(b"one", b"two")


def test_unsaved_text_in_files_with_a_bom_or_another_encoding(world, editor):
    world.write("marked", BOM + b"one\n")
    world.write("legacy", b"caf\xe9\n")
    editor.buffers = {"marked": "one\nunsaved\n", "legacy": "café\none\n"}
    told = results(editor.agent, read("legacy"), *(edit(f, "one", "two") for f in editor.buffers))
    assert told[0] == "1|café\n2|one"
    assert "Ask the user to save" in told[2]
    assert editor.written == ["two\nunsaved\n"]


def test_an_editor_that_only_reads(world):
    path = world.write("f", b"one\r\n")
    editor = Editor(world, writes=False)
    editor.buffers["f"] = "one\nunsaved\n"
    assert results(editor.agent, CHANGES["edit"], read("f"))[1] == "1|two\n2|unsaved"
    assert (path.read_bytes(), editor.written) == (b"two\r\nunsaved\r\n", [])


def test_a_refused_write_is_a_failure(world, editor):
    def refuse(_):
        raise AcpError("refused", {"code": -32603, "message": "The buffer is locked"})

    path = world.write("f", "one\n")
    editor.handlers["fs/write_text_file"] = refuse
    assert "The buffer is locked" in editor.agent.result(CHANGES["edit"])
    assert path.read_text() == "one\n"


def test_a_file_that_the_editor_does_not_have_is_written_by_the_server(world, editor):
    def not_mine(_):
        raise AcpError("not mine", {"code": -32002, "message": "Resource not found"})

    editor.handlers["fs/write_text_file"] = not_mine
    assert editor.agent.do(write("new", "made\n")).statuses == ["completed"]
    assert (world.work / "new").read_text() == "made\n"


def test_an_editor_that_reads_the_disk_and_calls_a_missing_file_empty(world, editor):
    """As CodeCompanion does, which also answers a write with null."""

    def read_disk(params):
        return {
            "content": Path(params["path"]).read_text() if os.path.exists(params["path"]) else ""
        }

    editor.handlers["fs/read_text_file"] = read_disk
    editor.handlers["fs/write_text_file"] = lambda params: editor.write(params) or None
    told = results(editor.agent, read("f"), CHANGES["edit"], write("f", "one\n"), CHANGES["edit"])
    assert all("does not exist" in each for each in told[:2])
    assert told[2:] == ["Created f.", "Edited f at line 1."]
    assert editor.written == ["one\n", "two\n"]
    assert "oldText" not in editor.agent.client.permissions[0]["toolCall"]["content"][0]
