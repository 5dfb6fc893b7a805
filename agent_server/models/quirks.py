"""Learn from a refusal which optional parts of a request a server does not take."""

from agent_server.models.catalog import Model
from agent_server.models.failures import ProviderError

_UNSUPPORTED = (
    r"unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed"
    r"|invalid|must be|should be"
)
_OPTIONAL = (
    "stream_options",
    "prompt_cache_key",
    "cache_control",
    "tool_stream",
    "include",
    "output_config",
    "reasoning_effort",
    "reasoning",
    "thinking",
)
# Signed or encrypted reasoning that the provider no longer accepts.
STALE_REASONING = r"bound to a different|invalid .?signature|encrypted.content|item .*not found"


def adapt(model: Model, error: ProviderError, request: bytes) -> tuple[Model, str] | None:
    """The model as it should be asked next time, and what changed; None if nothing helps."""
    if error.kind != "rejected" or not error.mentions(_UNSUPPORTED):
        return None
    if model.max_tokens_field == "max_tokens" and error.mentions("max_completion_tokens"):
        return model._replace(max_tokens_field="max_completion_tokens"), "max_completion_tokens"
    if "xhigh" in model.efforts and error.mentions(r"effort|xhigh") and _asks_above_high(request):
        return model._replace(efforts=("low", "medium", "high")), "effort high"
    if model.api == "anthropic" and not model.adaptive_thinking and error.mentions("adaptive"):
        return model._replace(adaptive_thinking=True), "adaptive thinking"
    for field in _OPTIONAL:
        sent = field not in model.omit and f'"{field}":'.encode() in request
        if sent and error.mentions(rf"\b{field}\b"):
            return model._replace(omit=model.omit | {field}), f"no {field}"
    return None


def _asks_above_high(request: bytes) -> bool:
    return b'effort":"xhigh"' in request or b'effort":"max"' in request
