"""Calls that start child agents. A child's prompt is "job NAME", by which its script is found."""

from support.scripted_model import call


def job(agent, name):
    return {"agent": agent, "description": name, "prompt": f"job {name}"}


def parallel(agent, *names, **more):
    return call("parallel_task", tasks=[job(agent, name) for name in names], **more)
