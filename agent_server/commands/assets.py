"""/agent, /mcp, /skill, /flow and /okf: a command for each family and verb of one table."""

from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from a3s_acp.views import View
from agent_server.assets.families import FAMILIES, Family
from agent_server.commands.registry import CommandContext, command, verbs_of
from agent_server.commands.written import Written, starters
from agent_server.errors import BadInput
from agent_server.session.session import Session


class _Verb(NamedTuple):
    module: str  # has a function of the verb's name, and is loaded when that is used
    takes: str
    does: str


_BUILT_IN = ("list", "open")  # in Python, so their functions end in _
_VERBS = {
    "new": _Verb("local", "description", "Have the model draft a new {}"),
    "pick": _Verb("local", "package", "Work on one {}"),
    "off": _Verb("local", "", "Stop working on the {}"),
    "local": _Verb("local", "query", "List the {}s on this machine"),
    "clone": _Verb("local", "url", "Clone a git repository of {}s, as not trusted"),
    "trust": _Verb("local", "package", "Trust a cloned {}"),
    "review": _Verb("local", "package", "Check one {}, then have the model review it"),
    "files": _Verb("local", "package", "List what the {} would share, and what not"),
    "show": _Verb("local", "package", "Check a {} as a graph, and draw it"),
    "list": _Verb("remote", "query", "List your {}s on A3S OS"),
    "activity": _Verb("remote", "query", "List what {}s have been doing on A3S OS"),
    "open": _Verb("remote", "kind package", "Open the {}'s page on A3S OS"),
    "logs": _Verb("remote", "kind package", "Open the {}'s logs on A3S OS"),
    "status": _Verb("remote", "kind package", "Check the {} on A3S OS"),
    "publish": _Verb("publishing", "kind package", "Upload the {} to A3S OS"),
    "run": _Verb("publishing", "package", "Publish the {}, to run it"),
    "deploy": _Verb("publishing", "package", "Publish the {}, to deploy it"),
    "debug": _Verb("publishing", "package", "Start the {} here, then call one tool on A3S OS"),
    "test": _Verb("publishing", "package", "Start the {} here, then call three tools on A3S OS"),
}


def _register(family: Family, name: str, verb: _Verb, function: str) -> None:
    async def run(ctx: CommandContext, **given: Any) -> View:
        module = import_module(f"agent_server.commands.asset_{verb.module}")
        view: View = await getattr(module, function + "_" * (function in _BUILT_IN))(
            ctx, family, *given.values()
        )
        return view

    run.__doc__ = f"{verb.does.format(family.noun)}."
    takes = [word for word in verb.takes.split() if word != "kind" or family.name == "agent"]
    command(name, takes_rest=True, takes=takes)(run)


def _start(family: Family, session: Session, text: str) -> Written | None:
    """Words that start with no verb describe a new package, unless they look like a slip."""
    first, *rest = text.split(maxsplit=1) or [""]
    verbs = verbs_of(family.name)
    is_slip = first in _VERBS and len(text.split()) < 4
    if not rest or (first != "new" and (first in verbs or is_slip)):
        return None
    if first != "new" and len(text.split()) < 4:
        from difflib import get_close_matches

        if close := get_close_matches(first, verbs, 1, 0.8):
            raise BadInput(f"Did you mean /{family.name} {close[0]}? Or: /{family.name} new {text}")
    from agent_server.jobs.packages.developing import draft

    description = rest[0] if first == "new" else text
    return Written(f"/{family.name} {text}", None, driver=partial(draft, family, description))


for _family in FAMILIES.values():
    _bare = _Verb("local", "description", "Pick one {} to work on, or draft one")
    _register(_family, _family.name, _bare, "choose")
    starters[_family.name] = partial(_start, _family)
    for _name in _family.verbs.split():
        _register(_family, f"{_family.name} {_name}", _VERBS[_name], _name)
