"""Protected files that git could not update along with its index, as on a change of branch."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from agent_server.policy.paths import is_within
from agent_server.policy.shell import Command
from agent_server.workspace.git import blob_ids, holds_blob

_UPDATES_FILES = {
    *("am", "bisect", "checkout", "cherry-pick", "merge", "pull", "rebase", "revert", "stash"),
    *("switch", "--hard", "--keep", "--merge"),
}
_STAGES_EVERYTHING = {
    "add": re.compile(r"-[a-z]*[Au][a-z]*|--all|--update|\./?|:/"),
    "commit": re.compile(r"-[a-z]*a[a-z]*|--all|\./?|:/"),
}


def updates_files(git: Sequence[Command]) -> bool:
    return any(_UPDATES_FILES.intersection(command.texts) for command in git)


def stages_everything(git: Sequence[Command]) -> bool:
    return any(
        verb in command.texts and any(everything.fullmatch(text or "") for text in command.texts)
        for command in git
        for verb, everything in _STAGES_EVERYTHING.items()
    )


class StaleFiles:
    """Its methods wait for git, so they belong in a thread."""

    def __init__(self, root: Path, env: Mapping[bytes, bytes]) -> None:
        self._root, self._env = root, env
        # By path: the blob that the index has, if any, and when the file last changed.
        self.files: dict[str, tuple[str | None, int | None]] = {}

    def in_index(self, paths: Iterable[str]) -> dict[str, str]:
        inside = [path for path in paths if is_within(path, [str(self._root)])]
        return blob_ids(self._root, inside, self._env)

    def find(self, protected: Sequence[str], before: Mapping[str, str]) -> list[str]:
        """Those that have been left behind since the index was `before`."""
        after, found = self.in_index(protected), []
        for path in sorted({*before, *after}):
            old, new = before.get(path), after.get(path)
            if old != new and (not holds_blob(path, new) if new else holds_blob(path, old or "")):
                self.files[path] = new, _changed_at(path)
                found.append(path)
        self._forget_mended(after)
        return found

    def remain(self) -> bool:
        self._forget_mended(self.in_index(self.files))
        return bool(self.files)

    def advice(self) -> str:
        restore = [path for path, (blob_id, _) in self.files.items() if blob_id]
        remove = [path for path in self.files if path not in restore]
        steps = [["git", "restore", "--", *restore]] if restore else []
        steps += [["rm", "--", *remove]] if remove else []
        remedy = " && ".join(map(shlex.join, steps))
        return (
            f"The sandbox kept git from updating {', '.join(self.files)}. What git shows as "
            "changes there is the sandbox's doing, and must not be committed; nor must any "
            "*.blocked-* copy. Stage other files by name until you have put this right, by "
            f"calling tool with bash_outside and this command: {remedy}"
        )

    def _forget_mended(self, index: Mapping[str, str]) -> None:
        self.files = {
            path: state
            for path, state in self.files.items()
            if state == (index.get(path), _changed_at(path))
        }


def _changed_at(path: str) -> int | None:
    return os.lstat(path).st_ctime_ns if os.path.lexists(path) else None
