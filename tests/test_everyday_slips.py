"""Small slips of users and models that get a clear answer and do no harm."""

import shutil
import subprocess

from support.scripted_model import call, say
from support.tool_calls import bash, read, results, write
from support.world import A3S, KEY


def test_a_placeholder_key_does_not_mask_ordinary_text(world):
    placeholders = ["placeholder", "not-needed", "ollama", "EMPTY", "sk-no-key-required"]
    blocks = (
        f'providers "p{n}" {{ api_key = "{key}"  base_url = "{world.model.url}" }}\n'
        for n, key in enumerate(placeholders)
    )
    world.configure("".join(blocks))
    world.write("notes", " ".join([*placeholders, KEY]))
    assert world.agent().result(read("notes")) == f"1|{' '.join(placeholders)} [masked]"


def test_a_pasted_key_reaches_neither_the_model_nor_the_log(world):
    world.write("AGENTS.md", f"Deploy with {KEY}.")
    world.write(".a3s/commands/use.md", f"Use {KEY} and $ARGUMENTS")
    agent = world.agent()
    attached = {"type": "resource", "resource": {"uri": "file:///notes", "text": KEY}}
    world.model.play([say("Seen.")])
    agent.request("session/prompt", prompt=[{"type": "text", "text": f"Mine: {KEY}"}, attached])
    agent.prompt(f"/use {KEY}", say("Used."))

    sent = world.model.requests[-1].body.decode()
    assert "Mine: [masked]" in sent and "Use [masked] and [masked]" in sent
    assert KEY not in sent
    assert KEY not in world.log_of(agent.session).read_text()


def test_writing_to_a_path_that_ends_in_a_slash_makes_no_file(world, agent):
    assert "names a folder" in agent.result(write("docs/", ""))
    assert not (world.work / "docs").exists()


def test_starting_in_a_deleted_folder_says_so(world):
    script = 'mkdir gone && cd gone && rmdir ../gone && exec "$0" code acp'
    command = ["bash", "-c", script, A3S]
    ended = subprocess.run(command, cwd=world.work, env=world.env, input=b"", capture_output=True)
    assert (ended.returncode, ended.stderr) == (
        2,
        b"a3s: The working directory has been deleted.\n",
    )


def test_a_session_outlives_its_folder(world, agent):
    shutil.rmtree(world.work)
    assert agent.result(bash("ls")) == f"{world.work}: No such file or directory."
    world.work.mkdir()
    assert agent.result(bash("pwd")) == str(world.work)


def test_an_empty_search_hints_at_the_likely_slip(world, agent):
    world.write("src/a.py", "one\n")
    assert results(
        agent,
        call("grep", pattern="one", glob="*.py,*.js"),
        call("grep", pattern=r"one\|two"),
        call("glob", pattern="src"),
        call("grep", pattern="three"),
    ) == [
        "No matches.\n[For several globs, write {a,b}.]",
        "No matches.\n[For alternatives, write a|b without the backslash.]",
        "No matches.\n[For the files in a folder, the glob is folder/**.]",
        "No matches.",
    ]
