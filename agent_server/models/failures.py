"""What a provider's failure means, whether to try again, and what the user can do."""

import re
import time
from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

from a3s_acp.codec import loads
from agent_server.errors import Failure
from agent_server.masking import mask
from agent_server.models.catalog import Model

MAX_ATTEMPTS = 5
_LONGEST_WAIT = 60

# `rejected` is a request that the provider will not take as it is.
Kind = Literal["transient", "overflow", "rejected", "fatal"]

_QUOTA = (
    r"insufficient_quota|credit balance|insufficient (balance|credits|funds)|billing_(error|hard)"
    r"|usage limit|spend limit"
)
_OVERFLOW = (
    r"prompt is too long|context_length_exceeded|exceeds the context window|maximum context length"
    r"|exceeds the available context|input token count|\b1261\b|request_too_large"
)
_PASSING = r"overload|rate.?limit|server_error|api_error|timeout|unavailable|try again|internal"
IMAGE_TROUBLE = r"image|vision|multi-?modal|mmproj|media.type"


class ProviderError(Failure):
    def __init__(self, kind: Kind, cause: str, fix: str = "", wait: float | None = None) -> None:
        self.kind, self.cause, self.wait = kind, mask(cause).rstrip("."), wait
        super().__init__(f"{self.cause}. {fix}".strip())

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.cause, re.IGNORECASE))

    def delay(self, attempt: int) -> float:
        import random

        backoff = min(8.0, 0.5 * 2.0 ** (attempt - 1)) * random.uniform(0.75, 1)
        return backoff if self.wait is None else self.wait


def host_of(model: Model) -> str:
    return urlsplit(model.base_url).netloc.rpartition("@")[2]


def from_response(
    model: Model, status: int, headers: Mapping[str, str], body: bytes
) -> ProviderError:
    try:
        detail = _detail(loads(body))
    except ValueError:
        detail = re.sub(r"<[^>]*>", " ", body[:4000].decode(errors="replace"))
    return _classify(model, status, headers, detail)


def from_stream(model: Model, payload: object) -> ProviderError:
    """An error inside a response that began as a success."""
    detail = _detail(payload)
    if code := re.search(r"\[([45]\d\d)\b", detail):
        return _classify(model, int(code[1]), {}, detail)
    hopeless = re.search(f"invalid|{_OVERFLOW}", detail, re.I) and not re.search(_PASSING, detail)
    return _classify(model, 400 if hopeless else 200, {}, detail)


def _detail(payload: object) -> str:
    if isinstance(payload, list) and payload:
        return _detail(payload[0])
    if not isinstance(payload, dict):
        return str(payload)
    if payload.get("error"):
        return _detail(payload["error"])
    labels = [str(payload[key]) for key in ("code", "type", "param") if payload.get(key)]
    message = payload.get("message") or payload.get("detail") or payload
    return f"{message} [{' '.join(labels)}]" if labels else str(message)


def _classify(model: Model, status: int, headers: Mapping[str, str], detail: str) -> ProviderError:
    detail = " ".join(mask(detail).split())[:600]
    answered = f"answered {status}" if status != 200 else "reported an error"
    cause = f"{model.name} at {host_of(model)} {answered}: {detail or 'no reason given'}"
    provider = model.name.partition("/")[0]
    wait, should_retry = _retry_after(headers), headers.get("x-should-retry")

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, detail, re.IGNORECASE))

    if status == 402 or says(_QUOTA):
        return ProviderError("fatal", cause, "The quota is spent: add credit, or switch model.")
    if wait is not None and wait > _LONGEST_WAIT:
        reset = time.localtime(time.time() + min(wait, 1e9))
        when = time.strftime("%Y-%m-%d %H:%M %Z", reset)
        return ProviderError("fatal", cause, f"The limit resets at {when}; or switch model.")
    if status != 429 and (status == 413 or says(_OVERFLOW)):
        fix = "The conversation is too long for this model: start a new session or switch model."
        return ProviderError("overflow", cause, fix)
    passing = status in (200, 408, 409, 429) or (status >= 500 and not says(IMAGE_TROUBLE))
    if should_retry == "true" or (passing and should_retry != "false"):
        return ProviderError("transient", cause, "Try again later, or switch model.", wait)
    if status in (401, 403):
        verb = "Check the" if model.api_key else "Set an"
        return ProviderError("fatal", cause, f'{verb} api_key of provider "{provider}".')
    if (status in (404, 405) and not says(IMAGE_TROUBLE)) or status < 400:
        moved = f" It points to {mask(headers['location'])}." if "location" in headers else ""
        fix = f'Check the model id, and the base_url and api of provider "{provider}".{moved}'
        return ProviderError("fatal", cause, fix)
    return ProviderError("rejected", cause, "Check this model's settings, or switch model.")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,15}(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    try:
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return None
