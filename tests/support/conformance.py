"""Check what a server sent against the official ACP schemas, and our extensions against ours.

The schemas let some things pass that an agent must not send, so those are checked besides: unknown
keys, unknown kinds, relative paths, and updates to calls that were never announced.
"""

import json
from functools import cache

from jsonschema import Draft202012Validator

from support.programs import NODE_PEERS, ROOT

SDK_SCHEMAS = NODE_PEERS / "node_modules/@agentclientprotocol/sdk/schema"
_FREE_TEXT = {"text", "data", "title", "message", "name", "oldText", "newText"}
_PATHS = {"path", "cwd"}
_checked = set()


def check_conformance(client):
    if not SDK_SCHEMAS.exists():  # test_acp_peers.py is then skipped, and says so
        return
    assert [line for line in client.other if isinstance(line, bytes)] == [], "not JSON-RPC"
    version, calls = 1, set()
    for message in client.received:
        assert message["jsonrpc"] == "2.0"
        if "error" in message:
            _check(version, "Error", message["error"])
        elif "method" in message:
            _check(version, _shape(version, message["method"], False), message["params"])
            _check_announced(message["params"], calls)
        elif (method := client.methods.get(message["id"])) and "cancel" not in method:
            if method == "initialize":
                version = message["result"]["protocolVersion"]
            _check(version, _shape(version, method, True), message["result"])


def _check_announced(params, calls):
    about = params.get("update") or params.get("subject", params).get("toolCall", {})
    if "toolCallId" in about:
        call = params["sessionId"], about["toolCallId"]
        if "title" in about and "update" in params:
            calls.add(call)
        assert call in calls, f"never announced: {about}"


def _without_future_kinds(schema):
    """A receiver must accept kinds that do not exist yet, so a misspelt one would pass."""
    if "anyOf" in schema and isinstance(schema["anyOf"], list):
        schema["anyOf"] = [a for a in schema["anyOf"] if a.get("title") != "other" or "const" in a]
    return schema


@cache
def _definitions(version):
    text = (SDK_SCHEMAS / f"v{version}/schema.unstable.json").read_text()
    official = json.loads(text, object_hook=_without_future_kinds)
    ours = json.loads((ROOT / "acp/schema/extensions.json").read_text())
    return official["$defs"] | {f"a3s{name}": each for name, each in ours["$defs"].items()}


@cache
def _shape(version, method, is_result):
    endings = ("Response", "Result") if is_result else ("Request", "Notification", "Params")
    return next(
        name
        for name, each in _definitions(version).items()
        if each.get("x-method") == method and name.endswith(endings)
    )


def _check(version, shape, value):
    if (case := (version, shape, _outline(value))) not in _checked:
        schema = {"$ref": f"#/$defs/{shape}"}
        validator = Draft202012Validator({"$defs": _definitions(version)})
        assert validator.evolve(schema=schema).is_valid(value), f"not a {shape}: {value}"
        _check_keys(validator, [schema], value)
        _checked.add(case)


def _outline(value, key=""):
    """Equal for messages that differ only in ids and free text, so one check serves them all."""
    if isinstance(value, dict):
        return tuple((name, _outline(each, name)) for name, each in value.items())
    if isinstance(value, list):
        return frozenset(_outline(each, key) for each in value)
    if key in _PATHS and isinstance(value, str):
        return value.startswith("/")
    is_free = key in _FREE_TEXT or key.lower().endswith("id") or not isinstance(value, str)
    return type(value) if is_free else value


def _check_keys(validator, schemas, value):
    parts = [part for schema in schemas for part in _parts(validator, schema, value)]
    if isinstance(value, list):
        for each in value:
            _check_keys(validator, [part["items"] for part in parts if "items" in part], each)
    elif isinstance(value, dict) and any(part.get("properties") for part in parts):
        for key, each in value.items():
            known = [part["properties"][key] for part in parts if key in part.get("properties", {})]
            assert known, f"unknown key {key} in {value}"
            assert key not in _PATHS or each.startswith("/"), f"relative {key} in {value}"
            _check_keys(validator, known, each)


def _parts(validator, schema, value):
    """The schema and all that it includes, of its alternatives only those that the value fits."""
    if not isinstance(schema, dict):
        return
    yield schema
    included = [*schema.get("allOf", [])]
    if "$ref" in schema:
        included.append(validator.schema["$defs"][schema["$ref"].rpartition("/")[2]])
    alternatives = [*schema.get("anyOf", []), *schema.get("oneOf", [])]
    included += [each for each in alternatives if validator.evolve(schema=each).is_valid(value)]
    for each in included:
        yield from _parts(validator, each, value)
