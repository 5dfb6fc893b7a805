"""The choices that a session offers, for pickers of every kind."""

from typing import NamedTuple

from agent_server.session.accounts.installed import account_models
from agent_server.session.briefing import MODES
from agent_server.session.effort import PROFILES
from agent_server.session.session import Session


class Selection(NamedTuple):
    current: str
    offered: dict[str, str]  # value: description


def options_of(session: Session) -> dict[str, Selection]:
    catalog, choices = session.catalog, session.state.choices
    model = session.model_name
    models = {name: catalog.declared(name).name or "" for name in catalog.names}
    models |= account_models(catalog, session.gate.paths.roots)
    efforts = {
        name: f"Up to {profile.rounds} tool rounds, {profile.thinking.budget:,} tokens of thought"
        for name, profile in PROFILES.items()
    }
    return {
        "mode": Selection(choices.mode, MODES),
        "model": Selection(model, models if model in models else {model: "", **models}),
        "effort": Selection(choices.effort, efforts),
    }
