"""A provider's failure is retried within bounds, repaired, or reported with its fix."""

import base64
import json
import re
import time
from email.utils import formatdate

import pytest

from support.model_wire import (
    AT_ONCE,
    chat,
    chunk,
    failure,
    history,
    message,
    notices,
    output_message,
    refused,
    response,
    start,
    text_block,
)
from support.scripted_model import Turn, call, say
from support.world import DIALECTS, KEY, within_a_limit

PNG = b"\x89PNG\r\n\x1a\n" + bytes(200)
ENCODED = base64.b64encode(PNG).decode()


def as_json(payload):
    return Turn(events=[json.dumps(payload).encode()], headers={"Content-Type": "application/json"})


def last_body(world):
    return world.model.requests[-1].body.decode()


def cancelled_at_first_notice(agent, *script):
    seen = len(agent.client.updates)
    running = agent.start("Go.", *script)
    agent.client.wait_until(lambda: any(u.kind == "notice" for u in agent.client.updates[seen:]))
    agent.client.cancel(agent.session)
    turn = agent.client.wait(running)
    assert turn.stop == "cancelled"
    return notices(turn)[0]


def test_passing_failures_are_retried_in_sight_of_the_user(world):
    agent = start(world)
    passing = [refused("Busy.", status, AT_ONCE) for status in (408, 409, 429, 500, 503, 529)]
    passing += [
        refused("Busy.", 400, {**AT_ONCE, "x-should-retry": "true"}),
        refused("Busy. No provisioned capacity.", 503, AT_ONCE),
        refused("Busy. Your input token count is over the rate.", 429, AT_ONCE),
    ]
    for trouble in passing:
        turn = agent.do(trouble)
        [notice] = notices(turn)
        assert f"answered {trouble.status}: Busy." in notice and "attempt 2 of 5" in notice
        assert turn.text == "Done."
        assert world.model.requests[-1].body == world.model.requests[-2].body


def test_retries_end_after_five_attempts(world):
    agent = start(world)
    error = failure(agent, *[refused("Overloaded.", 529, AT_ONCE)] * 9)
    assert "After 5 attempts" in error and "Overloaded" in error and "switch model" in error
    assert len(world.model.requests) == 5
    assert agent.do().stop == "end_turn"


def test_the_wait_is_the_one_asked_for_and_can_be_cancelled(world):
    agent = start(world)
    waits = [
        ({"Retry-After": "50"}, 50, 50),
        ({"Retry-After": formatdate(time.time() + 58, usegmt=True)}, 30, 58),
        ({"Retry-After": "50", "retry-after-ms": "40500"}, 40.5, 40.5),
    ]
    for headers, least, most in waits:
        notice = cancelled_at_first_notice(agent, refused("Slow down.", 429, headers))
        assert least <= float(re.search(r"Retrying in (\S+) s", notice)[1]) <= most
    assert len(world.model.requests) == 3

    unreadable = refused("Slow down.", 429, {"Retry-After": "soon"})
    first, second = notices(agent.do(unreadable, unreadable))
    assert re.search(r"in 0\.[45] s", first) and re.search(r"in (0\.[7-9]|1\.0) s", second)
    assert world.model.requests[-1].time - world.model.requests[-3].time > 1


def test_lasting_failures_name_cause_and_fix_at_once_and_never_the_key(world):
    agent = start(world)
    page = b"<html><body><h1>Forbidden</h1>" + b" " * 3960 + KEY.encode()
    cases = [
        (refused(f"Bad key {KEY}.", 401), 'Bad key [masked]. Check the api_key of provider "mock"'),
        (Turn(status=403, events=[page]), "answered 403: Forbidden"),
        (refused("No such model.", 404), "No such model. Check the model id, and the base_url"),
        (refused("Moved.", 307, {"Location": "/v2/messages"}), "It points to /v2/messages"),
        (Turn(status=400, events=[[{"error": {"message": "Odd.", "code": 400}}]]), "400: Odd."),
        (refused("No.", 429, AT_ONCE, code="insufficient_quota"), "quota is spent"),
        (refused("Your credit balance is too low."), "quota is spent"),
        (refused("Pay.", 402), "quota is spent"),
        (refused("Wait.", 429, {"Retry-After": "86400"}), "The limit resets at 2"),
        (refused("Broken.", 500, {"x-should-retry": "false"}), "Broken. Try again later"),
        (Turn(events=[b"<html>"], headers={"Content-Type": "text/html"}), "a web page"),
        (as_json({"code": 401, "msg": f"Token {KEY} expired"}), "Check the api_key"),
        (as_json([{"error": {"code": 400, "message": "Odd."}}]), "reported an error: Odd."),
        (Turn(events=[{"error": {"type": "authentication_error"}}]), "Check the api_key"),
    ]
    for count, (trouble, expected) in enumerate(cases, 1):
        assert expected in failure(agent, trouble, say("Never asked for."))
        assert len(world.model.requests) == count

    agent.do(
        refused(f"Busy with {KEY}.", 503, AT_ONCE),
        Turn(events=[b"data: \xff%s\n\n" % KEY.encode()]),
    )
    everything = str(agent.client.received) + world.log_of(agent.session).read_text()
    assert KEY[:9] not in everything + agent.client.stderr()


