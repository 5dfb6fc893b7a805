"""A program that stands in for ripgrep, with the options and output that `search` uses."""

import argparse
import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

_IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")
_MAX_COLUMNS = 400
_MAX_LINE = 1 << 24

Ignores = list[tuple[str, GitIgnoreSpec]]  # folder with a final slash, and its rules


def walk(start: str) -> Iterator[str]:
    inherited: Ignores = []
    for parent in reversed(Path(start).parents):
        inherited = _with_ignores(inherited, str(parent))
    pending = [(start, inherited)] if os.path.isdir(start) else []
    if os.path.isfile(start):
        yield start
    while pending:
        folder, ignores = pending.pop()
        ignores = _with_ignores(ignores, folder)
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            print(f"{folder}: {error.strerror}", flush=True)
            continue
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name == ".git" or _is_ignored(entry.path + "/" * is_folder, ignores):
                continue
            if is_folder:
                pending.append((entry.path, ignores))
            elif entry.is_file(follow_symlinks=False):
                yield entry.path


def _with_ignores(outer: Ignores, folder: str) -> Ignores:
    files = filter(os.path.isfile, (os.path.join(folder, name) for name in _IGNORE_FILES))
    rules = [line for f in files for line in Path(f).read_text("utf-8-sig", "replace").split("\n")]
    return [(os.path.join(folder, ""), GitIgnoreSpec.from_lines(rules)), *outer] if rules else outer


def _is_ignored(path: str, ignores: Ignores) -> bool:
    verdicts = (spec.check_file(path.removeprefix(folder)).include for folder, spec in ignores)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def matches(path: str, pattern: re.Pattern[str], context: int) -> Iterator[tuple[int, str, str]]:
    before: deque[tuple[int, str, str]] = deque(maxlen=context)
    after = 0
    with open(path, encoding="utf-8-sig", errors="replace", newline="\n") as file:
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


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--regexp")
    parser.add_argument("--context", type=int, default=0)
    parser.add_argument("-i", action="store_true")
    parser.add_argument("start")
    options, _ = parser.parse_known_args()
    out = sys.stdout.buffer
    if options.regexp is None:
        out.writelines(os.fsencode(path) + b"\0" for path in walk(options.start))
        return
    try:
        pattern = re.compile(options.regexp, re.IGNORECASE if options.i else 0)
    except re.error as error:
        sys.exit(f"regex parse error: {error}")
    for path in walk(options.start):
        try:
            for number, mark, line in matches(path, pattern, options.context):
                shown = line[:_MAX_COLUMNS] + " [...]" * (len(line) > _MAX_COLUMNS)
                out.write(os.fsencode(path) + f"\0{number}{mark}{shown}\n".encode())
        except OSError as error:
            print(f"{path}: {error.strerror}", flush=True)


if __name__ == "__main__":
    main()
