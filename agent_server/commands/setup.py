"""Get from no model to a saved one."""

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.config import merged
from agent_server.config.acl import quote
from agent_server.config.places import append_private
from agent_server.config.schema import ModelConfig, ProviderConfig
from agent_server.errors import BadInput
from agent_server.models.catalog import Catalog
from agent_server.models.discovery import load_catalog
from agent_server.models.providers import KNOWN

_OTHER = "custom"


@command("config setup")
async def setup(ctx: CommandContext, provider: str | None = None) -> views.View:
    """Set up a provider, step by step."""
    if provider is None:
        details = {name: known.model for name, known in KNOWN.items()}
        choices: list[views.Choice] = [
            {"label": name, "detail": detail, "command": f"config setup {name}"}
            for name, detail in (details | {_OTHER: "any OpenAI-compatible server"}).items()
        ]
        return {"type": "picker", "title": "Which provider do you use?", "choices": choices}
    known = KNOWN.get(provider)
    fields: list[views.FormField] = [
        {"name": "api_key", "label": "API key", "secret": True},
        {"name": "model", "label": "Model", "default": known.model if known else ""},
    ]
    if not known:
        fields.append({"name": "base_url", "label": "Base URL"})
    name = provider if known else _OTHER
    return {
        "type": "form",
        "title": f"Set up {name}",
        "fields": fields,
        "command": f"config save {name}",
    }


@command("config save")
async def save(
    ctx: CommandContext, provider: str = "", api_key: str = "", model: str = "", base_url: str = ""
) -> views.Document:
    """Save a provider and its key in the user's config; by default, the one that was found."""
    target = merged.own_file(ctx.host.options, ctx.places)
    config = ctx.config()
    if provider:
        given = ProviderConfig(api_key=api_key.strip(), base_url=base_url.strip() or None)
        model = model.strip() or (KNOWN[provider].model if provider in KNOWN else "")
        if not model:
            raise BadInput("Name a model too.")
        catalog, name = Catalog(config, {provider: given}), f"{provider}/{model}"
    else:
        catalog = await load_catalog(config)
        name = catalog.resolve(ctx.host.options.model).name
    provider = name.partition("/")[0]
    if provider in config.settings.providers:
        raise BadInput(
            f'Provider "{provider}" is in the config already. Change it with config edit.'
        )
    catalog.resolve(name)
    if target.exists():
        target.chmod(0o600)
    append_private(target, _as_acl(name, catalog.providers[provider]))
    return views.text(f"Saved {name} in {target}")


def _as_acl(default: str, provider: ProviderConfig) -> str:
    name, _, chosen = default.partition("/")
    settings = {"base_url": provider.base_url, "api_key": provider.api_key}
    lines = [f"\ndefault_model = {quote(default)}\n", f"providers {quote(name)} {{"]
    lines += [f"  {key} = {quote(value)}" for key, value in settings.items() if value]
    for model, declared in ({chosen: ModelConfig()} | provider.models).items():
        lines += [f"  models {quote(model)} {{", *(f"    {f}" for f in _facts(declared)), "  }"]
    return "\n".join([*lines, "}\n"])


def _facts(model: ModelConfig) -> list[str]:
    facts = ["reasoning = true"] * bool(model.reasoning)
    for key, record in (("limit", model.limit), ("cost", model.cost)):
        pairs = record._asdict().items() if record else ()
        if inner := ", ".join(f"{field} = {value}" for field, value in pairs if value is not None):
            facts.append(f"{key} = {{ {inner} }}")
    return facts
