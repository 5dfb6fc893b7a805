"""/help, and the outline of all commands that the reference shares with it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from a3s_acp import views
from agent_server.commands.dispatch import unknown
from agent_server.commands.registry import (
    GATEWAY,
    GROUPS,
    PROMPTS,
    CommandContext,
    command,
    commands,
    gateway_commands,
    grouped_words,
    verbs_of,
)
from agent_server.commands.written import written_commands
from agent_server.errors import BadConfig, BadInput

_MORE = "help NAME shows a command's forms, help WORD searches, and help all lists everything."


class Form(NamedTuple):
    """One way to call a command."""

    group: str
    name: str
    arguments: str
    does: str
    aliases: list[str] = []

    @property
    def word(self) -> str:
        return self.name.split()[0]

    @property
    def usage(self) -> str:
        return f"{self.name} {self.arguments}".strip()


def built_in_forms() -> Iterator[Form]:
    """By group, and each command before its verbs."""
    aliases: dict[str, list[str]] = {}
    for name, each in commands().items():
        word, _, verb = name.partition(" ")
        if name != each.name and (word == commands()[word].name or not verb):  # not `mem add`
            aliases.setdefault(each.name, []).append(name)
    for word, group in grouped_words().items():
        for name in [word, *(f"{word} {verb}" for verb in verbs_of(word))]:
            if (found := commands()[name]).name == name:
                yield Form(group, name, found.arguments, found.description, aliases.get(name, []))


@command("help", takes_rest=True)
async def list_commands(ctx: CommandContext, name: str = "") -> views.Table:
    """List the commands. Name one for all its forms, or a word to search for."""
    forms, asked = _forms(ctx), name.removeprefix("/").lower()
    if not asked:
        return _overview(forms)
    named = [f for f in forms if any(_covers(asked, each) for each in (f.name, *f.aliases))]
    found = named or [f for f in forms if asked == "all" or asked in f"{f.name} {f.does}".lower()]
    if not found:
        raise BadInput(unknown(asked))
    rows: list[list[str]] = []
    for form in found:
        rows += [[form.usage, form.does], *([a, f"Same as {form.name}."] for a in form.aliases)]
    return views.table(["Command", "Does"], rows)


def _covers(asked: str, name: str) -> bool:
    return name == asked or name.startswith((f"{asked} ", f"{asked}:"))


def _forms(ctx: CommandContext) -> list[Form]:
    forms = [*built_in_forms()]
    with suppress(BadConfig):  # help must work with a broken config too
        if gateway := gateway_commands(ctx.config()):
            forms += [Form(GATEWAY, *listed) for listed in gateway.LISTED]
    written = written_commands(ctx.open_session.library) if ctx.open_session else {}
    forms += [
        Form(PROMPTS, name, each.argument_hint[:20], each.description[:200])
        for name, each in written.items()
    ]
    return sorted(forms, key=lambda form: [*GROUPS, PROMPTS].index(form.group))


def _overview(forms: list[Form]) -> views.Table:
    """A row for each first word, under a heading for each group."""
    with_verbs = {form.word for form in forms if form.name != form.word}
    rows: list[list[str]] = []
    for group, members in groupby(forms, lambda form: form.group):
        rows += [[group.upper(), ""], *_first_words(members, with_verbs), ["", ""]]
    return views.table(["Command", "Does"], [*rows, ["", _MORE]])


def _first_words(forms: Iterable[Form], with_verbs: set[str]) -> Iterator[list[str]]:
    for form in forms:
        if form.name == form.word:
            names = ", ".join([form.name, *(each for each in form.aliases if " " not in each)])
            # One long list of arguments would squeeze every description.
            is_long = form.name in with_verbs or len(f"{names} {form.arguments}") > 24
            yield [f"{names} {'...' if is_long else form.arguments}".strip(), form.does]
