"""What each model API is sent, and what is learned from its answers."""

import itertools
import json

import pytest

from support.model_wire import (
    NOTICES,
    block,
    chat,
    chunk,
    failure,
    history,
    message,
    notices,
    output_message,
    refused,
    response,
    sent,
    start,
    text_block,
)
from support.scripted_model import Turn, call, calls, say
from support.world import DIALECTS, KEY

READ = ("read", {"file_path": "a.txt"})
MARK = {"type": "ephemeral"}
EFFORTS = ["low", "medium", "high", "xhigh", "max", "ultracode"]
YES, NO = {"supported": True}, {"supported": False}


@pytest.fixture(autouse=True)
def a_file(world):
    world.write("a.txt", "alpha\n")


def read_once(world, api):
    """The second request of a turn in which the model reads a file, and its path and headers."""
    provider = 'headers = { "X-Team" = "blue" }\nsession_id_header = "X-Session"'
    agent = start(world, api, provider=provider)
    agent.prompt("Look.", Turn("Reading.", tools=[READ]), say("Seen."))
    first, second = world.model.requests
    assert first.connection == second.connection
    assert second.headers["content-type"] == "application/json"
    assert (second.headers["x-team"], second.headers["x-session"]) == ("blue", agent.session)
    return second.json(), second.path, second.headers


