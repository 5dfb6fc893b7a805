"""The one list of commands, behind the slash menu, /help, ACP and `a3s code <command>`."""

import inspect
import os
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol

from a3s_acp.codec import dumps, loads
from a3s_acp.shapes import ShapeError, fields, parse
from a3s_acp.views import View, text
from agent_server.assets.library import load_library
from agent_server.config.merged import Config, load_config
from agent_server.config.places import Places
from agent_server.errors import BadInput
from agent_server.masking import mask, remember
from agent_server.policy.gate import Gate
from agent_server.session.events import Notice
from agent_server.session.host import Host
from agent_server.session.rights import Rights
from agent_server.session.session import Session

_LONGEST_PAUSE = 15  # seconds between two lines of progress
# The modules that hold commands, under their headings in /help.
GROUPS = {
    "Session": "help status undo review sessions background runs",
    "Model": "models choices",
    "Context": "context history memory kb code semantic",
    "Agents": "goals loops cron agents worktrees batch top",
    "Tools": "tools capabilities browser mcp mcp_login skills",
    "Assets": "assets a3s_os",
    "Setup": "config setup offers permissions",
}
PROMPTS, GATEWAY = "Prompts", "Tools"  # the headings of commands that come and go


class CommandContext(NamedTuple):
    host: Host
    open_session: Session | None
    is_in_line: bool = False  # it came as a prompt, so nothing else runs in the session

    @property
    def session(self) -> Session:
        if self.open_session is None:
            raise BadInput("This needs a conversation: type it as a /command inside `a3s code`.")
        return self.open_session

    @property
    def places(self) -> Places:
        return self.open_session.places if self.open_session else self.host.places()

    @property
    def workspace(self) -> Sequence[str]:
        """The folders that the agent may write to."""
        return self.open_session.gate.paths.roots if self.open_session else [str(self.places.root)]

    def progress(self) -> Callable[[str], None]:
        """For long work. It passes on few of its lines, since each stays in the transcript."""
        due, pause = 0.0, 1.0

        def tell(line: str) -> None:
            nonlocal due, pause
            if time.monotonic() > due:
                due, pause = time.monotonic() + pause, min(2 * pause, _LONGEST_PAUSE)
                if self.open_session:
                    self.open_session.emit(Notice("info", f"{line}…"))
                elif sys.stderr.isatty():
                    print(f"{line}…", file=sys.stderr)

        return tell

    def config(self) -> Config:
        return load_config(self.host.options, self.places)

    def gate(self) -> Gate:
        """The session's rights, or those that a new one would have."""
        return self.open_session.gate if self.open_session else self.fresh_gate(self.config())

    def fresh_gate(self, config: Config) -> Gate:
        rights = Rights(self.host.options.allow, [Path(os.devnull)] * 2)
        rights.load(config, [])
        return rights.gate("default", (), False, None)


Function = Callable[..., Awaitable[View]]


class Command(NamedTuple):
    """Its help is the function's docstring, and its arguments are the function's."""

    name: str
    function: Function
    takes_rest: bool
    takes_text: bool
    as_turn: bool

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split())

    @property
    def module(self) -> str:
        return self.function.__module__.rpartition(".")[2]

    @property
    def arguments(self) -> str:
        declared = fields(self.function).items()
        return " ".join(f"<{name}>" if field.required else f"[{name}]" for name, field in declared)


_commands: dict[str, Command] = {}


def command(
    *names: str,
    takes_rest: bool = False,
    takes_text: bool = False,
    as_turn: bool = False,
    takes: Sequence[str] | None = None,
) -> Callable[[Function], Function]:
    """Names after the first are aliases. A name may be several words.

    With `takes_rest`, the last argument is all the remaining words, so it needs no quotes.
    With `takes_text`, it is also kept as typed, with its quotes, backslashes and line breaks.
    With `as_turn`, it waits for the running turn, and can be cancelled like one.
    A last argument of type `list[str]` gets the remaining words one by one.
    `takes` names the optional text arguments of a function that is made from a table.
    """

    def register(function: Function) -> Function:
        if takes is not None:
            word = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY, annotation=str)
            words = [word(name, default="") for name in ("ctx", *takes)]
            vars(function)["__signature__"] = inspect.Signature(words)
        new = Command(names[0], function, takes_rest or takes_text, takes_text, as_turn)
        _commands.update(dict.fromkeys(names, new))
        return function

    return register


# Run as soon as these very words come as a prompt, since the command itself waits for its turn.
on_arrival: dict[tuple[str, ...], Callable[[CommandContext], None]] = {}


@cache
def commands() -> dict[str, Command]:
    """By every name that they answer to."""
    for module in " ".join(GROUPS.values()).split():
        import_module(f"agent_server.commands.{module}")
    return dict(sorted(_commands.items()))


class GatewayCommands(Protocol):
    """They depend on the config, so they are not among `commands()`."""

    LISTED: list[tuple[str, str, str]]
    WORDS: set[str]

    def takes_text(self, word: str) -> bool: ...
    def menu(self) -> Iterator[tuple[str, str, str]]: ...
    async def run(self, ctx: CommandContext, word: str, given: list[str]) -> View: ...


