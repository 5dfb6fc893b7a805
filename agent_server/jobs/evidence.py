"""What a session has done since some point, from its log and never from its own account."""

import stat
from collections.abc import Callable
from typing import TYPE_CHECKING

from a3s_acp.codec import valid_unicode
from a3s_acp.views import unified_diff
from agent_server.facts.changes import ChangeHistory, net_changes
from agent_server.facts.log import read_facts
from agent_server.facts.types import CallAllowed, CallOpened, Fact, FilesChanged, Version
from agent_server.session.session import Session
from agent_server.session.tool import relative

if TYPE_CHECKING:
    from agent_server.workspace.undo.vault import Vault

Files = frozenset[tuple[str, str | None]]  # each changed path, and the key of its content

MOST_DIFF = 40_000
_MOST_LISTED, _MOST_DIFFED_BYTES = 300, 1 << 18


async def state_of_files(session: Session) -> Files:
    await session.checkpoints.settle()
    changes = net_changes(session.root.state).items()
    return frozenset((path, after and after["key"]) for path, (_, after) in changes)


async def work_since(session: Session, is_start: Callable[[Fact], bool]) -> str:
    """Since the last fact that `is_start`."""

    def describe(vault: "Vault") -> str:
        history, titles = ChangeHistory([]), {}
        calls: dict[str, None] = {}
        unknown: list[str] = []
        for _, fact in read_facts(session.root.log.path):
            if fact and is_start(fact):
                history, calls, unknown = ChangeHistory([]), {}, []
            elif isinstance(fact, CallOpened) and fact.kind not in ("read", "search", "edit"):
                titles[fact.id] = " ".join(fact.title.split())[:200]
            elif isinstance(fact, CallAllowed) and fact.id in titles:
                calls[titles.pop(fact.id)] = None
            elif fact:
                history.deltas += ChangeHistory([fact]).deltas
                unknown += fact.uncovered if isinstance(fact, FilesChanged) else ()
        sides: dict[str, tuple[Version | None, Version | None]] = {}
        for delta in history.deltas:
            name = valid_unicode(relative(delta["path"], session.places.cwd))
            sides[name] = sides.get(name, (delta["before"],))[0], delta["after"]
        changed = {name: pair for name, pair in sorted(sides.items()) if pair[0] != pair[1]}
        diff = ""
        for name, (before, after) in changed.items():
            if len(diff) <= MOST_DIFF and not session.gate.protects("read", _path(session, name)):
                old, new = _text(vault, before), _text(vault, after)
                if old is not None and new is not None:
                    diff += unified_diff(name, old if before else None, new)
        return "\n\n".join(
            [
                listing("Commands and other calls that ran", [*calls]),
                listing("Changes that could not be recorded", [*dict.fromkeys(unknown)]),
                changes_in_words(changed, diff),
            ]
        )

    return await session.checkpoints.with_vault(describe)


def changes_in_words(sides: dict[str, tuple[Version | None, Version | None]], diff: str) -> str:
    names = [
        f"{name} ({'deleted' if not after else 'changed' if before else 'new'})"
        for name, (before, after) in sides.items()
    ]
    rest = "\n[The rest is left out: read those files.]" * (len(diff) > MOST_DIFF)
    heading = "Changed files, apart from those that git ignores"
    return f"{listing(heading, names)}\n\n{diff[:MOST_DIFF]}{rest}"


def listing(heading: str, items: list[str]) -> str:
    more = [f"and {len(items) - _MOST_LISTED:,} more"] * (len(items) > _MOST_LISTED)
    return "\n- ".join([f"{heading}:", *(items[:_MOST_LISTED] or ["none"]), *more])


def _path(session: Session, name: str) -> str:
    return str(session.places.cwd / name)


def _text(vault: "Vault", version: Version | None) -> str | None:
    if version is None:
        return ""
    data = vault.get(version["key"]) if stat.S_ISREG(version["mode"]) else None
    if data is None or len(data) > _MOST_DIFFED_BYTES or b"\0" in data:
        return None
    return data.decode(errors="replace")
