"""Run one script to its result, within its time limit."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import anyio

from a3s_acp.codec import Json, loads
from agent_server.errors import ToolError
from agent_server.jobs.scripts.calls import Calls, Host
from agent_server.jobs.scripts.engine import Engine, Progress, Request, ScriptFailed
from agent_server.waiting import task_group

_MAX_SOURCE = 128 << 10
_MAX_RESULT = 1 << 20
_MAX_ERROR = 4000
_TICK_SECONDS = 0.05


class ScriptDenied(ScriptFailed):
    """It failed after the gate, a hook or the user had denied one of its calls."""


class Returned(NamedTuple):
    value: Any
    log: str


def check_source(source: str) -> str:
    if len(source.encode()) > _MAX_SOURCE:
        raise ToolError(f"The script is over {_MAX_SOURCE >> 10} KiB.")
    return source.removeprefix("\ufeff")


async def run_script(
    host: Host, source: str, inputs: object, history: bytes = b"null", only_looks: bool = False
) -> Returned:
    """Calls that it did not wait for still finish, unless it fails."""
    to_run, requests = anyio.create_memory_object_stream[Request](math.inf)
    to_tell, answers = anyio.create_memory_object_stream[Json](math.inf)
    calls = Calls(host, only_looks, to_tell.send_nowait)
    computing, progress = True, Progress()

    def waits_for_others() -> bool:
        return not computing and (calls.queued or host.session.root.approvals.locked())

    async def converse(engine: Engine) -> str:
        nonlocal computing, progress
        progress, unanswered = await engine.start(source, inputs, history), 0
        while progress.error is None:
            for request in progress.calls:
                to_run.send_nowait(request)
            if not (unanswered := unanswered + len(progress.calls)):
                if progress.value is None:
                    raise ScriptFailed("The script waits for a promise that nothing will settle.")
                return progress.value
            computing = False
            answer = await answers.receive()
            computing, unanswered = True, unanswered - 1
            progress = await engine.tell(answer)
        raise ScriptFailed(_explained(progress.error))

    try:
        with to_run, requests, to_tell, answers:
            async with host.engines.one() as engine, task_group() as beside:
                beside.start_soon(calls.serve, requests)
                beside.start_soon(_time, host.seconds, waits_for_others)
                text = await converse(engine)
                beside.cancel_scope.cancel()
        return Returned(_parsed(text), progress.log)
    except ScriptFailed as error:
        printed = progress.log and f"\nIt printed:\n{progress.log.rstrip()}"
        raise (ScriptDenied if calls.denied else ScriptFailed)(f"{error}{printed}") from None


async def _time(seconds: float, is_paused: Callable[[], bool]) -> None:
    left = seconds
    while left > 0:
        began, was_paused = anyio.current_time(), is_paused()
        await anyio.sleep(_TICK_SECONDS if was_paused else min(left, _TICK_SECONDS))
        if not (was_paused or is_paused()):
            left -= anyio.current_time() - began
    raise ScriptFailed(f"The script was stopped after {seconds:g} s (limits.timeoutMs).")


def _explained(error: str) -> str:
    if error == "null" or error.startswith("InternalError: out of memory"):
        # QuickJS throws null when it has no room left even for an error.
        return f"The script ran out of its 64 MiB of memory{', or threw null' * (error == 'null')}."
    return f"The script failed: {error[:_MAX_ERROR]}"


def _parsed(text: str) -> Any:
    if len(text) > _MAX_RESULT:
        raise ScriptFailed(f"The script's result is over {_MAX_RESULT >> 20} MiB. Return less.")
    try:
        return loads(text)
    except ValueError as error:
        raise ScriptFailed(f"The script's result cannot be used: {error}") from None
