"""Hand-made stream events, and what a user sees of a provider's trouble."""

import pytest

from support.acp_client import AcpError
from support.scripted_model import Turn

NOTICES = {"session": {"notices": {}}}
AT_ONCE = {"Retry-After": "0"}
DONE = b"data: [DONE]\n\n"


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def chat(*events, finish="stop", **fields):
    return Turn(events=[*events, chunk(finish), DONE], **fields)


def block(index, opening, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": opening},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def text_block(index, text):
    return block(index, {"type": "text", "text": ""}, {"type": "text_delta", "text": text})


def message(*events, stop="end_turn", usage=None):
    """An Anthropic reply of ten tokens."""
    start = {"usage": usage or {"input_tokens": 100, "output_tokens": 1}}
    end = {"delta": {"stop_reason": stop}, "usage": {"input_tokens": None, "output_tokens": 10}}
    opening = {"type": "message_start", "message": start}
    return Turn(
        events=[opening, *events, {"type": "message_delta", **end}, {"type": "message_stop"}]
    )


def output_message(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": content, **fields}


def response(*items, status="completed", **fields):
    """A Responses reply that sends its items whole."""
    done = [{"type": "response.output_item.done", "item": item} for item in items]
    return Turn(events=[*done, {"type": f"response.{status}", "response": fields}])


def refused(text, status=400, headers=None, **error):
    return Turn(
        status=status, headers=headers or {}, events=[{"error": {"message": text, **error}}]
    )


def start(world, api="chat", extra="", **settings):
    """A session whose client is shown notices apart from the model's text."""
    world.configure(extra, api=api, **settings)
    return world.agent(capabilities=NOTICES)


def rename_provider(world, name):
    """A provider's name selects that vendor's quirks."""
    world.config.write_text(world.config.read_text().replace('"mock', f'"{name}'))


def notices(turn):
    return [notice["title"] for notice in turn.of_kind("notice")]


def failure(agent, *script, prompt="Go."):
    """The error with which the turn ends."""
    with pytest.raises(AcpError) as raised:
        agent.prompt(prompt, *script)
    return raised.value.error["message"]


def sent(world, index=-1):
    return world.model.requests[index].json()


def history(world, index=-1):
    body = sent(world, index)
    return body.get("messages") or body["input"]
