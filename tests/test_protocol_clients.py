"""The server under the official ACP SDK, and under our own client library."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from a3s_acp.client import Listener, connect
from a3s_acp.jsonrpc import Code, Disconnected, RpcError
from a3s_acp.launch import spawn
from support.scripted_model import call, say
from support.turns import NEVER, SLOW_WORDS, facts
from support.world import A3S, tool_results

EXTENSIONS = Path(__file__).parents[1] / "acp" / "schema" / "extensions.json"
WRITE = call("write", file_path="a.txt", content="made\n")


def connected(world, listener):
    return connect(spawn([A3S, "code", "acp", f"--workspace={world.work}"], world.env), listener)


async def requested(model):
    while not model.requests:
        await asyncio.sleep(0.01)


def test_the_official_sdk_edits_cancels_lists_and_loads(world, caplog):
    import acp  # slow to import

    path, cwd = world.write("a.txt", "old\n"), str(world.work)
    updates, asked, counting = [], [], asyncio.Event()

    class Editor:
        async def session_update(self, session_id, update, **_):
            updates.append(update)
            if update.session_update == "agent_message_chunk" and "word" in update.content.text:
                counting.set()

        async def request_permission(self, session_id, tool_call, options, **_):
            asked.append(tool_call)
            once = next(option.option_id for option in options if option.kind == "allow_once")
            outcome = acp.schema.AllowedOutcome(outcome="selected", option_id=once)
            return acp.RequestPermissionResponse(outcome=outcome)

    def server():
        return acp.spawn_agent_process(Editor(), A3S, "code", "acp", env=world.env, cwd=cwd)

    def text(words):
        return [acp.schema.TextContentBlock(type="text", text=words)]

    def texts(kind):
        return [each.content.text for each in updates if each.session_update == kind]

    async def story():
        async with server() as (agent, _):
            await agent.initialize(protocol_version=1)
            session = (await agent.new_session(cwd=cwd, mcp_servers=[])).session_id
            edited = await agent.prompt(session_id=session, prompt=text("Edit"))
            assert edited.stop_reason == "end_turn"
            count = agent.prompt(session_id=session, prompt=text("Count"))
            count = asyncio.create_task(count)
            await counting.wait()
            await agent.cancel(session_id=session)
            assert (await count).stop_reason == "cancelled"
        updates.clear()
        async with server() as (agent, _):
            await agent.initialize(protocol_version=1)
            [saved] = (await agent.list_sessions(cwd=cwd)).sessions
            assert (saved.session_id, saved.title) == (session, "Edit")
            await agent.load_session(cwd=cwd, session_id=session, mcp_servers=[])
            await agent.prompt(session_id=session, prompt=text("More"))

    edit = call("edit", file_path="a.txt", old_string="old", new_string="new")
    world.model.play(
        [call("read", file_path="a.txt"), edit, say("Edited."), SLOW_WORDS, say("No.")]
    )
    asyncio.run(story())

    [[diff]] = [each.content for each in asked]
    assert (diff.path, diff.old_text, diff.new_text) == (str(path), "old\n", "new\n")
    assert path.read_text() == "new\n"
    assert texts("user_message_chunk") == ["Edit", "Count"]
    edited, counted, last = texts("agent_message_chunk")
    assert (edited, counted[:5], last) == ("Edited.", "word0", "No.")
    assert caplog.records == []  # the SDK only logs what it cannot parse


def test_our_library_runs_unattended_and_its_results_fit_the_published_schema(world):
    long = "long " * 50_000
    world.model.play([WRITE, say(long)])

    async def story():
        async with connected(world, Listener()) as agent:
            result = await agent.send(long)
            saved = [each["sessionId"] async for each in agent.sessions(str(world.work))]
            assert saved == [result["sessionId"]]
            return result, await agent.request("_a3s/command", words=["help"])

    result, command = asyncio.run(story())
    assert (result["text"], result["blocked"]) == (long, True)
    shapes = json.loads(EXTENSIONS.read_text())["$defs"]
    jsonschema.validate(result, shapes["SendResult"])
    jsonschema.validate(command, shapes["CommandResult"])


def test_a_listener_sees_updates_and_answers_questions(world):
    kinds = set()

    class Person(Listener):
        attended = True

        def on_update(self, params):
            kinds.add(params["update"]["sessionUpdate"])

        async def on_permission(self, params):
            return {"outcome": {"outcome": "selected", "optionId": "allow_once"}}

        async def on_question(self, params):
            return {"action": "accept", "content": {"answer": "Blue"}}

    async def story():
        async with connected(world, Person()) as agent:
            return await agent.send("Go")

    world.model.play([call("ask_user", question="Colour?"), WRITE, say("Done.")])
    assert asyncio.run(story())["denials"] == []
    assert {"tool_call", "agent_message_chunk"} <= kinds
    assert tool_results(world.model.requests[-1])[0] == "The user answers: Blue"
    assert (world.work / "a.txt").exists()


def test_errors_and_a_dead_server_are_raised_plainly(world):
    server = spawn([A3S, "code", "acp", f"--workspace={world.work}"], world.env)
    world.model.play([NEVER])

    async def story():
        async with connect(server, Listener()) as agent:
            with pytest.raises(RpcError) as caught:
                await agent.send("Hi", "0" * 16)
            assert caught.value.code == Code.NOT_FOUND
            send = asyncio.create_task(agent.send("Hi"))
            await requested(world.model)
            server.kill()
            await send

    with pytest.raises(Disconnected):
        asyncio.run(story())


def test_giving_up_on_a_send_cancels_its_turn(world):
    world.model.play([NEVER, say("Here.")])

    async def story():
        async with connected(world, Listener()) as agent:
            send = asyncio.create_task(agent.send("Hi"))
            await requested(world.model)
            send.cancel()
            return await agent.send("Again")

    log = world.log_of(asyncio.run(story())["sessionId"])
    assert [f["stop"] for f in facts(log) if f["type"] == "TurnEnd"] == ["cancelled", "done"]


def test_the_published_schema_is_current():
    printed = subprocess.check_output([sys.executable, "-P", "-m", "a3s_acp.schema"], text=True)
    assert printed == EXTENSIONS.read_text()
