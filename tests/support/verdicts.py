"""What the gate makes of calls, for a user who rejects whatever is asked."""

from support.tool_calls import bash, results
from support.turns import text_of


def verdict(told):
    if "the user rejected it" in told:
        return "ask"
    return "deny" if told.startswith("Denied:") else "run"


def verdicts(agent, *calls):
    agent.client.permission = "reject"
    return [verdict(told) for told in results(agent, *calls)]


def command_verdicts(agent, commands):
    return dict(zip(commands, verdicts(agent, *map(bash, commands)), strict=True))


def everything_said(request):
    return "\n".join(text_of(message) for message in request.json()["messages"])
