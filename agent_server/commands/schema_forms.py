"""From a JSON Schema to a form's fields, and from the values typed there to arguments."""

from a3s_acp import views
from a3s_acp.codec import Json, loads
from agent_server.errors import BadInput


def _properties(parameters: Json) -> dict[str, Json]:
    """JSON Schema also allows `true` for a property that may be anything."""
    given = parameters.get("properties", {})
    return {name: each if isinstance(each, dict) else {} for name, each in given.items()}


def _types(schema: Json) -> list[str]:
    """Those that a value may have, or none if the schema does not say."""
    named = schema.get("type", [])
    options = (each for each in schema.get("anyOf", ()) if isinstance(each, dict))
    types = [named] if isinstance(named, str) else [*named]
    return [each for each in types + [t for o in options for t in _types(o)] if each != "null"]


def _label(name: str, schema: Json, required: bool) -> str:
    words = {"string": "", "boolean": "yes or no", "object": "JSON", "array": "JSON list"}
    kinds = map(str, schema.get("enum", ())) if "enum" in schema else _types(schema)
    shape = "|".join(filter(None, (words.get(kind, kind) for kind in kinds)))
    about = " ".join(str(schema.get("description", ""))[:80].split())
    hints = ", ".join(filter(None, ("" if required else "optional", shape, about)))
    return f"{name} ({hints})" if hints else name


def fields_of(parameters: Json) -> list[views.FormField]:
    required = parameters.get("required", ())
    return [
        {"name": name, "label": _label(name, schema, name in required)}
        for name, schema in _properties(parameters).items()
    ]


def arguments_of(parameters: Json, values: list[str]) -> Json:
    properties, required = _properties(parameters), parameters.get("required", ())
    if len(values) > len(properties):
        raise BadInput(f"There are too many values. It takes: {', '.join(properties) or 'none'}.")
    arguments: Json = {}
    for (name, schema), value in zip(properties.items(), values, strict=False):
        types = _types(schema)
        if "string" in types and (value or name in required):
            arguments[name] = value
        elif "boolean" in types and value.lower() in ("yes", "y", "no", "n"):
            arguments[name] = value[0] in "yY"
        elif value:
            try:
                arguments[name] = loads(value)
            except ValueError:
                if types:
                    raise BadInput(
                        f"{_label(name, schema, True)} cannot be {value[:100]}."
                    ) from None
                arguments[name] = value
    return arguments
