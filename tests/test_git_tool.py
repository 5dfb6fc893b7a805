"""The git tool, by its own name and through the dispatcher, on a real repository."""

import pytest

from support.scripted_model import call


@pytest.fixture(params=["direct", "dispatched"])
def git(request, world, agent):
    (world.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    world.git("init", "-q", "-b", "main")
    for message in ("First", "Second"):
        world.write("a", f"{message}\n")
        world.write("b", f"{message}\n")
        world.git("add", ".")
        world.git("commit", "-qm", message)

    def run(command, **arguments):
        arguments["command"] = command
        if request.param == "direct":
            return agent.result(call("git", **arguments))
        return agent.result(call("tool", name="git", arguments=arguments))

    return run


def test_looking_needs_no_approval(world, agent, git):
    world.write("a", "changed\n")
    world.git("remote", "add", "origin", "../elsewhere")
    assert git("status") == "## main\n M a"
    assert git("log", max_count=1).endswith(" Test: Second")
    assert git("log", ref="HEAD~").endswith(" Test: First")
    assert git("diff").endswith("-Second\n+changed")
    assert git("diff", target="HEAD~", path="b").endswith("-First\n+Second")
    assert git("branch").startswith("* main")
    assert git("remote").startswith("origin\t../elsewhere")
    assert git("worktree").startswith(str(world.work))
    assert "Exit code" not in git("stash")
    assert agent.client.permissions == []


def test_changes_are_shown_as_commands_and_approved(world, agent, git):
    git("branch", name="old", base="HEAD~")
    git("checkout", ref="old")
    assert (world.work / "a").read_text() == "First\n"
    world.write("new", "")
    git("stash", message="it's $(mine)", include_untracked=True)
    assert git("stash") == "stash@{0}: On old: it's $(mine)"
    git("worktree", name="side", path="../side", base="main")
    assert (world.root / "side/a").read_text() == "Second\n"
    git("worktree", subcommand="remove", path="../side")
    git("branch", subcommand="remove", name="side", force=True)
    assert world.git("branch").split() == ["main", "*", "old"]
    titles = [request["toolCall"]["title"] for request in agent.client.permissions]
    assert (titles[0], len(titles)) == ("git branch old 'HEAD~'", 6)


def test_checking_out_one_file_leaves_the_others(world, git):
    a, b = world.write("a", "mine\n"), world.write("b", "mine\n")
    git("checkout", ref="HEAD", path="a", force=True)
    assert (a.read_text(), b.read_text()) == ("Second\n", "mine\n")


def test_mistakes_are_explained(world, git):
    changed = world.write("a", "mine\n")
    assert "cannot start with a dash" in git("diff", target="--output=b")
    assert "needs `ref`" in git("checkout")
    assert "needs `name`" in git("worktree", path="../side")
    assert "Use bash" in git("stash", subcommand="remove")
    assert "Invalid arguments" in git("push")
    assert "[Exit code 128]" in git("checkout", ref="a")  # a file's name is not a branch
    assert changed.read_text() == "mine\n"
