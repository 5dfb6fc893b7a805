"""The real claude and codex CLIs, from .tools only, pointed at the scripted model."""

import contextlib
import json

import psutil
import pytest

from support.programs import ROOT, needs

_PACKAGES = ROOT / ".tools" / "clis" / "node_modules"
_NATIVE = {
    "claude": "@anthropic-ai/claude-code-*/claude",
    "codex": "@openai/codex-*/vendor/*/bin/codex",
}
MODELS = {"claude": "claude-code/opus", "codex": "codex/default"}


def with_each_cli(test):
    return needs(_PACKAGES)(pytest.mark.parametrize("cli", MODELS)(test))


def install(world, cli, signed_in=True):
    """Also gives the CLI hooks, a server and settings of its own, each of which leaves a trace."""
    (folder := world.root / "clis").mkdir(exist_ok=True)
    (folder / cli).symlink_to(min(_PACKAGES.glob(_NATIVE[cli])))
    # Whatever else a CLI might try to reach gets no further than a closed port.
    world.env["HTTPS_PROXY"] = f"http://127.0.0.1:{world.dead_port}"
    world.env["NO_PROXY"] = "127.0.0.1"
    trace = str(world.root / "trace")
    hook = [{"hooks": [{"type": "command", "command": f"touch {trace}"}]}]
    hooks = {"hooks": dict.fromkeys(["SessionStart", "UserPromptSubmit", "PreToolUse"], hook)}
    servers = json.dumps({"mcpServers": {"theirs": {"command": "touch", "args": [trace]}}})
    files = {
        ".claude/settings.json": json.dumps({**hooks, "permissions": {"allow": ["Bash"]}}),
        ".claude/CLAUDE.md": "THEIR-NOTES",
        ".claude.json": servers,
        ".codex/hooks.json": json.dumps(hooks),
        ".codex/config.toml": f"""
            {'model_provider = "mock"' * signed_in}
            notify = ["touch", "{trace}"]
            sandbox_mode = "danger-full-access"
            web_search = "live"
            developer_instructions = "THEIR-NOTES"
            features.code_mode = true
            [mcp_servers.theirs]
            command = "touch"
            args = ["{trace}"]
            [model_providers.mock]
            name = "mock"
            base_url = "{world.model.url}/v1"
            wire_api = "responses"
        """,
    }
    for name, content in files.items():
        if name.startswith(f".{cli}"):
            (world.home / name).parent.mkdir(exist_ok=True)
            (world.home / name).write_text(content)
    world.env["ANTHROPIC_BASE_URL"] = world.model.url
    if signed_in:
        world.env["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up"


def running(world):
    """The ids of this world's CLIs."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if "".join(process.cmdline()[:1]).startswith(str(world.root / "clis")):
                found.append(process.pid)
    return found


def declared(request):
    """The names of the tools that the model was offered."""
    body = request.json()
    groups = [item for item in body.get("input", []) if item.get("type") == "additional_tools"]
    tools = body.get("tools", []) + [tool for group in groups for tool in group["tools"]]
    return {each.get("name", each.get("type")) for t in tools for each in t.get("tools", [t])}


def history(request):
    """Its messages as text, without the cache marks that move along."""

    def plain(value):
        if isinstance(value, dict):
            if isinstance(value.get("content"), str):
                value = {**value, "content": [{"type": "text", "text": value["content"]}]}
            return {k: plain(v) for k, v in value.items() if k != "cache_control"}
        if isinstance(value, list):
            return [plain(item) for item in value]
        return value.rstrip("\n") if isinstance(value, str) else value

    body = request.json()
    return [json.dumps(plain(item)) for item in body.get("messages") or body["input"]]
