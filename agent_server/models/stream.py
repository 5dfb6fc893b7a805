"""One streamed request to a model."""

import time
from collections.abc import AsyncIterator

import anyio

from a3s_acp.codec import loads_fragment
from agent_server.facts.types import Spend
from agent_server.models import failures, http
from agent_server.models.catalog import PATHS, Model
from agent_server.models.dialect import Reader, StreamError
from agent_server.models.failures import ProviderError

_MAX_STREAM_BYTES = 256 << 20
_MAX_SECONDS = 3600
# After the reply is whole, the wait for usage and for the end that frees the connection.
_LINGER_SECONDS = 2


async def stream_reply(model: Model, headers: dict[str, str], body: bytes, reader: Reader) -> None:
    """Feed `reader` a whole reply, or raise ProviderError."""
    address, host = model.base_url + PATHS[model.api], failures.host_of(model)
    try:
        with anyio.move_on_after(_MAX_SECONDS) as limit:
            stall = model.stall_seconds
            async with http.exchange(address, headers, body, model.ca_file, stall) as response:
                status, kind = response.status_code, response.headers.get("content-type", "")
                if status != 200:
                    error_body = await http.read_body(response)
                    raise failures.from_response(model, status, response.headers, error_body)
                if "html" in kind:
                    cause = f"{host} answered with a web page, not as a model API"
                    raise ProviderError("fatal", cause, "Check base_url and any proxy sign-in.")
                if "json" in kind:
                    reader.feed(loads_fragment(await http.read_body(response)))
                else:
                    await _read_events(http.chunks(response), reader, limit)
    except StreamError as error:
        raise failures.from_stream(model, error.args[0]) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{host} sent a stream that cannot be read as {model.api} ({error!r:.200})"
        raise ProviderError("transient", cause, "Check the provider's api setting.") from None
    except ProviderError:
        if reader.stop is None:
            raise
    if reader.stop is None:
        fix = "Try again; if it goes on, check the provider's api setting."
        raise ProviderError("transient", f"The stream from {host} ended before the reply did", fix)


async def _read_events(
    chunks: AsyncIterator[bytes], reader: Reader, limit: anyio.CancelScope
) -> None:
    """Server-sent events. Lines are split as bytes, since text has more line breaks than SSE."""
    unfinished: list[bytes] = []
    data: list[bytes] = []
    size, lingering, last_event = 0, False, time.monotonic()

    def dispatch() -> None:
        payload = b"\n".join(data).strip()
        data.clear()
        if payload == b"[DONE]":
            if reader.model.api == "chat":
                reader.stop = reader.stop or "end"
        elif payload:
            reader.feed(loads_fragment(payload))

    async for chunk in chunks:
        if (size := size + len(chunk)) > _MAX_STREAM_BYTES:
            raise ProviderError("fatal", "The reply does not end", "Set the model's limit.output.")
        *lines, rest = chunk.split(b"\n")
        if lines and unfinished:
            lines[0] = b"".join((*unfinished, lines[0]))
            unfinished.clear()
        if rest:
            unfinished.append(rest)
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:])
            elif data and line in (b"", b"\r"):
                dispatch()
                last_event = time.monotonic()
            elif (
                line.startswith(b":") and time.monotonic() - last_event > reader.model.stall_seconds
            ):
                fix = "If the model is only slow, raise llm_api_timeout_ms."
                raise ProviderError("transient", "The stream sends only keep-alives", fix)
        if reader.stop and not lingering:
            limit.deadline, lingering = anyio.current_time() + _LINGER_SECONDS, True
    if (last := b"".join(unfinished)).startswith(b"data:"):
        data.append(last[5:])
    dispatch()


def priced(usage: Spend, model: Model) -> Spend:
    if usage.cost is not None or (prices := model.prices) is None:
        return usage
    read = prices.input if prices.cache_read is None else prices.cache_read
    write = prices.input if prices.cache_write is None else prices.cache_write
    fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
    cached = usage.cache_read * read + usage.cache_write * write
    return usage._replace(cost=(fresh * prices.input + cached + usage.output * prices.output) / 1e6)
