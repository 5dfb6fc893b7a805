"""What an undo tells the user or the model about its own limits."""

from collections.abc import Mapping, Sequence

from agent_server.facts.changes import TurnChanges

NEVER_COVERED = (
    "what commands did to ignored files, to git's commits and index, outside the workspace, "
    "or in the background"
)
NO_COPY = "no copy could be kept"
MAY_BE_ONLY_COPY = "left in place: it may hold the only copy of what was removed"
OLDER_THAN_COMMAND = "left in place: it is older than the command, so it may have been moved here"
SET_ASIDE = "left in place: the sandbox renamed it, and it may be the user's"

_MOST_NAMED = 20


def named(reasons: Mapping[str, str]) -> list[str]:
    """Each path with its reason, up to a number."""
    items = [
        f"{path if path.isprintable() else ascii(path)} ({why})"
        for path, why in list(reasons.items())[:_MOST_NAMED]
    ]
    more = len(reasons) - _MOST_NAMED
    return items + [f"{more:,} more such files"] * (more > 0)


def of_turns(turns: Sequence[TurnChanges]) -> list[str]:
    notes = _not_covered([item for turn in turns for item in turn.uncovered])
    if any(turn.ran_commands for turn in turns):
        mixed = " A command's changes may include the user's own edits, made while it ran."
        changed = any(turn.ran_commands and turn.deltas for turn in turns)
        notes.append(f"Not covered: {NEVER_COVERED}." + mixed * changed)
    return notes


def of_spared(paths: Sequence[str]) -> list[str]:
    return _not_covered(named(dict.fromkeys(paths, MAY_BE_ONLY_COPY)))


def of_passed_over(later: Sequence[TurnChanges]) -> list[str]:
    """The user may have meant one of these."""
    numbers = [str(t.number) for t in later if t.ran_commands and not (t.deltas or t.uncovered)]
    if not numbers:
        return []
    which = f"turn{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
    return [f"Later, {which} ran commands but changed nothing that undo covers."]


def _not_covered(items: list[str]) -> list[str]:
    return [f"Not covered: {item}." for item in dict.fromkeys(items)]
