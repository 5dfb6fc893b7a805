"""Choose the model, the mode and the effort."""

import shlex

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.models.catalog import Catalog
from agent_server.models.discovery import load_catalog
from agent_server.session.options import options_of


@command("models", "model list")
async def models(ctx: CommandContext) -> views.Table:
    """List the models that can be used."""
    catalog = await load_catalog(ctx.config())
    catalog.require_provider()
    chosen = ctx.open_session.state.choices.model if ctx.open_session else ctx.host.options.model
    current = chosen or catalog.default_name
    names = dict.fromkeys([*catalog.names, *filter(None, [current])])
    rows: list[views.Row] = [
        {"cells": _cells(catalog, name, name == current), "command": shlex.join(["model", name])}
        for name in names
    ]
    return {"type": "table", "columns": ["Model", "Context", "$/M in, out", ""], "rows": rows}


@command("model")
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


def _choose(ctx: CommandContext, option: str, value: str | None) -> views.View:
    if value is not None:
        ctx.session.choose(option, value)
        return views.text(f"{option.capitalize()}: {value}")
    current, offered = options_of(ctx.session)[option]
    choices: list[views.Choice] = []
    for name, detail in offered.items():
        choice: views.Choice = {"label": name, "command": shlex.join([option, name])}
        choices.append({**choice, "detail": detail, "current": name == current})
    return {"type": "picker", "title": option.capitalize(), "choices": choices}


def _cells(catalog: Catalog, name: str, current: bool) -> list[str]:
    declared = catalog.declared(name)
    window = f"{declared.limit.context:,}" if declared.limit.context else "-"
    price = f"{declared.cost.input:g}, {declared.cost.output:g}" if declared.cost else "-"
    return [name, window, price, "in use" * current]
