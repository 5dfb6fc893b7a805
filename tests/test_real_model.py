"""Against a real model server, which must speak all three APIs. Opt-in.

With SmolLM2-1.7B-Instruct as a GGUF file:

    llama-server -m smollm2.gguf --chat-template-file tests/support/smollm_tools.jinja \\
        --port 8080 -c 8192 -np 1 --temp 0
    A3S_TEST_MODEL_URL=http://127.0.0.1:8080 pytest tests/test_real_model.py
"""

import os
from urllib.parse import urlsplit

import httpx
import pytest

from support.world import DIALECTS

URL = os.environ.get("A3S_TEST_MODEL_URL", "").rstrip("/").removesuffix("/v1")
SECONDS = 900  # a small model on one busy core

pytestmark = [
    pytest.mark.skipif(not URL, reason="set A3S_TEST_MODEL_URL to a running model server"),
    pytest.mark.timeout(2 * SECONDS),
]


def served_model():
    return httpx.get(f"{URL}/v1/models").json()["data"][0]


def slow_agent(world):
    agent = world.agent()
    agent.client.timeout = SECONDS
    return agent


@pytest.mark.parametrize("api", DIALECTS)
def test_reads_and_then_edits_a_file(world, api):
    world.config.write_text(f"""
        llm_api_timeout_ms = {SECONDS * 1000}
        providers "real" {{
          api      = "{api}"
          base_url = "{URL}"
          models "{served_model()["id"]}" {{ limit = {{ output = 256 }} }}
        }}
    """)
    source = world.write("hello.py", 'print("Helo, world")\n')
    agent = slow_agent(world)

    reading = agent.prompt("Read the file hello.py.")
    editing = agent.prompt('Edit hello.py: replace "Helo" with "Hello".')

    assert [(call["name"], call["status"]) for call in reading.calls] == [("read", "completed")]
    assert [(call["name"], call["status"]) for call in editing.calls] == [("edit", "completed")]
    assert source.read_text() == 'print("Hello, world")\n'
    assert (reading.stop, editing.stop) == ("end_turn", "end_turn")
    chunks = [update.text for update in reading.updates if update.text]
    assert len(chunks) > 1, "the answer was not streamed"
    assert "Retrying" not in reading.text + editing.text
    used = [turn.of_kind("usage_update")[-1]["used"] for turn in (reading, editing)]
    assert 1000 < used[0] < used[1]


def test_without_config_finds_llama_cpp_and_its_context_size(world):
    address = urlsplit(URL)
    if address.hostname != "127.0.0.1" or served_model().get("owned_by") != "llamacpp":
        pytest.skip("the server is not llama.cpp on 127.0.0.1")
    world.config.unlink()
    world.env["LLAMA_ARG_PORT"] = str(address.port)
    world.write("hello.py", 'print("Hello")\n')

    turn = slow_agent(world).prompt("Read the file hello.py.")

    size = httpx.get(f"{URL}/props").json()["default_generation_settings"]["n_ctx"]
    assert turn.statuses == ["completed"]
    assert turn.of_kind("usage_update")[-1]["size"] == size
