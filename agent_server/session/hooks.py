"""The user's own checks at fixed points: configured commands, and those that a client supplies."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio

from a3s_acp.codec import Json, dumps, loads
from a3s_acp.hooks import HookEvent, HookResult
from a3s_acp.shapes import parse
from agent_server.config.schema import HookConfig
from agent_server.errors import Failure
from agent_server.masking import mask
from agent_server.policy.rules import parse_rule
from agent_server.workspace.processes import Process

_MAX_ANSWER = 1 << 20


class Hook(NamedTuple):
    config: HookConfig
    name: str
    call: Callable[[Json], Awaitable[object]]

    def applies(self, event: HookEvent, tool: str | None) -> bool:
        rules = (parse_rule(name) for name in self.config.match.split("|"))
        matches = tool is None or any(rule.covers_call(tool, {}) for rule in rules)
        return self.config.event == event and matches


class Ruling(NamedTuple):
    """What the hooks of one event have made of it."""

    payload: Json  # with their changes
    denial: str | None = None
    doubt: str | None = None  # a guard failed, so it has not said yes
    notes: Sequence[str] = ()


def command_hooks(
    configs: Sequence[HookConfig], cwd: Path, env: Mapping[bytes, bytes]
) -> list[Hook]:
    return [
        Hook(config, config.command, partial(_run, config.command, cwd, env)) for config in configs
    ]


async def consult(hooks: Sequence[Hook], payload: Json, report: Callable[[str], None]) -> Ruling:
    """In order, each seeing what the one before has made of it. The first denial ends it."""
    ruling = Ruling(payload)
    for hook in hooks:
        try:
            with anyio.fail_after(hook.config.timeout):
                answer = parse(HookResult, await hook.call(ruling.payload) or {})
            if answer.decision == "modify":
                ruling = ruling._replace(payload=_modified(ruling.payload, answer))
        except (Failure, OSError, ValueError) as error:
            late = isinstance(error, TimeoutError)
            why = f"no answer within {hook.config.timeout:g} s" if late else str(error)
            report(problem := mask(f"The {hook.config.event} hook {hook.name} failed: {why}"))
            if hook.config.on_error != "allow":
                ruling = ruling._replace(doubt=problem)
            continue
        if answer.decision == "deny":
            return ruling._replace(denial=mask(answer.message) or "no reason given")
        if answer.message:
            ruling = ruling._replace(notes=[*ruling.notes, mask(answer.message)])
    return ruling


def _modified(payload: Json, answer: HookResult) -> Json:
    """The last of these that an event has is what it is about."""
    field = next((name for name in ("output", "arguments", "prompt") if name in payload), None)
    if field is None or (value := getattr(answer, field)) is None:
        raise ValueError(f"modify needs `{field}`" if field else "there is nothing to modify")
    return {**payload, field: value}


async def _run(command: str, cwd: Path, env: Mapping[bytes, bytes], payload: Json) -> object:
    import tempfile

    answer = bytearray()

    def on_output(data: bytes) -> None:
        answer.extend(data[: _MAX_ANSWER - len(answer)])

    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.write(dumps(payload) + b"\n")
        given.seek(0)
        argv = ["/bin/sh", "-c", command]
        process = Process(argv, cwd, env, on_output, errors.fileno(), given.fileno())
        try:
            await process.wait()
        finally:
            if process.exit_code is None or process.left_something():
                await process.stop()
            process.close()
        if process.exit_code:
            errors.seek(0)
            said = mask(errors.read(4000).decode(errors="replace")).strip()[:300]
            raise Failure(f"exit code {process.exit_code}{': ' * bool(said)}{said}")
    try:
        return loads(bytes(answer).strip() or b"{}")
    except ValueError:
        raise Failure("its output is not JSON") from None
