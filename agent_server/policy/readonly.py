"""Commands that provably change nothing and run nothing else."""

import re
from collections.abc import Sequence

# These take no file names.
PLAIN = {
    *("basename", "dirname", "echo", "expr", "false", "id", "nproc", "pwd", "seq", "sleep"),
    *("tr", "true", "type", "uname", "which", "whoami"),
}

# These show what is said about a file, and not what is in it.
LISTERS = {"ls", "stat", "test", "du", "find", "readlink", "realpath"}

# Each with the options that would make it write, run a program, follow links out of the
# workspace, or take file names from elsewhere. Long options match by any abbreviation.
_READERS = {
    "cat": "",
    "cd": "",
    "cmp": "",
    "column": "",
    "comm": "",
    "cut": "",
    "df": "",
    "diff": "-r --recursive -l --paginate",
    "du": "-L --dereference --files0-from",
    "egrep": "-R --dereference-recursive",
    "file": "-C --compile -f --files-from -z -Z --uncompress",
    "grep": "-R --dereference-recursive",
    "head": "",
    "ls": "-L --dereference",
    "md5sum": "-c --check",
    "nl": "",
    "od": "",
    "readlink": "",
    "realpath": "",
    "rg": "--pre --hostname-bin -z --search-zip -L --follow",
    "sha256sum": "-c --check",
    "sort": "-o --output --compress-program -T --temporary-directory --files0-from",
    "stat": "",
    "tac": "",
    "tail": "",
    "test": "-v",
    "tree": "-o -R -l",
    "wc": "--files0-from",
}
_VERSIONED = {"git", "python", "python3", "node", "npm", "gcc", "make", "ruby", "java"}
_FIND_ACTIONS = re.compile(r"-(exec.*|ok.*|delete|fprint.*|fls|files0-from|L|H|follow)")
_SED_PRINT = re.compile(r"((\d+|\$)(,(\+?\d+|\$))?p;?)+")

_GIT_READERS = {
    *("blame", "cat-file", "describe", "diff", "grep", "log", "ls-files", "ls-tree"),
    *("merge-base", "rev-list", "rev-parse", "shortlog", "show", "status"),
}
_GIT_UNSAFE = "--output --ext-diff --textconv --filters -O --open-files-in-pager --help"
_GIT_LISTINGS = {
    "branch": r"(-a|-r|-v|-vv|--all|--list|--remotes|--show-current| )*",
    "remote": r"(-v)?",
    "stash": r"list",
    "tag": r"(-l|--list)?",
    "worktree": r"list",
}


def is_read_only(words: Sequence[str]) -> bool:
    program, *arguments = words
    match program:
        case "git" if arguments != ["--version"]:
            return _git_reads(arguments[1:] if arguments[:1] == ["--no-pager"] else arguments)
        case "find":
            return not any(map(_FIND_ACTIONS.fullmatch, arguments))
        case "sed":
            script, files = "".join(arguments[1:2]), arguments[2:]
            prints = arguments[:1] == ["-n"] and _SED_PRINT.fullmatch(script)
            return bool(prints) and not any(name.startswith("-") for name in files)
        case "uniq":  # its second operand is an output file
            return all(re.fullmatch(r"-[cdiu]+", argument) for argument in arguments[:-1])
        case "printf":
            return not "".join(arguments[:1]).startswith("-")
        case "command":
            return arguments[:1] == ["-v"]
        case _ if program in _VERSIONED:
            return arguments == ["--version"]
        case "date":
            return all(argument == "-u" or argument.startswith("+") for argument in arguments)
    return program in PLAIN or (program in _READERS and not _uses(arguments, _READERS[program]))


def takes_any_arguments(program: str) -> bool:
    return program in ("basename", "dirname", "echo")


def _git_reads(arguments: list[str]) -> bool:
    verb, *rest = arguments or [""]
    if verb in _GIT_LISTINGS:
        return re.fullmatch(_GIT_LISTINGS[verb], " ".join(rest)) is not None
    return verb in _GIT_READERS and not _uses(rest, _GIT_UNSAFE)


def _uses(arguments: Sequence[str], options: str) -> bool:
    for argument in arguments:
        name = argument.partition("=")[0]
        for option in options.split():
            if option.startswith("--"):
                if len(name) > 2 and option.startswith(name):
                    return True
            elif re.match(rf"-(?!-).*{option[1]}", argument):
                return True
    return False