def test_a_server_that_is_down_is_named(world):
    agent = start(world)
    address = f"127.0.0.1:{world.dead_port}"
    world.config.write_text(world.config.read_text().replace(world.model.url, f"http://{address}"))
    assert f"Cannot connect to {address}" in cancelled_at_first_notice(agent)


def messages_shown(turn):
    shown = {}
    for update in turn.of_kind("agent_message_chunk"):
        shown[update["messageId"]] = shown.get(update["messageId"], "") + update["content"]["text"]
    return list(shown.values())


HALF = {
    "chat": [chunk(content="HALF")],
    "responses": [{"type": "response.output_text.delta", "delta": "HALF"}],
    "anthropic": message(*text_block(0, "HALF")).events[:3],
}
OVERLOADED = {
    "chat": {"error": {"message": "Overloaded", "code": 502}},
    "responses": {"type": "response.failed", "response": {"error": {"message": "Overloaded"}}},
    "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
}


@pytest.mark.parametrize("api", DIALECTS)
def test_after_a_broken_stream_the_retry_is_a_new_message(world, api):
    agent = start(world, api)
    broken = {
        "broke": Turn(events=HALF[api], cut_after=9),
        "ended before the reply did": Turn(events=HALF[api]),
        "Overloaded": Turn(events=[*HALF[api], OVERLOADED[api]]),
    }
    for cause, reply in broken.items():
        turn = agent.do(reply)
        assert messages_shown(turn) == ["HALF", "Done."]
        assert cause in notices(turn)[0]
    assert "HALF" not in last_body(world)


def test_calls_of_a_broken_stream_never_run(world):
    arguments = {"file_path": "a.txt", "content": "x"}
    asked = chunk(tool_calls=[{"id": "x", "function": {"name": "write", "arguments": arguments}}])
    agent = start(world)
    for reply in (Turn(events=[asked]), chat(asked, finish="network_error")):
        assert agent.do(reply).calls == []
    assert not (world.work / "a.txt").exists()


def test_a_stalled_stream_is_given_up(world):
    def story(seconds):
        agent = start(world, extra=f"llm_api_timeout_ms = {seconds * 1000:g}")
        stalls = {
            f"was silent for {seconds} s": say("Late.", delay=60),
            "only keep-alives": Turn(events=[*HALF["chat"], *[b": wait\n\n"] * 999], interval=0.05),
        }
        for cause, reply in stalls.items():
            turn = agent.do(reply, say("Done."))
            assert cause in notices(turn)[0] and messages_shown(turn)[-1] == "Done."

    within_a_limit(story)


def test_events_of_the_wrong_shape_are_a_failure_and_not_a_crash(world):
    agent = start(world, "responses")
    counted = (response(usage={"input_tokens": n}) for n in ("many", float("inf")))
    for reply in (response({"id": "no type"}), *counted):
        assert "cannot be read as responses" in notices(agent.do(reply))[0]


@pytest.mark.parametrize("api", DIALECTS)
def test_an_empty_reply_is_never_a_finished_turn(world, api):
    agent = start(world, api)
    assert agent.do(say(""), say(" \n", reasoning="Hmm.")).text.strip() == "Done."
    assert "empty replies" in failure(agent, *[say("")] * 9)
    assert [each.get("role") for each in history(world)].count("assistant") == 1


REFUSALS = {
    "chat": [
        chat(chunk(refusal="I won't.")),
        chat(chunk(content="I won't."), finish="content_filter"),
    ],
    "responses": [
        response({"type": "message", "content": [{"type": "refusal", "refusal": "I won't."}]}),
        response(
            output_message("I won't."),
            status="incomplete",
            incomplete_details={"reason": "content_filter"},
        ),
    ],
    "anthropic": [message(*text_block(0, "I won't."), stop="refusal")],
}


