"""The files that a command's words may name."""

import glob
import os
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from agent_server.policy.readonly import PLAIN, is_git_elsewhere
from agent_server.policy.shell import Command, Word
from agent_server.policy.sweeps import searches_folders

MAX_EXPANSION = 2000
_MAX_FOLDERS = 32
# These cannot read a folder, so in `cut -d /` or `grep ..` that word is only text.
_FILES_ONLY = {"awk", "column", "cut", "egrep", "fgrep", "grep", "jq", "paste", "sed", "sort"}


class Operands(NamedTuple):
    paths: list[str]  # those that exist
    complete: bool


def resolve(folder: str, name: str) -> str:
    return os.path.realpath(os.path.join(folder, name))


def folders_of(commands: Sequence[Command], starts: list[str]) -> Operands:
    """Every folder that some part may run in."""
    folders, complete = starts, True
    for command in commands:
        words = command.words[:3] if is_git_elsewhere(command.texts) else command.words
        if is_git_elsewhere(command.texts) or command.texts[0] in ("cd", "pushd", "popd"):
            name, is_pattern = words[-1]
            alone = len(words) == (3 if command.texts[0] == "git" else 2)
            if not (alone and name) or name[0] == "-" or is_pattern or len(folders) > _MAX_FOLDERS:
                complete = False
                continue
            # The shell resolves `..` before links, unless that leads nowhere.
            joined = [os.path.join(folder, name) for folder in folders]
            reached = map(os.path.realpath, [*map(os.path.normpath, joined), *joined])
            folders = [*dict.fromkeys([*folders, *reached])]
    return Operands(folders, complete)


def operands_of(command: Command, folders: Operands) -> Operands:
    if command.texts[0] in PLAIN and not any(word.is_pattern for word in command.words):
        return Operands([], True)
    paths, complete = list[str](), folders.complete
    for folder in folders.paths:
        for word in command.words[1:]:
            names = _expand(word, folder)
            complete = complete and names is not None
            existing = (n for n in names or () if os.path.lexists(os.path.join(folder, n)))
            paths += (resolve(folder, name) for name in existing)
    if command.texts[0] in _FILES_ONLY and not searches_folders([t or "" for t in command.texts]):
        paths = [path for path in paths if not os.path.isdir(path)]
    return Operands([path for path in dict.fromkeys(paths) if path != os.devnull], complete)


def _expand(word: Word, folder: str) -> list[str] | None:
    if (text := word.text) is None:
        return None
    if word.is_pattern:
        names = list(islice(glob.iglob(text, root_dir=folder), MAX_EXPANSION))
        # Python reads these patterns differently, and a file called `--x` would be an option.
        unlike_bash = re.search(r"\[[:^]|(^|/)\.[*?\[]", text)
        if unlike_bash or len(names) == MAX_EXPANSION or any(n.startswith("-") for n in names):
            return None
        return [*names, text]
    glued = [text[at:] for at in range(2, min(len(text), 12))] if text.startswith("-") else []
    tails = (text.partition(mark)[2] for mark in "=:@")
    return [text, *(part for part in (*tails, *glued) if part.strip("/"))] if text else []