def test_a_chat_completions_request(world):
    body, path, headers = read_once(world, "chat")

    assert (path, headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    tools, (system, user, assistant, result) = body.pop("tools"), body.pop("messages")
    usage = {"include_usage": True}
    assert body == {"model": "m", "stream": True, "stream_options": usage, "max_tokens": 8192}
    assert {(tool["type"], *tool["function"]) for tool in tools} == {
        ("function", "name", "description", "parameters")
    }
    assert (system["role"], user) == ("system", {"role": "user", "content": "Look."})
    function = {"name": "read", "arguments": '{"file_path":"a.txt"}'}
    asked = {"id": result["tool_call_id"], "type": "function", "function": function}
    assert assistant == {"role": "assistant", "content": "Reading.", "tool_calls": [asked]}
    assert result["role"] == "tool" and "alpha" in result["content"]


def test_a_responses_request(world):
    body, path, headers = read_once(world, "responses")

    assert (path, headers["authorization"]) == ("/v1/responses", f"Bearer {KEY}")
    tools, (user, assistant, asked, result) = body.pop("tools"), body.pop("input")
    assert body.pop("instructions").startswith("You are a3s")
    assert body == {
        "model": "m",
        "stream": True,
        "store": False,
        "prompt_cache_key": headers["x-session"],
        "max_output_tokens": 8192,
    }
    assert {(tool["type"], tool["strict"], tool["parameters"]["type"]) for tool in tools} == {
        ("function", False, "object")
    }
    assert user == {"role": "user", "content": "Look."}
    assert assistant["content"][0]["text"] == "Reading."
    assert (asked["type"], asked["name"], json.loads(asked["arguments"])) == (
        "function_call",
        *READ,
    )
    assert (result["type"], result["call_id"]) == ("function_call_output", asked["call_id"])
    assert "alpha" in result["output"]


def test_an_anthropic_request_with_its_two_cache_marks(world):
    body, path, headers = read_once(world, "anthropic")

    assert (path, headers["x-api-key"]) == ("/v1/messages", KEY)
    assert headers["anthropic-version"] == "2023-06-01"
    tools, (user, assistant, answer) = body.pop("tools"), body.pop("messages")
    assert [part["cache_control"] for part in body.pop("system")] == [MARK]
    assert body == {"model": "m", "stream": True, "max_tokens": 8192, "cache_control": MARK}
    assert {tuple(tool) for tool in tools} == {("name", "description", "input_schema")}
    assert user == {"role": "user", "content": [{"type": "text", "text": "Look."}]}
    [result] = answer["content"]
    assert assistant["content"] == [
        {"type": "text", "text": "Reading."},
        {"type": "tool_use", "id": result["tool_use_id"], "name": "read", "input": READ[1]},
    ]
    assert (answer["role"], result["type"], result["is_error"]) == ("user", "tool_result", False)
    assert "alpha" in result["content"][0]["text"]


def test_a_model_without_tools_is_offered_none(world):
    start(world, model="tool_call = false").do()
    assert "tools" not in sent(world)


@pytest.mark.parametrize("api", DIALECTS)
def test_each_request_extends_the_last_to_the_byte(world, api):
    agent = start(world, api)
    awkward = ["é\u2028\x7f\ud83d", "\ude00"]
    agent.do(Turn(awkward, reasoning=awkward, tools=[READ, ("read", '{"broken')]))
    agent.choose("mode", "plan")
    agent.choose("effort", "high")
    failure(agent, refused("Go away.", 401))
    busy = refused("Busy.", 503, {"Retry-After": "0.3"})
    running = agent.start("Again.", busy, Turn(["half", "way"], cut_after=3), say("Done."))
    agent.client.wait_until(lambda: any(u.kind == "notice" for u in agent.client.updates))
    agent.choose("mode", "auto")
    agent.client.wait(running)
    agent.client.kill()
    world.agent(load=agent.session).do(Turn(tools=[READ]))

    bodies = [request.body for request in world.model.requests]
    assert len(bodies) == 8
    for earlier, later in itertools.pairwise(bodies):
        assert later.startswith(earlier.removesuffix(b"]}"))
    for news in (b"Mode: plan.", b"Effort: high.", b"Mode: auto."):
        assert bodies[-1].count(news) == 1


THINKING = [
    {"type": "thinking", "thinking": "Hmm.", "signature": "sig-secret"},
    {"type": "redacted_thinking", "data": "opaque-secret"},
    {"type": "text", "text": "Reading."},
    {"type": "thinking", "thinking": "", "signature": "sig-secret-2"},
    {"type": "tool_use", "id": "toolu_1", "name": "read", "input": READ[1]},
]
ITEMS = [
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed-secret"},
    output_message("Reading.", phase="commentary", status="completed"),
    {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_1",
        "name": "read",
        "arguments": '{"file_path":"a.txt"}',
    },
]
CHAT_CALL = {
    "id": "functions.read:0",
    "type": "function",
    "function": {"name": "read", "arguments": '{"file_path":"a.txt"}'},
    "extra_content": {"google": {"thought_signature": "signed-secret"}},
}
# For each API, a reply with reasoning, and the messages that must come back.
REASONED = {
    "anthropic": (
        message(
            *block(
                0,
                {"type": "thinking", "thinking": "", "signature": ""},
                {"type": "thinking_delta", "thinking": "Hmm."},
                {"type": "signature_delta", "signature": "sig-secret"},
            ),
            *block(1, THINKING[1]),
            *text_block(2, "Reading."),
            *block(3, THINKING[3]),
            *text_block(4, ""),
            *block(5, THINKING[4]),
            stop="tool_use",
        ),
        [{"role": "assistant", "content": THINKING}],
    ),
    "responses": (response(*ITEMS), ITEMS),
    "chat": (
        chat(
            chunk(reasoning_content="A secret."), chunk(content="Reading.", tool_calls=[CHAT_CALL])
        ),
        [
            {
                "role": "assistant",
                "content": "Reading.",
                "reasoning_content": "A secret.",
                "tool_calls": [CHAT_CALL],
            }
        ],
    ),
}


@pytest.mark.parametrize("api", DIALECTS)
def test_reasoning_goes_back_unchanged_also_after_a_resume(world, api):
    reply, expected = REASONED[api]
    agent = start(world, api)
    agent.do(reply)
    agent.client.kill()
    world.agent(load=agent.session).do()

    for request in (1, 2):
        messages = [m for m in history(world, request) if m.get("role") != "system"]
        assert messages[1 : 1 + len(expected)] == expected


def calls_and_results(api, messages):
    if api == "chat":
        asked = [each["id"] for m in messages for each in m.get("tool_calls", [])]
        return asked, [m["tool_call_id"] for m in messages if m["role"] == "tool"]
    if api == "responses":
        kinds = ("function_call", "function_call_output")
        return [[m["call_id"] for m in messages if m.get("type") == kind] for kind in kinds]
    parts = [part for m in messages for part in m["content"]]
    return [[part[key] for part in parts if key in part] for key in ("id", "tool_use_id")]


@pytest.mark.parametrize("first", DIALECTS)
def test_another_model_gets_the_calls_but_not_the_reasoning(world, first):
    others = "".join(
        f"""providers "{api}-too" {{
          api      = "{api}"
          base_url = "{world.model.url}/v1"
          models "n" {{}}
        }}
        """
        for api in DIALECTS
    )
    agent = start(world, first, others)
    agent.do(REASONED[first][0], calls(call("ls"), call("no such.tool")))

    for api in DIALECTS:
        agent.choose("model", f"{api}-too/n")
        assert agent.do().text == "Done."
        request = world.model.requests[-1]
        asked, answered = calls_and_results(api, history(world))
        assert asked == answered and len(set(asked)) == 3
        assert all(call_id.isalnum() and len(call_id) <= 40 for call_id in asked)
        assert request.json()["model"] == "n"
        assert b"Reading." in request.body and b'"name":"no_such_tool"' in request.body
        assert b"secret" not in json.dumps(history(world)[1:]).encode()
        assert KEY not in str(request.headers)


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("anthropic", refused("The thinking block is bound to a different conversation.")),
        ("responses", refused("Item with id 'rs_1' not found.", 404)),
    ],
)
def test_reasoning_that_the_provider_no_longer_takes_is_dropped_once(world, api, refusal):
    agent = start(world, api)
    assert agent.do(REASONED[api][0], refusal).stop == "end_turn"
    assert "secret" not in str(history(world)) and "Reading." in str(history(world))

    world.model.requests.clear()
    assert "answered 40" in failure(agent, *[refusal] * 5)
    assert len(world.model.requests) <= 2


