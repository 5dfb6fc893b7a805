"""Choose the mode and the effort."""

import shlex

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.commands.written import MODE_COMMANDS
from agent_server.session.options import options_of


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


def _register_mode_command(chosen: str) -> None:
    async def switch(ctx: CommandContext) -> views.View:
        return _choose(ctx, "mode", chosen)

    switch.__doc__ = f"Switch to {chosen} mode, and send any text that follows."
    command(*(name for name, mode in MODE_COMMANDS.items() if mode == chosen))(switch)


for _mode in set(MODE_COMMANDS.values()):
    _register_mode_command(_mode)


def _choose(ctx: CommandContext, option: str, value: str | None) -> views.View:
    if value is not None:
        ctx.session.choose(option, value)
        return views.text(f"{option.capitalize()}: {value}")
    current, offered = options_of(ctx.session)[option]
    choices: list[views.Choice] = []
    for name, detail in offered.items():
        choice: views.Choice = {"label": name, "command": shlex.join([option, name])}
        choices.append({**choice, "detail": detail, "current": name == current, "group": ""})
    return {
        "type": "picker",
        "title": option.capitalize(),
        "choices": choices,
        "ordered": option == "effort",
    }
