"""Envelopes, errors and framing, with jsonrpcserver as the reference."""

import json
import warnings

import pytest

from support.folding import set_window
from support.scripted_model import call, say
from support.turns import NEVER, error_of, last_said, line

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import jsonrpcserver

START = '{"jsonrpc":"2.0",'
GOOD = '"method":"authenticate","params":{"methodId":"config"}'
AGREED = [
    *(f'{START}"id":{each},{GOOD}}}' for each in (0, -7, 1.5, 10**30, "null", '""', '"é"', '"7"')),
    *(f'{START}"id":{each},{GOOD}}}' for each in ("true", "[1]", "{}")),
    f"{START}{GOOD}}}",
    f'  {START}"id":"spaced",{GOOD}}} \r',
    f'{START}"id":"x","method":"nope"}}',
    f'{START}"id":"x","method":"_vendor/nope","params":[]}}',
    f'{START}"id":"x","method":""}}',
    f'{START}"method":"nope"}}',
    f'{START}"id":"x","method":"authenticate"}}',
    f'{START}"id":"x","method":"authenticate","params":{{}}}}',
    f'{START}"method":"authenticate","params":{{}}}}',
    *(f'{START}"id":"x","method":"authenticate","params":{each}}}' for each in (1, '"a"', "null")),
    f'{START}"id":"x","method":1}}',
    f'{START}"id":"x"}}',
    f'{START}"id":"x","extra":1,{GOOD}}}',
    f'{{"id":"x",{GOOD}}}',
    f'{{"jsonrpc":"1.0","id":"x",{GOOD}}}',
    f'{{"jsonrpc":2.0,"id":"x",{GOOD}}}',
    *("{}", "[]", "[1]", "1", "null", '"text"'),
    *("{", "hello", '{"a":1}{"a":1}', "{'a':1}", "NaN,", "\0", "[" * 100_000),
]
# line: (the reference's codes, ours). None stands for success.
DIFFERENT = {
    # ACP has no batches.
    f'[{START}"id":"x",{GOOD}}}]': ([None], [-32600]),
    # ACP's params are named, and may hold fields that we do not know.
    f'{START}"id":"x","method":"authenticate","params":["config"]}}': ([None], [-32602]),
    f'{START}"id":"x",{GOOD[:-1]},"_meta":{{}}}}}}': ([-32602], [None]),
    # Both sides send requests, so a response is a valid message, and is never answered.
    f'{START}"id":"x","result":{{}}}}': ([-32600], []),
    f'{START}"id":null,"error":{{"code":1,"message":"no"}}}}': ([-32600], []),
    # Python's parser takes more than JSON.
    f'{START}"id":NaN,{GOOD}}}': ([None], [-32700]),
}


def reference(text):
    def authenticate(methodId):  # noqa: N803
        return jsonrpcserver.Success({})

    answer = json.loads(jsonrpcserver.dispatch(text, {"authenticate": authenticate}) or "[]")
    return answer if isinstance(answer, list) else [answer]


def answers(client, data):
    """All that the line brings. The request after it shows that the server went on."""
    before = len(client.received)
    client.send_raw((data if isinstance(data, bytes) else data.encode()) + b"\n")
    client.request("authenticate", {"methodId": "config"})
    return client.received[before:-1]


def codes(responses):
    return [each.get("error", {}).get("code") for each in responses]


def without_wording(responses):
    return [
        {**each, "error": each["error"]["code"]} if "error" in each else each for each in responses
    ]


@pytest.fixture
def client(world):
    client = world.server()
    client.initialize()
    return client


def test_answers_as_the_reference_does(client):
    for text in AGREED:
        ours, theirs = without_wording(answers(client, text)), without_wording(reference(text))
        assert json.dumps(ours, sort_keys=True) == json.dumps(theirs, sort_keys=True), text[:100]


def test_differs_from_the_reference_only_where_it_must(client):
    for text, expected in DIFFERENT.items():
        assert (codes(reference(text)), codes(answers(client, text))) == expected, text


def test_blank_lines_are_passed_over_and_bad_bytes_are_a_parse_error(client):
    assert answers(client, "\n \r") == []
    assert codes(answers(client, b'{"a":"\xff\xfe"}')) == [-32700]


def test_an_oversized_line_is_refused_by_its_id(client):
    [answer] = answers(client, line("session/send", "big", prompt="x" * (33 << 20)))
    assert (answer["id"], answer["error"]["code"]) == ("big", -32600)
    assert "32 MiB" in answer["error"]["message"]

    [answer] = answers(client, b"x" * (33 << 20))
    assert (answer["id"], answer["error"]["code"]) == (None, -32600)


def test_an_oversized_answer_does_not_leave_the_turn_waiting(world):
    world.write("a.txt", "on disk\n")
    agent = world.agent(capabilities={"fs": {"readTextFile": True}})
    agent.client.handlers["fs/read_text_file"] = lambda _: {"content": "x" * (33 << 20)}
    assert "on disk" in agent.result(call("read", file_path="a.txt"))


def test_long_lines_pass_both_ways(world):
    set_window(world, 2_000_000)
    agent = world.agent()
    question, answer = "é? " * 400_000, "ü! " * 400_000
    assert agent.prompt(question, say(answer)).text == answer
    assert last_said(world.model.requests[0]) == question


def test_a_message_may_arrive_in_pieces(client):
    data = line("session/list", "é").replace("\\u00e9", "é").encode()
    middle = data.index(b"\xa9")
    client.send_raw(data[:middle])
    client.idle(0.05)
    assert answers(client, data[middle:]) == [
        {"jsonrpc": "2.0", "id": "é", "result": {"sessions": []}}
    ]


def test_unicode_line_breaks_leave_escaped(world):
    text = "a\u2028b\u2029c\x85d"
    world.model.play([say(text)])
    output = world.run("acp", stdin=line("session/send", prompt="Hi")).stdout
    assert [json.loads(each) for each in output.splitlines()][-1]["result"]["text"] == text


def test_cancel_request_ends_a_prompt_with_one_reply(world, agent):
    client = agent.client
    turn = agent.start("Hi", NEVER)
    client.wait_until(lambda: world.model.requests)
    for target in ("unknown", None, [turn], turn, turn):
        notification = {"method": "$/cancel_request", "params": {"requestId": target}}
        client.send_raw(json.dumps({"jsonrpc": "2.0", **notification}).encode() + b"\n")

    assert error_of(client.wait, turn)["code"] == -32800
    assert agent.prompt("Again", say("Here.")).text == "Here."
    assert client.other == []
