"""Writing config.acl in an LSP editor."""

import pytest
from lsprotocol import types as lsp

from support.lsp_editor import editing

pytestmark = pytest.mark.asyncio


async def test_problems_are_marked_as_they_are_typed(world):
    world.env["PRIVATE"] = "private-value"
    world.write("named.hcl", "")
    async with editing(world, "--config", str(world.work / "named.hcl")) as editor:
        buffer = editor.open("named.hcl", world.config.read_text())
        assert await buffer.marked() == []

        async def marks(text):
            buffer.type(buffer.text, text)
            return await buffer.marked()

        assert await marks('\ufeff/* 😀 */ efort = "low"\r\nmaxToolRounds = 0\r\n') == [
            ("efort", "not a known setting (did you mean effort?); ignored"),
            ("maxToolRounds", "Input should be greater than or equal to 1; ignored"),
        ]
        assert await marks('\r\nfast_model = "😀" permissions {') == [
            ("{", "this { is never closed")
        ]
        assert (await buffer.diagnostics())[0].severity == lsp.DiagnosticSeverity.Error
        [(place, message)] = await marks('permissions {\n  mode = "wild"\n}')
        assert (place, "'plan', 'default', 'auto' or 'yolo'" in message) == ("mode", True)
        [(place, message)] = await marks('permissions { deny = ["read", "bash(rm"] }')
        assert (place, "should look like tool" in message) == ('"bash(rm"', True)

        # Variables are not read, and hooks are not run.
        hook = f'hooks "SessionStart" {{ command = "touch {world.work}/ran" }}'
        assert await marks(f'effort = env("PRIVATE")\nfast_model = env("UNSET")\n{hook}') == []
        assert await marks('hooks "Stop" { command = env("PRIVATE") }') == []
        assert not (world.work / "ran").exists()
        [(place, message)] = await marks("#" * 10 + "\nfast_model = “a”")
        assert (place, message) == ("“", 'a curly quote; use a plain "')


async def test_completion_and_hover_come_from_the_settings(world):
    async with editing(world) as editor:
        client, buffer = editor.client, editor.open(".a3s/config.acl", "")

        def cursor(text):
            """The cursor is at the |."""
            buffer.type(buffer.text, text.replace("|", ""))
            return buffer.id, buffer.position(text.index("|"))

        async def completions(text):
            items = await client.text_document_completion_async(lsp.CompletionParams(*cursor(text)))
            return {item.label: item for item in items}

        async def completed(text, label):
            buffer.apply([(await completions(text))[label].text_edit])
            return buffer.text

        async def hover(text):
            found = await client.text_document_hover_async(lsp.HoverParams(*cursor(text)))
            return found and found.contents.value

        assert await completed("/* 😀 */ eff|", "effort") == "/* 😀 */ effort = "
        assert await completed("effort = |", "high") == 'effort = "high"'
        assert await completed('effort = "h|"', "high") == 'effort = "high"'
        assert await completed('hooks "Pre|', "PreToolUse") == 'hooks "PreToolUse'
        model = 'providers "p" {\r\n api_key = env("K")\r\n models "m" {\r\n'
        assert await completed(model + "reasoning = |", "true") == model + "reasoning = true"
        assert [*await completions(model + "limit = { context = 1, |")] == ["context", "output"]
        assert "ca_file" in await completions(model + "}\r\n|")
        assert "mode" in await completions('permissions {\n allow = [\n"a",\n]\n|\n}')
        assert "event" not in await completions('hooks "Stop" { |')
        for nothing in (
            "# eff|",
            "/* \n|",
            'fast_model = "eff|',
            "odd { |",
            model + "headers = {|",
        ):
            assert await completions(nothing) == {}

        for block in ("", "permissions {", 'hooks "Stop" {', 'providers "p" {', model):
            for name, item in (await completions(block + "|")).items():
                assert not item.documentation.value.startswith(("Default", "At least")), name
                assert item.documentation.value, name

        assert await hover("llmApiTime|outMs = 5") == (
            "llm_api_timeout_ms: whole number\n\n"
            "The longest silence from a model. At least 1. Default: `300000`."
        )
        assert (await hover(model + "max_tok|ens = 5")).startswith("output: whole number")
        assert "secret" not in await hover(model + 'api_key = "sec|ret"')
        assert "does not use" in await hover("storage_u|rl = 1")
        assert await hover("unkno|wn = 1") is None

        buffer = editor.open("other.py", "")
        assert await hover("eff|ort = 1") is None