def gateway_commands(config: Config) -> GatewayCommands | None:
    return import_module("agent_server.commands.gateway") if config.settings.gateway.url else None


def grouped_words() -> dict[str, str]:
    """The heading of each first word but the aliases, in the order of /help."""
    words: dict[str, list[str]] = {}
    for name, each in commands().items():
        if name == each.name and " " not in name:
            words.setdefault(each.module, []).append(name)
    modules = ((module, group) for group, names in GROUPS.items() for module in names.split())
    return {word: group for module, group in modules for word in words.get(module, ())}


def menu() -> list[tuple[str, str, str]]:
    """Name, description and argument hint for each first word."""
    groups: dict[str, list[str]] = {}
    for name in commands():
        groups.setdefault(name.split()[0], []).extend(name.split()[1:2])
    entries = []
    for word, verbs in groups.items():
        found = commands()[word]
        entries.append((word, found.description, "|".join(filter(None, [*verbs, found.arguments]))))
    return entries


def verbs_of(word: str) -> list[str]:
    return [name.partition(" ")[2] for name in commands() if name.startswith(f"{word} ")]


def words_of(prompt: str, config: Config) -> list[str] | None:
    """The words of a `/command`, or None if the prompt is meant for the model."""
    if not prompt.startswith("/"):
        return None
    first, *rest = prompt[1:].split(maxsplit=1) or [""]
    if first not in commands():
        if (gateway := gateway_commands(config)) and first in gateway.WORDS:
            return [first, *rest] if gateway.takes_text(first) else _split(prompt[1:])
        return [first] if first.isalpha() and not rest else None  # a typo, or a path
    words = [first, *rest] if takes_text(first) else _split(prompt[1:])
    if first in ("login", "auth") and "://" not in words[-1]:
        remember(words[-1])  # before the line is echoed
    return words


def takes_text(word: str) -> bool:
    """Whether what follows this first word should come as one word, for us to split."""
    return any(name.split()[0] == word for name, each in commands().items() if each.takes_text)


def _split(line: str) -> list[str]:
    import shlex

    size = _name_size(words := line.split(maxsplit=2))
    if size and (found := commands()[" ".join(words[:size])]).takes_text:
        *head, text = line.strip().split(maxsplit=size + len(fields(found.function)) - 1)
        quoted = text[0] in "'\"" and text.find(text[0], 1) == len(text) - 1
        return [*head, text[1:-1] if quoted else text]
    try:
        return shlex.split(line)
    except ValueError as error:
        raise BadInput(f"The command cannot be read: {error}.") from None


def _name_size(words: Sequence[str]) -> int | None:
    return next((n for n in (2, 1) if " ".join(words[:n]) in commands()), None)


def runs_as_turn(words: Sequence[str]) -> bool:
    return bool(size := _name_size(words)) and commands()[" ".join(words[:size])].as_turn


async def run_command(context: CommandContext, words: Sequence[str]) -> View:
    if any("\0" in word for word in words):
        raise BadInput("A command cannot hold a NUL character.")
    if len(words) == 2 and takes_text(words[0]):
        words = _split(" ".join(words))
    size = _name_size(words)
    if size is None:
        config = context.config()
        if words and (gateway := gateway_commands(config)) and words[0] in gateway.WORDS:
            return _masked(await gateway.run(context, words[0], [*words[1:]]))
        if words and words[0] in load_library(config).commands:
            raise BadInput(f"{words[0]} starts a turn. Send it as one: a3s code exec /{words[0]}")
        raise BadInput(unknown(words[0] if words else ""))
    found, given = commands()[" ".join(words[:size])], words[size:]
    names = fields(found.function)
    if not found.takes_rest and names and given[-2:-1] == [f"--{[*names][-1]}"]:
        given = [*given[:-2], given[-1]]  # the last argument may be named
    if found.takes_rest and len(given) > len(names):
        given = [*given[: len(names) - 1], " ".join(given[len(names) - 1 :])]
    values: Sequence[object] = given
    if names and [*names.values()][-1].shape == list[str] and len(given) >= len(names):
        values = [*given[: len(names) - 1], [*given[len(names) - 1 :]]]
    try:
        if len(values) > len(names):
            raise ShapeError("too many arguments")
        arguments = parse(found.function, dict(zip(names, values, strict=False)))
    except ShapeError as error:
        hint = found.arguments or next((h for name, _, h in menu() if name == found.name), "")
        raise BadInput(f"Usage: {found.name} {hint}".strip() + f" ({error})") from None
    run = partial(found.function, context, **arguments)
    session = context.open_session
    made = await (session.line.run(run) if session and found.as_turn else run())
    return _masked(made or text("Cancelled."))


def _masked(view: View) -> View:
    masked: View = loads(mask(dumps(view).decode()))
    return masked


def unknown(word: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word[:100], commands(), 1, 0.7)
    return (
        f"There is no command {word[:100]}. {f'Did you mean {close[0]}?' if close else 'Try help.'}"
    )