@pytest.mark.parametrize("api", DIALECTS)
def test_a_refusal_ends_the_turn_and_is_left_out_of_later_ones(world, api):
    agent = start(world, api)
    for reply in REFUSALS[api]:
        turn = agent.prompt("A doubtful wish.", reply)
        assert (turn.stop, turn.text) == ("refusal", "I won't.")
    agent.do()
    assert "doubtful" not in last_body(world) and "I won't" not in last_body(world)


def test_a_prompt_that_a_content_filter_rejects_does_not_break_later_turns(world):
    agent = start(world)
    filtered = refused("The prompt was filtered.", code="content_filter")
    assert "Reword the request" in failure(agent, filtered, prompt="A doubtful wish.")
    agent.do()
    assert "doubtful" not in last_body(world)


OVERFLOWS = [
    refused("prompt is too long: 210000 tokens > 200000 maximum"),
    refused("Too much.", code="context_length_exceeded"),
    refused("This model's maximum context length is 8192 tokens."),
    refused("request (9000 tokens) exceeds the available context size", 500),
    refused("The input token count (9) exceeds the maximum."),
    refused("Prompt 超长", code="1261"),
    Turn(status=413, events=[b"<html>Request Entity Too Large</html>"]),
    Turn(events=[{"error": {"message": "Your input exceeds the context window. Try again."}}]),
]


def test_each_wording_of_an_overflow_gets_the_result_shortened(world):
    world.write("big.txt", "a bulky line of text\n" * 600)
    agent = start(world)
    for overflow in OVERFLOWS:
        agent.session = agent.client.new_session()
        turn = agent.do(call("read", file_path="big.txt"), overflow)
        assert turn.text == "Done." and "Shortened 1 result" in notices(turn)[0]
        assert "do not fit" in history(world)[-1]["content"]


def test_an_overflow_that_cannot_be_cured_is_explained(world):
    agent = start(world)
    assert "limit.context, or switch model" in failure(agent, OVERFLOWS[0], prompt="A short one.")
    assert "did not make it fit" in failure(agent, OVERFLOWS[0], prompt="bulky " * 2000)
    agent.do()
    assert "A short one." in last_body(world) and "bulky" not in last_body(world)


def show_image(agent, *script, data=ENCODED):
    agent.model.play(script)
    image = {"type": "image", "mimeType": "image/png", "data": data}
    return agent.request("session/prompt", prompt=[{"type": "text", "text": "See?"}, image])


URL = f"data:image/png;base64,{ENCODED}"
IMAGE = {
    "chat": {"type": "image_url", "image_url": {"url": URL}},
    "responses": {"type": "input_image", "image_url": URL, "detail": "auto"},
    "anthropic": {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": ENCODED},
    },
}


@pytest.mark.parametrize("api", DIALECTS)
def test_images_from_the_user_and_from_tools_reach_the_model(world, api):
    world.write("a.png", PNG)
    show_image(start(world, api), call("read", file_path="a.png"), say("Yes."))

    assert history(world, 0)[-1]["content"][-1] == IMAGE[api]
    last = history(world)[-1]
    result = last["content"][0] if api == "anthropic" else last
    assert result.get("output", result.get("content"))[-1] == IMAGE[api]
    assert last.get("role") == {"responses": None}.get(api, "user")


def test_a_model_without_vision_gets_a_note(world):
    show_image(start(world, model="attachment = false"), say("No."))
    assert (
        history(world)[-1]["content"] == "See?\n\n[An image was left out: this model takes none.]"
    )


def test_an_image_is_not_estimated_by_its_bytes(world):
    large = base64.b64encode(PNG + bytes(1_000_000)).decode()
    turn = show_image(start(world), chat(chunk(content="Yes.")), data=large)
    assert turn.of_kind("usage_update")[-1]["used"] < 10_000


@pytest.mark.parametrize("api", DIALECTS)
def test_a_rejected_image_becomes_a_note_and_can_be_sent_again(world, api):
    agent = start(world, api)
    in_stream = Turn(events=[{"error": {"code": "image_too_large", "message": "No."}}])
    for rejection in (refused("Could not process image"), refused("Bad request."), in_stream):
        turn = show_image(agent, rejection, say("I cannot see it."))
        assert turn.stop == "end_turn" and "An image was left out" in notices(turn)[0]
        assert ENCODED not in last_body(world) and "See?" in str(history(world)[-1])

    show_image(agent, say("Now I can."))
    assert last_body(world).count(ENCODED) == 1

    assert agent.do(refused("This model does not support image input.", 404)).text == "Done."
    assert ENCODED not in last_body(world)
