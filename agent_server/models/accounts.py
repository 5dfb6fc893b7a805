"""Models that come with a subscription, through the vendor's own CLI."""

from typing import NamedTuple

from agent_server.config.schema import Api


class Account(NamedTuple):
    program: str
    package: str
    sign_in: str
    api: Api  # the dialect in which the CLI takes and reports messages
    models: tuple[str, ...]  # on offer; any other that the CLI knows works too
    terms: str


ACCOUNTS = {
    "claude-code": Account(
        "claude",
        "@anthropic-ai/claude-code",
        "claude auth login",
        "anthropic",
        ("opus", "sonnet", "haiku"),
        "This runs your own claude CLI and draws on your plan's limits. Anthropic has not approved "
        "such use by other products and may block it; the route that it sanctions is an API key.",
    ),
    "codex": Account(
        "codex",
        "@openai/codex",
        "codex login",
        "responses",
        ("default",),
        "This runs your own codex CLI, through its app-server, and draws on your plan's limits "
        "under OpenAI's terms.",
    ),
}
