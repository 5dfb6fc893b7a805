"""What turns Codex into a bare model."""

import os

import anyio

from a3s_acp.codec import Json, loads
from agent_server.errors import BadConfig
from agent_server.models.failures import ProviderError
from agent_server.session.accounts.cli import Launch

_LIST_SECONDS = 60
_UNLIMITED = 100_000_000  # folding, and bounds on results, are ours
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation"),
    *("browser_use", "computer_use", "code_mode", "code_mode_only", "code_mode_host"),
    *("multi_agent", "multi_agent_v2", "goals", "sleep_tool", "tool_suggest", "memories"),
    *("apps", "plugins", "hooks", "unbounded_connection_retries"),
)
SETTINGS = {
    **{f"features.{name}": False for name in _FEATURES_OFF},
    "web_search": "disabled",
    "agents.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "tools.update_plan.enabled": False,
    "skills.bundled.enabled": False,
    "skills.include_instructions": False,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "include_collaboration_mode_instructions": False,
    "developer_instructions": "",
    "project_doc_max_bytes": 0,
    "notify": [],
    "analytics.enabled": False,
    "model_context_window": _UNLIMITED,
    "model_auto_compact_token_limit": _UNLIMITED,
    "tool_output_token_limit": _UNLIMITED,
}
# A model's entry in Codex's catalog brings tools that no setting turns off.
BARE_ENTRY: Json = {
    "tool_mode": None,
    "multi_agent_version": None,
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "max_context_window": _UNLIMITED,
}

_catalogs: dict[str, list[Json]] = {}


async def catalog_entry(launch: Launch, model_id: str) -> Json:
    if launch.program not in _catalogs:
        command = [launch.program, "debug", "models"]
        try:
            with anyio.fail_after(_LIST_SECONDS):
                done = await anyio.run_process(command, cwd="/", env=_as_text(launch), check=False)
            if done.returncode:
                raise ValueError(done.stderr.decode(errors="replace")[-400:].strip())
            entries = sorted(loads(done.stdout)["models"], key=lambda entry: entry["priority"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            cause = f"The codex CLI did not list its models: {str(error) or 'no answer'}"
            raise ProviderError("fatal", cause, "Check that it runs, and update it.") from None
        _catalogs[launch.program] = entries
    listed = [entry for entry in _catalogs[launch.program] if entry.get("visibility") == "list"]
    named = [entry for entry in _catalogs[launch.program] if entry["slug"] == model_id]
    if found := listed if model_id == "default" else named:
        return found[0]
    known = ", ".join(entry["slug"] for entry in listed)
    raise BadConfig(f"The codex CLI has no model {model_id}. It has: {known}.")


def _as_text(launch: Launch) -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in launch.env.items()}
