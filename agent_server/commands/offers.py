"""Questions that a client puts at its start, until the user has said yes or no."""

from typing import Literal, NamedTuple

from a3s_acp import views
from agent_server.commands.registry import CommandContext, command
from agent_server.config import merged, trust
from agent_server.models.catalog import offline_catalog
from agent_server.models.providers import KNOWN

Topic = Literal["trust", "save"]


class _Offer(NamedTuple):
    question: str
    command: str
    subject: str  # what a refusal is remembered by


@command("config offer")
async def offer(ctx: CommandContext, topic: Topic) -> views.View:
    """Ask about `trust` or `save`, if that is still undecided."""
    found = _find(ctx, topic)
    if found is None or trust.is_declined(found.subject, ctx.places):
        return views.text("There is nothing to decide.")
    choices: list[views.Choice] = [
        {"label": "yes", "command": found.command},
        {"label": "no", "detail": "and do not ask again", "command": f"config decline {topic}"},
    ]
    return {"type": "picker", "title": found.question, "choices": choices, "consent": True}


@command("config decline")
async def decline(ctx: CommandContext, topic: Topic) -> views.Document:
    """Say no to `trust` or `save`, so that it is not offered again."""
    if (found := _find(ctx, topic)) is None:
        return views.text("There is nothing to decide.")
    trust.decline(found.subject, ctx.places)
    return views.text(f"If you change your mind: a3s code {found.command}")


def _find(ctx: CommandContext, topic: Topic) -> _Offer | None:
    config = ctx.config()
    if topic == "trust":
        claim = config.untrusted
        return _Offer(claim.question, "trust", claim.digest) if claim else None
    catalog = offline_catalog(config)
    if not catalog.found_in:
        return None
    model = catalog.resolve(ctx.host.options.model).name
    variable = KNOWN[model.partition("/")[0]].key_variable
    target = merged.own_file(ctx.host.options, ctx.places)
    question = f"Using {model} with {variable}. Save both in {target}, so editors have them too?"
    return _Offer(question, "config save", variable)
