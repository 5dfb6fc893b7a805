"""The paths that well-known programs, such as `rm` and `cp`, are told to change."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from agent_server.policy.operands import MAX_EXPANSION, folders_of, resolve
from agent_server.policy.shell import Command, Script, Word

_REMOVERS = {"rm", "rmdir", "shred", "unlink"}
_WRITERS = {"chgrp", "chmod", "chown", "mkdir", "tee", "touch", "truncate"}
_COPIERS = {"cp", "install", "ln", "mv", "rsync"}
_EDITORS = {"perl", "sed"}
# Options whose value is where the program writes.
_OUTPUTS = {
    **dict.fromkeys(("cp", "install", "ln", "mv"), r"-[a-zA-Z]*?t|--target-directory=?"),
    **dict.fromkeys(("curl", "sort"), r"-[a-zA-Z]*?o|--output(-dir)?=?"),
    "dd": "of=",
    "unzip": "-d",
    "wget": r"-[a-z]*?[OP]|--output-document=?|--directory-prefix=?",
}
# Options whose value may look like a path, but is not changed.
_OTHER_VALUES = {
    **dict.fromkeys(("touch", "truncate"), "-r|--reference"),
    "rsync": r"-[ef]|--(filter|(ex|in)clude(-from)?)",
    "sed": "-f|--file",
}
_KNOWN = {*_REMOVERS, *_WRITERS, *_COPIERS, *_EDITORS, *_OUTPUTS, "find"}
_HISTORY = ("", "/HEAD", "/index", "/refs", "/objects", "/objects/pack/0.pack")
_UNNAMED = "\n"  # stands for a word that is known only at run time


class Change(NamedTuple):
    path: str
    removes_contents: bool = False


def changes_in(script: Script, cwd: str) -> set[Change]:
    # Behind a wrapper, any word may be the program, but `install` is mostly pip's or npm's.
    commands = [*script.commands, *(each for each in script.wrapped if each.program != "install")]
    changers = [command for command in commands if command.program in _KNOWN]
    changers += (Command([Word("tee"), target]) for target in script.wrapped_writes)
    if not changers:
        return set()
    # After `cd build && ...`, nothing runs where it began.
    moved = script.begins_by_moving and folders_of(commands[:1], [cwd]).paths[1:]
    folders = (folders_of(commands[1:], moved) if moved else folders_of(commands, [cwd])).paths
    return {change for each in changers for folder in folders for change in _changes(each, folder)}


def _changes(command: Command, folder: str) -> Iterator[Change]:
    program = command.program
    words = [name for word in command.words[1:] for name in _expand(word, folder)]
    options, operands, written = _sort_out(program, words)
    removed: list[str] = []
    if program in _REMOVERS:
        removed = operands
    elif program in _WRITERS or (program == "install" and "-d" in options):
        written += operands
    elif program in _EDITORS and any(re.match(r"-[a-zE0]*i|--in-place", o) for o in options):
        # Their scripts are among the operands.
        written += (name for name in operands if os.path.isfile(os.path.join(folder, name)))
    elif program in _COPIERS and operands:
        into = written[0] if written else operands.pop() if len(operands) > 1 else "."
        is_folder = len(operands) > 1 or into.endswith("/") or os.path.isdir(resolve(folder, into))
        names = (name if program == "rsync" else name.rstrip("/") for name in operands)
        written = [f"{into}/{os.path.basename(name)}" for name in names] if is_folder else [into]
        if program == "mv":
            removed = operands
        elif any(option.startswith("--del") for option in options) and ".git" not in str(words):
            removed = written
    elif program == "find" and _REMOVERS.union(["-delete"]) & {*map(os.path.basename, words)}:
        words = words[words[0] in ("-H", "-L", "-P") :]
        starts = [*takewhile(lambda word: not word.startswith(("-", "(", "!")), words)] or ["."]
        removed = [name for name in starts if _may_find_history(words, name)]
        written = starts
    yield from (Change(resolve(folder, name)) for name in written if _UNNAMED not in name)
    for name in removed:
        above, last = os.path.split(os.path.join(folder, name))  # a link itself is what goes
        if name and os.path.lexists(path := os.path.normpath(f"{resolve(folder, above)}/{last}")):
            yield Change(path, removes_contents=True)


def _expand(word: Word, folder: str) -> list[str]:
    if word.text is None or "\0" in word.text:
        return [_UNNAMED]
    matches = glob.iglob(word.text.replace("[^", "[!"), root_dir=folder) if word.is_pattern else ()
    return [*islice(matches, MAX_EXPANSION)] or [word.text]


def _sort_out(program: str, words: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Options, operands, and the places that options name for output."""
    options, operands, outputs = list[str](), list[str](), list[str]()
    rest = iter(words)
    for word in rest:
        if word == "--":
            operands += rest
        elif program in _OUTPUTS and (option := re.match(_OUTPUTS[program], word)):
            outputs.append(word[option.end() :] or next(rest, _UNNAMED))
        elif program in _OTHER_VALUES and re.fullmatch(_OTHER_VALUES[program], word):
            next(rest, None)
        else:
            (options if word.startswith("-") else operands).append(word)
    return options, operands, outputs


def _may_find_history(words: Sequence[str], start: str) -> bool:
    """Whether the tests of a `find` may let through what a repository cannot do without."""
    pairs = [*pairwise(words)]
    if "-empty" in words or {("-maxdepth", "1"), ("-type", "f")} <= {*pairs}:
        return False
    paths = [os.path.join(start, ".git") + rest for rest in _HISTORY]
    wanted: list[bool] = []
    for at, (test, pattern) in enumerate(pairs):
        if not re.fullmatch(r"-i?(name|path|wholename|regex)", test):
            continue
        subjects = map(os.path.basename, paths) if test in ("-name", "-iname") else paths
        hits = [fnmatch(subject, pattern) for subject in subjects]
        if test.endswith("regex"):  # not run, since a pattern can take any time
            hits = ["git" in pattern or pattern == ".*"] * len(paths)
        after = " ".join(words[at + 2 : at + 4])
        if after == "-prune -o" or words[at - 1] in ("!", "-not"):
            if hits[-1] or (hits[0] and (after == "-prune -o" or ("-maxdepth", "1") in pairs)):
                return False
        else:
            wanted.append(any(hits))
    return any(wanted) or not wanted
