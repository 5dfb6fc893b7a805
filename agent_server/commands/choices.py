"""Choose the model, the mode and the effort."""

import shlex

from a3s_acp import views
from agent_server.commands.registry import MODE_COMMANDS, CommandContext, command
from agent_server.errors import BadInput
from agent_server.models.catalog import Catalog
from agent_server.models.discovery import load_catalog
from agent_server.session.options import options_of


@command("models", "model list")
async def models(ctx: CommandContext) -> views.Table:
    """List the models that can be used."""
    catalog = await load_catalog(ctx.config())
    catalog.require_provider()
    chosen = ctx.open_session.model_name if ctx.open_session else ctx.host.options.model
    current = chosen or catalog.default_name
    names = dict.fromkeys([*catalog.names, *filter(None, [current])])
    rows: list[views.Row] = [
        {"cells": _cells(catalog, name, name == current), "command": shlex.join(["model", name])}
        for name in names
    ]
    return {"type": "table", "columns": ["Model", "Context", "$/M in, out", ""], "rows": rows}


@command("model", "model set")
async def model(ctx: CommandContext, name: str | None = None) -> views.View:
    """Choose the model for the next turns."""
    if ctx.open_session is None and name is None:
        return await models(ctx)
    await ctx.session.reload_config()
    return _choose(ctx, "model", name)


@command("mode")
async def mode(ctx: CommandContext, name: str | None = None) -> views.View:
    """Choose what may run without approval."""
    return _choose(ctx, "mode", name)


@command("effort")
async def effort(ctx: CommandContext, level: str | None = None) -> views.View:
    """Choose how hard the model thinks and how long it may work."""
    return _choose(ctx, "effort", level)


@command("thinking")
async def thinking(ctx: CommandContext) -> views.Document:
    """Turn thinking off, or to its least for a model that always thinks; or back on."""
    choices = ctx.session.state.choices
    ctx.session.record(choices._replace(thinking=not choices.thinking))
    return views.text(f"Thinking: {'off' if choices.thinking else 'on'}")


@command("fast")
async def fast(ctx: CommandContext) -> views.Document:
    """Switch to the config's fast_model, or back."""
    session = ctx.session
    await session.reload_config()
    if not session.state.choices.fast:
        if not (name := session.catalog.config.settings.fast_model):
            raise BadInput('Set fast_model = "provider/model" in config.acl first.')
        session.catalog.resolve(name)
    session.record(session.state.choices._replace(fast=not session.state.choices.fast))
    return views.text(f"Model: {session.model_name}")


def _register_mode_command(name: str, chosen: str) -> None:
    async def switch(ctx: CommandContext) -> views.View:
        return _choose(ctx, "mode", chosen)

    switch.__doc__ = f"Switch to {chosen} mode, and send any text that follows."
    command(name)(switch)


for _name, _mode in MODE_COMMANDS.items():
    _register_mode_command(_name, _mode)


def _choose(ctx: CommandContext, option: str, value: str | None) -> views.View:
    if value is not None:
        ctx.session.choose(option, value)
        return views.text(f"{option.capitalize()}: {value}")
    current, offered = options_of(ctx.session)[option]
    choices: list[views.Choice] = []
    for name, detail in offered.items():
        choice: views.Choice = {"label": name, "command": shlex.join([option, name])}
        source = name.partition("/")[0] if option == "model" else ""
        choices.append({**choice, "detail": detail, "current": name == current, "group": source})
    return {
        "type": "picker",
        "title": option.capitalize(),
        "choices": choices,
        "ordered": option == "effort",
    }


def _cells(catalog: Catalog, name: str, current: bool) -> list[str]:
    declared = catalog.declared(name)
    window = f"{declared.limit.context:,}" if declared.limit.context else "-"
    price = f"{declared.cost.input:g}, {declared.cost.output:g}" if declared.cost else "-"
    return [name, window, price, "in use" * current]
