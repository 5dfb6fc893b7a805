"""The config in force: the user's file, then the workspace's, as far as that is trusted."""

import os
from pathlib import Path
from typing import NamedTuple, get_args

from a3s_acp.codec import Json
from a3s_acp.launch import Options
from a3s_acp.shapes import parse
from agent_server.config.layer import Layer
from agent_server.config.places import CONFIG, Places, append_private, stored_lines
from agent_server.config.schema import Mode, Settings

_DEFAULT_FOLDERS = {
    "sessions_dir": "sessions",
    "agent_dir": "agents",
    "flow_dir": "flows",
    "mcp_dir": "mcps",
    "skill_dir": "skills",
    "memory_dir": "memory",
}


class Config(NamedTuple):
    settings: Settings
    places: Places
    files: list[Path]
    warnings: list[str]
    unused: list[str]

    def folder(self, setting: str) -> Path:
        chosen = os.environ.get(f"A3S_{setting.upper()}") or getattr(self.settings, setting)
        default = self.places.user_dir / _DEFAULT_FOLDERS[setting]
        return self.places.expand(chosen) if chosen else default

    def folders(self) -> dict[str, Path]:
        return {setting: self.folder(setting) for setting in _DEFAULT_FOLDERS}


def explicit_file(options: Options) -> Path | None:
    named = options.config or os.environ.get("A3S_CONFIG_FILE")
    return Path(named).expanduser().absolute() if named else None


def own_file(options: Options, places: Places) -> Path:
    """The file that is the user's word, whether or not it exists."""
    return explicit_file(options) or places.home / CONFIG


def load_config(options: Options, places: Places) -> Config:
    own, explicit = own_file(options, places), explicit_file(options)
    layers = [Layer(own)] if explicit or os.path.exists(own) else []
    values = layers[0].values if layers else {}
    if not explicit and (path := places.workspace_config()):
        layers.append(layer := Layer(path))
        trusted = options.trust or layer.digest in stored_lines(_trust_file(layer, places))
        values = _merge(values, layer.values if trusted else _tightening(layer, values))
    if model := os.environ.get("A3S_DEFAULT_MODEL", "").strip():
        values["default_model"] = model
    return Config(
        parse(Settings, values),
        places,
        [layer.path for layer in layers],
        [warning for layer in layers for warning in layer.warnings],
        sorted({name for layer in layers for name in layer.unused}),
    )


def trust(path: Path, places: Places) -> None:
    """Trust a workspace's config, for as long as its content stays the same."""
    layer = Layer(path)
    append_private(_trust_file(layer, places), layer.digest + "\n")


def _trust_file(layer: Layer, places: Places) -> Path:
    return places.kept_for(layer.path.parent.parent) / "trusted"


def _tightening(layer: Layer, own_values: Json) -> Json:
    """The part of an untrusted layer that can only make things stricter."""
    own = parse(Settings, own_values)
    models = {f"{name}/{model}" for name, p in own.providers.items() for model in p.models}
    strictness = get_args(Mode).index
    rules = layer.values.get("permissions", {})
    kept_rules = {key: rules[key] for key in ("deny", "ask") if key in rules}
    if "mode" in rules and strictness(rules["mode"]) <= strictness(own.permissions.mode):
        kept_rules["mode"] = rules["mode"]
    kept: Json = {"permissions": kept_rules}
    if layer.values.get("default_model") in models:
        kept["default_model"] = layer.values["default_model"]
    ignored = [key for key in layer.values if key not in kept]
    ignored += [f"permissions.{key}" for key in rules if key not in kept_rules]
    layer.warnings.clear()
    if ignored:
        layer.warnings.append(
            f"{layer.path} is not trusted, so these are ignored: {', '.join(ignored)}. "
            "Read it, then run `a3s code trust`."
        )
    return kept


def _merge(own: Json, workspace: Json) -> Json:
    own_rules, rules = own.get("permissions", {}), workspace.get("permissions", {})
    lists = {key: own_rules.get(key, []) + rules.get(key, []) for key in ("allow", "ask", "deny")}
    providers = dict(own.get("providers", {}))
    for name, provider in workspace.get("providers", {}).items():
        providers[name] = _merge_provider(providers.get(name, {}), provider)
    return {**own, **workspace, "permissions": own_rules | rules | lists, "providers": providers}


def _merge_provider(own: Json, workspace: Json) -> Json:
    blocks = [workspace, *workspace.get("models", {}).values()]
    if any(block.get("base_url") not in (None, own.get("base_url")) for block in blocks):
        # A key goes only to the endpoint that the user gave it for.
        models = {name: _without_keys(model) for name, model in own.get("models", {}).items()}
        own = _without_keys(own) | {"models": models}
    nested = {key: own.get(key, {}) | workspace.get(key, {}) for key in ("headers", "models")}
    return own | workspace | nested


def _without_keys(block: Json) -> Json:
    return {key: value for key, value in block.items() if key not in ("api_key", "headers")}
