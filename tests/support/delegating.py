"""Calls that start child agents. A child's prompt is "job NAME", by which its script is found."""

from support.scripted_model import call


def job(agent, name):
    return {"agent": agent, "description": str(name), "prompt": f"job {name}"}


def parallel(agent, *names, **more):
    return call("parallel_task", tasks=[job(agent, name) for name in names], **more)


def spawn(agent, name):
    return call("agent_spawn", **job(agent, name))


def worktrees(world):
    """What is left of them: folders, and git's entries besides the project's own."""
    folders = [*(world.home / ".local/state/a3s/worktrees").glob("*")]
    return folders + world.git("worktree", "list").splitlines()[1:]


def requests_of(world, name):
    return [r for r in world.model.requests if f"job {name}" in str(r.json()["messages"][1])]