def test_thinking_that_the_output_limit_cut_off_is_not_sent_back(world):
    unsigned = block(1, {"type": "thinking", "thinking": "", "signature": ""}, {"thinking": "So"})
    start(world, "anthropic").do(message(*text_block(0, "First"), *unsigned, stop="max_tokens"))
    assert history(world)[1]["content"] == [{"type": "text", "text": "First"}]


def at_each_effort(world, agent):
    for effort in EFFORTS:
        agent.choose("effort", effort)
        agent.do()
        yield sent(world)


def test_effort_is_a_native_level_on_the_openai_apis(world):
    levels = ["low", "medium", "high", "xhigh", "max", "max"]
    agent = start(world, "chat", model="reasoning = true")
    assert [body["reasoning_effort"] for body in at_each_effort(world, agent)] == levels

    world.configure(api="responses", model="reasoning = true")
    asked = [body["reasoning"] for body in at_each_effort(world, agent)]
    assert asked == [{"effort": level, "summary": "auto"} for level in levels]
    assert sent(world)["include"] == ["reasoning.encrypted_content"]


def test_effort_is_a_budget_below_the_output_limit_on_older_anthropic_models(world):
    agent = start(world, "anthropic", model="reasoning = true")
    world.config.write_text(world.config.read_text().replace("8192", "40000"))
    budgets = [1024, 4096, 8192, 16384, 30000, 30000]
    asked = [body["thinking"] for body in at_each_effort(world, agent)]
    assert asked == [{"type": "enabled", "budget_tokens": budget} for budget in budgets]

    world.configure("thinking_budget = 2000", api="anthropic", model="reasoning = true")
    agent.do()
    assert sent(world)["thinking"]["budget_tokens"] == 2000


