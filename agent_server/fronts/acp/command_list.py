"""The commands that a session announces to its clients."""

from a3s_acp.codec import Json
from agent_server.assets.families import FAMILIES
from agent_server.commands.mcp_prompts import prompt_commands
from agent_server.commands.registry import (
    GATEWAY,
    PROMPTS,
    commands,
    gateway_commands,
    grouped_words,
    menu,
    takes_text,
    verbs_of,
)
from agent_server.commands.written import MODE_COMMANDS, starters, written_commands
from agent_server.session.session import Session


def command_list(session: Session) -> list[tuple[str, str, str, Json]]:
    """Name, description, hint, and the `_meta.a3s` on how to send each and where to list it."""
    groups = {word: {"group": group} for word, group in grouped_words().items()}
    listed = [(*entry, _how_to_send(entry[0]) | groups.get(entry[0], {})) for entry in menu()]
    places = {name: place for place, name in enumerate(groups)}
    listed.sort(key=lambda entry: places.get(entry[0], len(places)))
    as_prompt = {"prompt": True, "group": PROMPTS}
    listed += [
        (name, each.description[:200], each.argument_hint, as_prompt)
        for name, each in written_commands(session.library).items()
    ]
    listed += [(*entry, as_prompt) for entry in prompt_commands(session)]
    if gateway := gateway_commands(session.catalog.config):
        listed += [
            (*entry, {"text": gateway.takes_text(entry[0]), "group": GATEWAY})
            for entry in gateway.menu()
            if entry[0] not in session.library.commands
        ]
    return listed


def _how_to_send(name: str) -> Json:
    if name in MODE_COMMANDS:
        return {"prompt": "withArguments"}
    if name in FAMILIES:
        return {"prompt": "withArguments", "verbs": [v for v in verbs_of(name) if v != "new"]}
    if name in starters:
        return {"prompt": "withArguments" if commands()[name].arguments else True}
    if name in commands() and commands()[name].as_turn:
        return {"prompt": True}
    return {"text": True} if takes_text(name) else {}
