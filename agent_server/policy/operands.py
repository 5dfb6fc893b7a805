"""The files that a command's words may name."""

import glob
import os
import re
from fnmatch import fnmatch
from itertools import islice
from typing import NamedTuple

from agent_server.policy.readonly import PLAIN
from agent_server.policy.shell import Command, Script, Word

_MAX_EXPANSION = 2000
_MAX_FOLDERS = 32


class Operands(NamedTuple):
    paths: list[str]  # those that exist
    complete: bool


def resolve(folder: str, name: str) -> str:
    return os.path.realpath(os.path.join(folder, name))


def folders_of(script: Script, cwd: str) -> Operands:
    """Every folder that some part may run in."""
    folders, complete = [cwd], True
    for command in script.commands:
        if command.texts[0] in ("cd", "pushd", "popd"):
            name, is_pattern = command.words[-1]
            plain = len(command.words) == 2 and not is_pattern and len(folders) <= _MAX_FOLDERS
            if not plain or not name or name.startswith("-"):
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
    return Operands([path for path in dict.fromkeys(paths) if path != os.devnull], complete)


def sweeps_up(words: list[str], name: str) -> bool:
    """Whether a search through folders would read a file of this name."""
    program, flags = words[0], " ".join(word for word in words if word.startswith("-"))
    if program == "rg":
        return not name.startswith(".") or bool(
            re.search(r"(^| )-\w*[ug.]|--(hid|unr|i?glob)", flags)
        )
    included = re.findall(r"--include=(\S+)", flags)
    return not included or any(fnmatch(name, pattern) for pattern in included)


def searches_folders(words: list[str]) -> bool:
    recursive = (re.match(r"-(?!-)\w*[rd]|--(rec|dir)", word) for word in words[1:])
    return words[0] in ("rg", "diff") or (words[0] in ("grep", "egrep") and any(recursive))


def _expand(word: Word, folder: str) -> list[str] | None:
    if (text := word.text) is None:
        return None
    if word.is_pattern:
        names = list(islice(glob.iglob(text, root_dir=folder), _MAX_EXPANSION))
        # Python reads these patterns differently, and a file called `--x` would be an option.
        unlike_bash = re.search(r"\[[:^]|(^|/)\.[*?\[]", text)
        if unlike_bash or len(names) == _MAX_EXPANSION or any(n.startswith("-") for n in names):
            return None
        return [*names, text]
    glued = [text[at:] for at in range(2, min(len(text), 12))] if text.startswith("-") else []
    tails = (text.partition(mark)[2] for mark in "=:@")
    return [name for name in (text, *tails, *glued) if name]
