"""How a turn or a failure is reported."""

from typing import Any

from a3s_acp.codec import Json
from a3s_acp.jsonrpc import Code, RpcError, internal_error
from a3s_acp.messages import SendResult, Usage
from agent_server.errors import (
    BadConfig,
    BadInput,
    Failure,
    NoModel,
    SessionBusy,
    UnknownSession,
    in_words,
)
from agent_server.facts.types import TurnEnd
from agent_server.masking import mask
from agent_server.session.turn import Outcome

_STOP_REASONS: dict[str, Any] = {
    "done": "end_turn",
    "length": "max_tokens",
    "rounds": "max_turn_requests",
}
_CODES = {
    NoModel: Code.AUTH_REQUIRED,
    BadConfig: Code.BAD_CONFIG,
    BadInput: Code.INVALID_PARAMS,
    UnknownSession: Code.NOT_FOUND,
    SessionBusy: Code.SESSION_BUSY,
    Failure: Code.FAILED,
    OSError: Code.FAILED,
}


def explain(error: Exception) -> RpcError:
    if isinstance(error, RpcError):
        return error
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), None)
    if code is None:
        return RpcError(Code.INTERNAL_ERROR, mask(internal_error(error).message))
    about = error.session_id if isinstance(error, UnknownSession | SessionBusy) else None
    data = None if about is None else {"sessionId": about}
    return RpcError(code, mask(in_words(error)), data)


def ending(end: TurnEnd) -> Json:
    """A session's state after a turn."""
    failure = {"error": RpcError(Code.FAILED, end.error).to_json()} if end.error else {}
    return {"state": "idle", "stopReason": _STOP_REASONS.get(end.stop, end.stop), **failure}


def report(session_id: str, outcome: Outcome) -> SendResult:
    """A failed turn is raised, so that it can never look like a finished one."""
    totals = outcome.totals
    usage: Usage = {"inputTokens": totals.input, "outputTokens": totals.output}
    if totals.cost is not None:
        usage["cost"] = round(totals.cost, 6)
    result: SendResult = {
        "sessionId": session_id,
        "stopReason": _STOP_REASONS.get(outcome.stop, outcome.stop),
        "text": mask(outcome.text),
        "denials": [
            {"tool": tool, "title": title, "reason": reason}
            for tool, title, reason in outcome.notes.denials
        ],
        "blocked": outcome.notes.blocked,
    }
    if totals.input:
        result["usage"] = usage
    if outcome.error:
        raise RpcError(Code.FAILED, outcome.error, result)
    return result
