"""Find out whether a model answers at all."""

from pathlib import Path

import anyio

from a3s_acp.codec import dumps
from agent_server.errors import Failure
from agent_server.facts.context import Input
from agent_server.facts.log import Blobs
from agent_server.models.catalog import Model
from agent_server.models.conversation import dialect_of, headers_for
from agent_server.models.dialect import Thinking, Unheard
from agent_server.models.stream import stream_reply

_SECONDS = 120


async def probe(model: Model) -> None:
    """One tiny request. Raises with the provider's own complaint."""
    model = model._replace(limit=model.limit._replace(output=64), reasoning=False)
    dialect = dialect_of(model)(model, Blobs(Path()))
    body = dialect.head("Be brief.", [], Thinking("low", 0), "probe")
    del body["tools"]
    history = body.get(dialect.history_field, []) + dialect.encode_input(Input([], ["Say OK."]))
    request = dumps({"model": model.id, "stream": True, **body, dialect.history_field: history})
    with anyio.move_on_after(_SECONDS):
        reader = dialect.reader(model, Unheard())
        await stream_reply(model, headers_for(model, "probe"), request, reader)
        return
    raise Failure(f"{model.name} did not answer within {_SECONDS} s.")
