"""What a parent and its child on a worker tell each other, as JSON. The child always asks."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

from a3s_acp.codec import Json, dumps
from a3s_acp.shapes import AtLeast
from agent_server.facts.types import Choices, Spend
from agent_server.masking import mask
from agent_server.policy.scopes import Scope

TOPIC = "a3s"  # of the event by which a worker says that it has taken a child
MAX_CHANGE_BYTES, MAX_CHANGES, MAX_LOG_BYTES = 32 << 20, 10_000, 8 << 20
MAX_MESSAGE, MAX_TEXT = 80 << 20, 1 << 20

CallEvent = Literal["PreToolUse", "Admission", "PostToolUse"]


class Rules(NamedTuple):
    """A `Scope`, with its rules as written."""

    source: str
    allow: list[str]
    ask: list[str]
    deny: list[str]
    only: list[str] | None = None


def written(scopes: Sequence[Scope]) -> list[Rules]:
    return [
        Rules(
            scope.source,
            [rule.text for rule in scope.allow],
            [rule.text for rule in scope.ask],
            [rule.text for rule in scope.deny],
            None if scope.only is None else [rule.text for rule in scope.only],
        )
        for scope in scopes
    ]


class Terms(NamedTuple):
    """The parent's rights and budgets as they are now. Renewed before and after each call."""

    mode: str
    rules: list[Rules]
    hooked: list[str]  # the events for which it has hooks
    spent: float
    tokens_left: int | None = None
    untrusted: str | None = None


class Order(NamedTuple):
    version: str
    copy: str  # the id of the packed workspace
    copy_size: int
    home: str  # these three are the parent's own paths
    cwd: str
    root: str
    terms: Terms
    choices: Choices
    label: str
    prompt: str
    description: str
    agent: str
    brief: str
    read_only: bool
    withheld_tools: list[str]
    agent_rules: list[Rules]
    agent_model: str | None = None
    usual_model: str | None = None  # the parent's default, for a worker that has it too
    output_schema: Json | None = None
    max_steps: int | None = None
    max_cost: float | None = None


class Start(TypedDict):
    """Answered with an `Order`."""

    type: Literal["start"]


class Fetch(TypedDict):
    """Answered with the next piece of the packed workspace."""

    type: Literal["fetch"]
    offset: Annotated[int, AtLeast(0)]


class CallSeen(TypedDict):
    """What hooks are told of a call."""

    cwd: str
    tool: str
    arguments: Json
    ok: NotRequired[bool]
    sources: NotRequired[list[str]]
    output: NotRequired[str]


class Check(TypedDict):
    """Answered with a `Checked`. It has the call only if the parent has hooks for the event."""

    type: Literal["check"]
    event: CallEvent
    call: NotRequired[CallSeen]
    spends: list[Spend]


Question = Start | Fetch | Check


class Checked(NamedTuple):
    terms: Terms
    ruling: Json = {}  # as one hook would answer
    doubt: str | None = None


class Changed(NamedTuple):
    path: str  # relative to the root, and percent-encoded, since it need not be Unicode
    mode: int | None = None  # None if it was deleted
    content: str = ""  # Base64


class Outcome(NamedTuple):
    text: str = ""
    problem: str | None = None
    untrusted: str | None = None
    spends: list[Spend] = []
    denials: list[list[str]] = []
    blocked: bool = False
    changes: list[Changed] = []
    log: str = ""


def encoded(message: object) -> bytes:
    """Without the keys of this machine, which even a rule or a hook's answer may hold."""
    return dumps(_plain(message))


def _plain(value: object) -> object:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value
