"""Ways to hold a turn at a known point, and to check what came of it."""

import json

import pytest

from support.acp_client import AcpError
from support.scripted_model import Turn, say

NEVER = Turn("Too late.", delay=600)
SLOW_WORDS = say([f"word{n} " for n in range(5000)], interval=0.01)
PRICES = "cost = { input = 1000, output = 0 }"  # a scripted reply then costs ten cents


def error_of(action, *arguments, **named):
    """The JSON-RPC error that the action must end in."""
    with pytest.raises(AcpError) as caught:
        action(*arguments, **named)
    assert caught.value.error, caught.value
    return caught.value.error


def line(method, id=1, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}) + "\n"


def facts(log):
    return [json.loads(each) for each in log.read_bytes().splitlines()]


def streamed(client):
    return "".join(update.text for update in client.updates)


def messages(request):
    return request.json()["messages"]


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def last_said(request):
    return text_of(messages(request)[-1])


def wait_for_file(client, path):
    """The line that a running command writes there."""
    client.wait_until(lambda: path.exists() and path.read_text().endswith("\n"))
    return path.read_text().strip()


def assert_valid(request):
    """Each call is followed by its one result, and no result stands alone."""
    due = []
    for message in messages(request):
        if message["role"] == "tool":
            assert message["tool_call_id"] == due.pop(0)
        else:
            assert due == []
            assert text_of(message) or message["tool_calls"]
            due = [each["id"] for each in message.get("tool_calls", [])]
    assert due == []


def assert_extends(earlier, later):
    assert later.body.startswith(earlier.body.removesuffix(b"]}"))
