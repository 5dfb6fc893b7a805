"""The commands that a workflow's script returns, and the state that its events add up to."""

from typing import Annotated, Any, Literal, NamedTuple

from a3s_acp.codec import Json, dumps
from a3s_acp.shapes import AtLeast, ShapeError, parse
from agent_server.errors import Failure

MAX_STEPS = 256
_MAX_ATTEMPTS = 10
_MAX_DELAY_MS = 600_000
_MAX_NAME = 200


class RunFailed(Failure):
    """It ends the run for good."""


class Retry(NamedTuple):
    max_attempts: Annotated[int, AtLeast(1)] = 3
    delay_ms: Annotated[int, AtLeast(0)] = 0
    on_exhausted: Literal["fail_run", "continue_workflow"] = "fail_run"


class Step(NamedTuple):
    step_id: str
    step_name: str
    input: Any = {}
    retry: Retry = Retry()


class Complete(NamedTuple):
    output: Any


def command_of(returned: Any) -> Complete | list[Step]:
    match returned:
        case {"type": "complete"}:
            return Complete(returned.get("output"))
        case {"type": "fail"}:
            raise RunFailed(as_text(returned.get("error", "The script gave no reason.")))
        case {"type": "schedule_step"}:
            return _steps([returned])
        case {"type": "schedule_steps"}:
            return _steps(returned.get("steps"))
        case {"type": "wait_until" | "create_hook" as kind}:
            raise RunFailed(f"{kind} would suspend the run, and nothing here can wake it.")
    raise RunFailed(
        'For inputs.kind "workflow", return a command whose type is complete, fail, schedule_step '
        f"or schedule_steps. It returned: {as_text(returned)[:300]}"
    )


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value).decode()


def _steps(given: Any) -> list[Step]:
    try:
        steps = parse(list[Step], given)
    except ShapeError as error:
        raise RunFailed(f"The scheduled steps are not valid: {error}.") from None
    if len({step.step_id for step in steps}) < len(steps):
        raise RunFailed("Two of the scheduled steps have the same step_id.")
    for step in steps:
        if not all(0 < len(name) <= _MAX_NAME for name in (step.step_id, step.step_name)):
            raise RunFailed(f"A step_id or step_name has 1 to {_MAX_NAME} characters.")
        if step.retry.max_attempts > _MAX_ATTEMPTS or step.retry.delay_ms > _MAX_DELAY_MS:
            raise RunFailed(
                f"A retry has at most {_MAX_ATTEMPTS} attempts, {_MAX_DELAY_MS} ms apart."
            )
    return steps


class RunState:
    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}
        self.attempts: dict[str, int] = {}
        self.in_flight: set[str] = set()
        self.outputs: Json = {}
        self.failures: dict[str, Json] = {}  # of the steps that have no attempts left
        self.end: Json | None = None
        self.untrusted: str | None = None

    def apply(self, event: Json) -> None:
        step = event.get("step_id", "")
        self.untrusted = self.untrusted or event.get("untrusted")
        self.in_flight.discard(step)
        match event["type"]:
            case "step_created":
                self.steps[step] = parse(Step, event)
            case "step_started":
                self.attempts[step] = event["attempt"]
                self.in_flight.add(step)
            case "step_completed":
                self.outputs[step] = event["output"]
            case "step_failed":
                self.failures[step] = {"attempt": event["attempt"], "error": event["error"]}
            case "run_completed" | "run_failed":
                self.end = event

    def is_open(self, step_id: str) -> bool:
        return step_id not in self.outputs and step_id not in self.failures

    def open_steps(self) -> list[Step]:
        return [step for step in self.steps.values() if self.is_open(step.step_id)]

    def fatal_failure(self) -> str | None:
        for name, failure in self.failures.items():
            if self.steps[name].retry.on_exhausted == "fail_run":
                return f"Step {name} failed in attempt {failure['attempt']}. {failure['error']}"
        return None
