"""What a hook is given and answers, whether it is a command or a client's `_a3s/hook` method."""

from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

from a3s_acp.codec import Json

HookEvent = Literal[
    "SessionStart", "UserPromptSubmit", "PreToolUse", "Admission", "PostToolUse", "TurnEnd", "Stop"
]


class ClientHook(TypedDict):
    """An entry of `clientCapabilities._meta.a3s.hooks`."""

    event: HookEvent
    match: NotRequired[Annotated[str, "Tool names, joined by |"]]
    timeout: NotRequired[Annotated[float, "Seconds; default 30"]]
    onError: NotRequired[Literal["ask", "allow"]]


class HookParams(TypedDict):
    event: HookEvent
    sessionId: str
    cwd: str
    mode: str
    agent: NotRequired[Annotated[str, "The child agent that makes the call"]]
    resumed: NotRequired[bool]
    prompt: NotRequired[str]
    tool: NotRequired[str]
    arguments: NotRequired[Json]
    ok: NotRequired[bool]
    output: NotRequired[str]
    sources: NotRequired[Annotated[list[str], "Where untrusted output comes from"]]
    stop: NotRequired[str]
    text: NotRequired[str]


class HookResult(NamedTuple):
    decision: Literal["allow", "deny", "modify"] = "allow"
    message: str = ""
    prompt: str | None = None
    arguments: Json | None = None
    output: str | None = None
