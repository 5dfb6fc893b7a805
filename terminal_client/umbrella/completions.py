"""Each shell's script only asks `a3s completions -- WORDS`, so it never goes out of date."""

import json
import re
import subprocess
from argparse import ArgumentParser
from contextlib import suppress
from itertools import pairwise

from terminal_client.umbrella.dispatch import BUILT_IN
from terminal_client.umbrella.programs import A3S, tools

# With no candidates, each falls back to file names.
SCRIPTS = {
    "bash": """\
_a3s() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do
        COMPREPLY+=("$word")
    done < <(command a3s completions -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2" 2>/dev/null)
}
complete -o default -F _a3s a3s
""",
    "zsh": """\
#compdef a3s
_a3s() {
    local -a found
    found=(${(f)"$(command a3s completions -- "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
    compset -P '--[^=]#='
    if (( $#found )); then compadd -- ${found#--*=}; else _files; fi
}
if [[ $funcstack[1] == _a3s ]]; then _a3s "$@"; else compdef _a3s a3s; fi
""",
    "fish": """\
function __a3s_candidates
    set -l current (commandline -ct)
    set -l typed (commandline -opc)
    set -l found (command a3s completions -- $typed[2..-1] "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        set -l flag (string match -r -- '^--[^=]*=' "$current")
        set -l path (string replace -r -- '^--[^=]*=' '' "$current")
        printf '%s\\n' "$flag"(__fish_complete_path "$path")
    end
end
complete -c a3s -f -a '(__a3s_candidates)'
""",
}
_PLAIN = re.compile(r"[\w.:=+-]+")  # a shell would read anything else as syntax
_SECONDS = 5


def candidates(parser: ArgumentParser, before: list[str], current: str) -> list[str]:
    offered = _offered(
        parser, [word for word in before if word != "="], current
    )  # bash splits there
    return sorted({word for word in offered if word.startswith(current) and _PLAIN.fullmatch(word)})


def _offered(parser: ArgumentParser, before: list[str], current: str) -> list[str]:
    if not before:
        return ["--help", "--version"] if current[:1] == "-" else [*BUILT_IN, "box", *tools()]
    if before == ["completions"]:
        return [*SCRIPTS]
    if before[0] != "code" or "--" in before:
        return []
    options = {name: action for action in parser._actions for name in action.option_strings}
    takes_value = {name for name, action in options.items() if action.nargs != 0}
    flag, joined, _ = current.partition("=") if current[:2] == "--" else (before[-1], "", "")
    if flag in takes_value and (joined or flag == before[-1]):
        named = re.fullmatch(r"(\w+, )+\w+ or \w+", about := options[flag].help or "")
        values = options[flag].choices or (re.split(", | or ", about) if named else [])
        return [f"{flag}={value}" if joined else value for value in values]
    if current[:1] == "-":
        return [name for name in options if name[:2] == "--"]
    pairs = [*pairwise(before)]
    words = [word for last, word in pairs if word[:1] != "-" and last not in takes_value]
    own = re.findall(r"a3s code ([a-z]+)", parser.usage or "")
    if words and words[0] in own:
        return []
    where = [f"{a}={b}" for a, b in pairs if a in ("--config", "--home", "--workspace")]
    names = [*([verb] for verb in own), *_commands(where)]
    return [name[len(words)] for name in names if name[: len(words)] == words and name != words]


def _commands(flags: list[str]) -> list[list[str]]:
    """The words of each command that the server has, with this config."""
    with suppress(subprocess.SubprocessError, ValueError):
        asked = [*A3S, "code", "help", "all", "--json", *flags]
        listing = subprocess.check_output(asked, stdin=subprocess.DEVNULL, timeout=_SECONDS)
        usages = (row["cells"][0] for row in json.loads(listing)["rows"])
        return [re.split(r"[<\[]", usage)[0].split() for usage in usages]
    return []