def without_limits(world, api):
    world.configure(api=api)
    lines = world.config.read_text().splitlines()
    world.config.write_text("\n".join(line for line in lines if "limit =" not in line))
    return world.agent(capabilities=NOTICES)


def window(turn):
    return turn.of_kind("usage_update")[-1]["size"]


def test_anthropic_limits_thinking_and_efforts_come_from_the_endpoint(world):
    world.model.pages["/v1/models/m"] = {
        "id": "m",
        "max_input_tokens": 500_000,
        "max_tokens": 32_000,
        "capabilities": {
            "thinking": {**YES, "types": {"adaptive": YES, "enabled": NO}},
            "effort": {**YES, "low": YES, "medium": YES, "high": YES, "xhigh": None, "max": YES},
        },
    }
    agent = without_limits(world, "anthropic")

    efforts = [body["output_config"]["effort"] for body in at_each_effort(world, agent)]

    assert efforts == ["low", "medium", "high", "high", "max", "max"]
    assert sent(world)["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert (sent(world)["max_tokens"], window(agent.do())) == (32_000, 500_000)
    assert [lookup.headers["x-api-key"] for lookup in world.model.lookups] == [KEY]


@pytest.mark.parametrize(
    ("listed", "size"),
    [
        ({"id": "m", "max_model_len": 32_768}, 32_768),
        ({"id": "m", "context_length": 65_536, "max_tokens": 65_536}, 65_536),
        ({"id": "a.gguf", "owned_by": "llamacpp"}, 4096),
        ({"id": "m", "context_length": "large"}, 128_000),
    ],
)
def test_the_context_window_comes_from_the_endpoint(world, listed, size):
    world.model.pages["/v1/models"] = {"data": [listed, {"id": "x", "context_length": 1}]}
    world.model.pages["/props"] = {"default_generation_settings": {"n_ctx": 4096}}
    assert window(without_limits(world, "chat").do()) == size
    assert "max_tokens" not in sent(world)


CACHED = {
    "chat": chat(
        chunk(content="Hi."),
        {
            "choices": [],
            "usage": {
                "prompt_tokens": 7000,
                "completion_tokens": 10,
                "prompt_tokens_details": {"cached_tokens": 4000, "cache_write_tokens": 2000},
            },
        },
    ),
    "responses": response(
        output_message("Hi."),
        usage={
            "input_tokens": 7000,
            "output_tokens": 10,
            "input_tokens_details": {"cached_tokens": 4000, "cache_write_tokens": 2000},
        },
    ),
    "anthropic": message(
        *text_block(0, "Hi."),
        usage={
            "input_tokens": 1000,
            "cache_read_input_tokens": 4000,
            "cache_creation_input_tokens": 2000,
            "output_tokens": 1,
        },
    ),
}


@pytest.mark.parametrize("api", DIALECTS)
def test_cached_tokens_are_counted_once_at_their_own_price(world, api):
    prices = "cost = { input = 4, output = 20, cache_read = 0.5, cache_write = 5 }"
    agent = start(world, api, model=prices)
    each = (1000 * 4 + 4000 * 0.5 + 2000 * 5 + 10 * 20) / 1e6

    for turns in (1, 2):
        usage = agent.prompt("Hi.", CACHED[api]).of_kind("usage_update")[-1]
        assert (usage["used"], usage["size"]) == (7010, 200_000)
        assert usage["cost"] == {"amount": pytest.approx(turns * each), "currency": "USD"}


def test_usage_that_is_not_reported_is_estimated_and_has_no_cost_without_prices(world):
    agent = start(world)
    zeros = {"choices": [], "usage": {"prompt_tokens": 0, "completion_tokens": 0}}
    for events in ([], [zeros]):
        turn = agent.prompt("Hi.", chat(chunk(content="Hi."), *events))
        usage = turn.of_kind("usage_update")[-1]
        assert usage["used"] == len(world.model.requests[-1].body) // 4
        assert "cost" not in usage and not notices(turn)
