"""A program that stands in for ripgrep, with the options and output that `search` uses."""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

_GIT_FILES = (".git/info/exclude", ".gitignore")
_OTHER_FILES = (".ignore", ".rgignore")
_MAX_LINE = 1 << 24
_BINARY_PROBE = 1 << 16
_POSIX_CLASSES = {
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:blank:]": r" \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:word:]": r"\w",
    "[:xdigit:]": "0-9A-Fa-f",
}


class Rule(NamedTuple):
    """A line of an ignore file. It judges one entry; the walk deals with what is below that."""

    folder: str  # with a final slash
    regex: re.Pattern[str]
    ignores: bool
    anchored: bool
    only_folders: bool
    from_git: bool

    def covers(self, entry: os.DirEntry[str]) -> bool:
        name = entry.path.removeprefix(self.folder) if self.anchored else entry.name
        found = self.regex.search(name)
        if not found or found.lastgroup:  # a group marks a match of a folder above the entry
            return False
        return not self.only_folders or entry.is_dir(follow_symlinks=False)


def walk(start: str, require_git: bool) -> Iterator[str]:
    if os.path.isfile(start):
        yield start
        return

    everywhere = _read_rules("/", [_global_ignore_file()], from_git=True)

    def within(folder: str, outer: list[Rule]) -> list[Rule]:
        """The rules that apply there, strongest first."""
        if require_git and os.path.exists(os.path.join(folder, ".git")):
            outer = [rule for rule in outer if not rule.from_git] + everywhere
        own = _read_rules(folder, _OTHER_FILES, from_git=False)
        own += _read_rules(folder, _GIT_FILES, from_git=True)
        return sorted(own + outer, key=lambda rule: rule.from_git) if own else outer

    rules = everywhere
    for parent in reversed(Path(start).parents):
        rules = within(str(parent), rules)
    pending = [(start, rules)]
    while pending:
        folder, rules = pending.pop()
        rules = within(folder, rules)
        with _reporting_errors(folder):
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                ignored = next((rule.ignores for rule in rules if rule.covers(entry)), False)
                if ignored or entry.name == ".git":
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, rules))
                elif entry.is_file(follow_symlinks=False):
                    yield entry.path


def _global_ignore_file() -> str:
    named = b""
    with contextlib.suppress(OSError):
        command = ["git", "config", "--global", "--path", "core.excludesFile"]
        named = subprocess.run(command, capture_output=True).stdout.strip()
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.fsdecode(named) or os.path.join(settings, "git", "ignore")


def _read_rules(folder: str, names: Sequence[str], from_git: bool) -> list[Rule]:
    """The last line first, since it wins."""
    folder, lines, rules = os.path.join(folder, ""), [], []
    for path in filter(os.path.isfile, (os.path.join(folder, name) for name in names)):
        with _reporting_errors(path):
            lines += Path(path).read_text("utf-8-sig", "replace").split("\n")
    for line in reversed(lines):
        only_folders = line.rstrip().endswith("/")
        line = line.rstrip()[:-1] if only_folders else line
        with contextlib.suppress(ValueError, re.error):  # git skips a broken line too
            expression, ignores = GitIgnoreSpecPattern.pattern_to_regex(line)
            if expression:
                regex = re.compile(expression)
                rules.append(
                    Rule(folder, regex, bool(ignores), "/" in line, only_folders, from_git)
                )
    return rules


@contextlib.contextmanager
def _reporting_errors(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        print(f"{path}: {error.strerror}", file=sys.stderr)


def matches(path: str, pattern: re.Pattern[str], context: int) -> Iterator[tuple[int, str, str]]:
    before: deque[tuple[int, str, str]] = deque(maxlen=context)
    after = 0
    with open(path, encoding="utf-8-sig", errors="replace", newline="\n") as file:
        if b"\0" in os.pread(file.fileno(), _BINARY_PROBE, 0):
            return
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
            if "\0" in line:
                return
            line = line.rstrip("\r\n")
            if pattern.search(line):
                yield from (*before, (number, ":", line))
                before.clear()
                after = context
            elif after:
                yield number, "-", line
                after -= 1
            elif context:
                before.append((number, "-", line))


def _compile(expression: str, ignore_case: bool) -> re.Pattern[str]:
    for name, characters in _POSIX_CLASSES.items():
        expression = expression.replace(name, characters)
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(expression, re.IGNORECASE if ignore_case else 0)
    except (re.error, OverflowError, RecursionError) as error:
        sys.exit(f"regex parse error: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--regexp")
    parser.add_argument("--context", type=int)
    parser.add_argument("--max-columns", type=int)
    parser.add_argument("--type-add", default="")
    parser.add_argument("--no-require-git", action="store_true")
    parser.add_argument("-i", action="store_true")
    parser.add_argument("start")
    options, _ = parser.parse_known_args()
    suffix = options.type_add.partition("*")[2]
    found = walk(options.start, not options.no_require_git)
    paths = (path for path in found if path.endswith(suffix) or path == options.start)
    out = sys.stdout.buffer
    if options.regexp is None:
        out.writelines(os.fsencode(path) + b"\0" for path in paths)
        return
    pattern = _compile(options.regexp, options.i)
    for path in paths:
        with _reporting_errors(path):
            for number, mark, line in matches(path, pattern, options.context):
                shown = f"\0{number}{mark}{line[: options.max_columns]}\n"
                out.write(os.fsencode(path) + shown.encode())


if __name__ == "__main__":
    main()
