"""Ways to type commands into a session, and to compare whole folders."""

import os
import stat

from support.scripted_model import call
from support.turns import error_of


def view(agent, line):
    return agent.request("_a3s/command", words=line.split()).result["view"]


def said(agent, line):
    """The lines of a command's answer."""
    return view(agent, line)["text"].splitlines()


def refusal(agent, line):
    return error_of(view, agent, line)["message"]


def tool(tool_name, /, **arguments):
    return call("tool", name=tool_name, arguments=arguments)


def contents(folder):
    """Each entry's mode and bytes, apart from those in `.git`."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (os.path.join(parent, name) for name in folders + files):
            mode, data = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                data = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    data = file.read()
            found[os.path.relpath(path, folder)] = oct(mode), data
    return found


def commit_all(world):
    world.git("init", "-q", "-b", "main")
    world.git("config", "user.name", "Test")
    world.git("config", "user.email", "test@example.com")
    world.git("add", "-A")
    world.git("commit", "-q", "-m", "Start")


def assert_reversible(world, agent, *script):
    """One turn, undone, redone and undone again. Returns what the first undo said."""
    before = contents(world.work)
    assert set(agent.do(*script).statuses) == {"completed"}
    after = contents(world.work)
    assert after != before
    report = said(agent, "undo")
    assert contents(world.work) == before, report
    said(agent, "redo")
    assert contents(world.work) == after
    said(agent, "undo")
    assert contents(world.work) == before
    return report


def store_of(world, agent):
    return world.log_of(agent.session).with_suffix("") / "undo.db"


def log_git_runs(world):
    """Put a stand-in for git on the PATH. Returns the file that lists its runs."""
    log, stand_in = world.root / "git.log", world.root / "bin" / "git"
    stand_in.parent.mkdir()
    stand_in.write_text(f'#!/bin/sh\necho "$*" >> {log}\nPATH={world.env["PATH"]} exec git "$@"\n')
    stand_in.chmod(0o755)
    world.env["PATH"] = f"{stand_in.parent}:{world.env['PATH']}"
    log.touch()
    return log
