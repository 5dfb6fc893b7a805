"""Hold a final answer to a JSON Schema."""

import contextlib
import re
import signal
import threading
from collections.abc import Iterator

from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from a3s_acp.codec import Json, dumps, loads
from agent_server.errors import BadInput

_SECONDS, _SECONDS_A_CHARACTER = 0.25, 2e-5


def is_closed(schema: object) -> bool:
    """Whether it leaves no room for free text, in which instructions could travel."""
    if not isinstance(schema, dict) or schema.keys() & {"$ref", "patternProperties"}:
        return False
    if re.search("draft-0[34]", str(schema.get("$schema"))):  # they take no notice of `const`
        return False
    if "enum" in schema or "const" in schema:
        return True
    match schema.get("type"):
        case "boolean" | "integer" | "number" | "null":
            return True
        case "array":
            return "prefixItems" not in schema and is_closed(schema.get("items"))
        case "object":
            members = schema.get("properties", {}).values()
            return schema.get("additionalProperties") is False and all(map(is_closed, members))
    return False


@contextlib.contextmanager
def _cpu_limit(seconds: float, has_patterns: bool) -> Iterator[None]:
    """A pattern such as `(\\w+ ?)*$` can take years, and only a signal stops a match."""

    def stop(*_: object) -> None:
        raise BadInput("The output schema takes too long to check. Simplify its patterns.")

    if threading.current_thread() is not threading.main_thread():  # as in a threaded cluster
        if has_patterns:
            raise BadInput(
                "An output schema with patterns needs a worker that is a process of its own, as "
                "`dask worker` starts it."
            )
        yield
        return
    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class OutputSchema:
    def __init__(self, schema: Json) -> None:
        if not isinstance(schema.get("$schema", ""), str):
            raise BadInput("The output schema is not valid: $schema must be a string.")
        kind = validators.validator_for(schema, Draft202012Validator)
        try:
            kind.check_schema(schema)
        except SchemaError as error:
            raise BadInput(f"The output schema is not valid: {error.message[:300]}") from None
        self._validator = kind(schema, registry=Registry())  # so that no $ref is fetched
        self._has_patterns = bool(re.search(rb'"pattern":"|"patternProperties":', dumps(schema)))
        self.instruction = (
            "For this request, your final message must be only JSON for this schema: "
            + dumps(schema).decode()
        )

    @staticmethod
    def bare(text: str) -> str:
        """Without the code fence that models like to add."""
        fenced = re.fullmatch(r"```\w*\n(.*)```", text.strip(), re.DOTALL)
        return (fenced[1] if fenced else text).strip()

    def problem(self, text: str) -> str | None:
        try:
            with _cpu_limit(_SECONDS + len(text) * _SECONDS_A_CHARACTER, self._has_patterns):
                error = best_match(self._validator.iter_errors(loads(self.bare(text))))
        except ValueError as invalid:
            return f"it is not JSON ({invalid})"
        except Unresolvable as missing:
            raise BadInput(f"The output schema refers to {missing.ref}, which it lacks.") from None
        except RecursionError:
            raise BadInput("The output schema refers to itself without end.") from None
        return error and f"at {error.json_path}: {error.message[:300]}"
