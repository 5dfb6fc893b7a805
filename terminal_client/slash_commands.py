"""The commands that the server announces, and which typed lines call one."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple


class SlashCommand(NamedTuple):
    description: str
    hint: str = ""
    prompts: bool | Literal["withArguments"] = False  # whether it is sent as a prompt
    takes_text: bool = False  # what follows its name is sent as typed, as one word
    verbs: Sequence[str] = ()  # after one of these it is a command, whatever `prompts` says
    group: str = ""  # its heading in a list; an alias has none


def announced(update: dict[str, Any]) -> dict[str, SlashCommand]:
    """From an `available_commands_update`."""
    return {
        each["name"]: SlashCommand(
            each["description"],
            each.get("input", {}).get("hint", ""),
            each.get("_meta", {}).get("a3s", {}).get("prompt", False),
            each.get("_meta", {}).get("a3s", {}).get("text", False),
            each.get("_meta", {}).get("a3s", {}).get("verbs", ()),
            each.get("_meta", {}).get("a3s", {}).get("group", ""),
        )
        for each in update["availableCommands"]
    }


def command_words(line: str, commands: Mapping[str, SlashCommand]) -> list[str] | None:
    """None if this `/line` is to be sent as a prompt. Raises ValueError at an open quote."""
    name, *rest = line[1:].split(maxsplit=1) or [""]
    if rest and (joined := f"{name}:{rest[0].strip()}") in commands:  # as in `/goal cancel`
        return command_words(f"/{joined}", commands)
    known = commands.get(name)
    if known is None or known.prompts is True:
        return None
    if known.prompts and rest and rest[0].split()[0] not in known.verbs:
        return None
    if known.takes_text:
        return [name, *rest]
    try:
        return shlex.split(line[1:])
    except ValueError as error:
        raise ValueError(f"The command cannot be read: {error}.") from None
