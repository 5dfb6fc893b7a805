"""Commands that start a turn: Markdown ones, changes of mode, and those with a `Starter`."""

from collections.abc import Callable
from typing import NamedTuple

from agent_server.assets.library import Library, load_library
from agent_server.assets.markdown import Asset
from agent_server.commands.registry import commands
from agent_server.config.merged import load_config
from agent_server.policy.scopes import Scope
from agent_server.session.session import Session
from agent_server.session.turn import Driver, Lead

MODE_COMMANDS = {
    "plan": "plan",
    "ask": "plan",
    "chat": "plan",
    "build": "default",
    "auto": "auto",
    "yolo": "yolo",
}


class Written(NamedTuple):
    """A command that ends in a prompt: a Markdown one, or a change of mode with a request."""

    prompt: str
    scope: Scope | None
    mode: str | None = None  # to switch to first
    lead: Lead | None = None
    driver: Driver | None = None


# From the text after a command's name to the turn that it starts. With None, it is run as usual.
Starter = Callable[[Session, str], Written | None]
starters: dict[str, Starter] = {}


def starts_turn(name: str) -> Callable[[Starter], Starter]:
    return lambda function: starters.setdefault(name, function)


def written_command(session: Session, prompt: str) -> Written | None:
    if not prompt.startswith("/"):
        return None
    name, *rest = prompt[1:].split(maxsplit=1) or [""]
    if name in MODE_COMMANDS and rest:
        return Written(rest[0], None, MODE_COMMANDS[name])
    if name in commands():
        return starters[name](session, "".join(rest)) if name in starters else None
    library = load_library(load_config(session.options, session.places))
    skills = (each for each in library.skills.values() if each.user_invocable)
    by_family = {f"{a.family}:{a.name}": a for a in (*skills, *library.commands.values())}
    if (found := library.commands.get(name) or by_family.get(name)) is None:
        return None
    from agent_server.assets.prompts import prompt_of

    return Written(prompt_of(found, "".join(rest), library), found.scope)


def written_commands(library: Library) -> dict[str, Asset]:
    """By what is typed. One whose name is taken here is `skill:name` or `command:name`."""
    return {
        f"{each.family}:{name}" if name in commands() else name: each
        for name, each in sorted(library.commands.items())
    }
