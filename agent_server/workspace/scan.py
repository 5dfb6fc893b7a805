"""A program that stands in for ripgrep, with the options and output that `search` uses."""

import argparse
import contextlib
import os
import re
import sys
import warnings
from collections import deque
from collections.abc import Iterator

from agent_server.workspace import ignores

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


def walk(start: str, require_git: bool) -> Iterator[str]:
    if os.path.isfile(start):
        yield start
        return
    rules = ignores.Rules(os.environb, require_git, _OTHER_FILES)
    pending = [start]
    while pending:
        folder = pending.pop()
        with _reporting_errors(folder):
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.name == ".git" or rules.ignore(entry.path, is_folder):
                    continue
                if is_folder:
                    pending.append(entry.path)
                elif entry.is_file(follow_symlinks=False):
                    yield entry.path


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
