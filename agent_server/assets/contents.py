"""The files of a package that may leave this machine, and why the others may not."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from agent_server import masking
from agent_server.assets.locations import UNTRUSTED_MARK
from agent_server.assets.packages import Package
from agent_server.errors import BadInput
from agent_server.policy.paths import GENERATED, looks_secret
from agent_server.workspace.disk import open_regular
from agent_server.workspace.ignores import Rules

_MADE = {*GENERATED, ".git", ".hg", ".svn", "venv", "target", "dist", "build", UNTRUSTED_MARK}
_LARGEST_FILE = {"skill": 512 << 10, "okf": 1 << 20}
_MOST = {"mcp": (200, 4 << 20)}  # files and bytes
_MOST_OTHERWISE = 2000, 16 << 20
# Each starts with plain text, which is found many times faster than one of several patterns.
_KEYS = (
    rb"PRIVATE KEY-----\s*(?:\\n|[\w+/]{20}|Proc-Type)",
    rb"sk-(?<!\wsk-)[\w-]{32}",
    rb"gh[pousr]_\w{36}",
    rb"github_pat_\w{40}",
    rb"glpat-[\w-]{20}",
    rb"xox[abprs]-[\w-]{20}",
    rb"AIza(?<!\wAIza)[\w-]{35}\b",
    rb"AKIA(?!\w{9}EXAMPLE)[A-Z0-9]{16}\b",
)

Guarded = Callable[[str], bool]  # whether a rule keeps this path from being read


class Contents(NamedTuple):
    """By path from the package's folder."""

    files: dict[str, bytes]
    left_out: dict[str, str]  # with the reason


def contents_of(package: Package, guarded: Guarded) -> Contents:
    found, total = Contents({}, {}), 0
    most_files, most_bytes = _MOST.get(package.family.name, _MOST_OTHERWISE)
    largest = _LARGEST_FILE.get(package.family.name)
    for path, reason in _walk(package, guarded):
        name = str(path.relative_to(package.folder)) + "/" * os.path.isdir(path)
        data = b""
        if not reason:
            data, reason = _read(path, largest or most_bytes)
        if not reason and largest and len(data) > largest:
            reason = f"over {largest >> 10:,} KiB"
        if reason:
            found.left_out[name] = reason
        else:
            found.files[name], total = data, total + len(data)
        if len(found.files) > most_files or total > most_bytes:
            limit = f"{most_files:,} files or {most_bytes >> 20} MiB"
            raise BadInput(f"{package.path} has over {limit}. List the extras in a .gitignore.")
    return found


def _read(path: Path, most: int) -> tuple[bytes, str]:
    try:
        with open_regular(path) as file:
            data = file.read(most + 1)
    except OSError as error:
        return b"", f"unreadable: {error.strerror}"
    is_known = masking.holds_secret(data.decode("latin-1"))
    holds_key = is_known or any(re.search(pattern, data) for pattern in _KEYS)
    return data, "it holds a key" if holds_key else ""


def _walk(package: Package, guarded: Guarded) -> Iterator[tuple[Path, str]]:
    rules = Rules(os.environb)
    # Below a rule such as `*` in a home folder's repository, the rules say nothing of this package.
    heeds_rules = not rules.ignore(str(package.entry), False)
    waiting = [package.path]
    for path in waiting:
        mode, name, reason = path.lstat().st_mode, path.name, ""
        is_folder, is_top = stat.S_ISDIR(mode), path == package.folder
        if not (is_folder or stat.S_ISREG(mode)):
            reason = "a link" if stat.S_ISLNK(mode) else "not a regular file"
        elif not name.isprintable():
            reason = "its name is not plain text"
        elif name in _MADE and not is_top:
            reason = "made by a tool"
        elif name.lower().startswith(".env") or name == "config.acl" or looks_secret(str(path)):
            reason = "it may hold secrets"
        elif guarded(str(path)):
            reason = "a rule guards it"
        elif heeds_rules and path not in package.entry.parents:
            reason = "ignored by git" * rules.ignore(str(path), is_folder)
        if reason or not is_folder:
            yield path, reason
            continue
        try:
            waiting += sorted(path.iterdir())
        except OSError as error:
            yield path, f"unreadable: {error.strerror}"


def listing(contents: Contents) -> str:
    size = sum(map(len, contents.files.values()))
    lines = [f"{len(contents.files)} file(s), {size:,} bytes:"]
    lines += (f"  {name} ({len(data):,})" for name, data in sorted(contents.files.items()))
    lines += ["Left out:"] * bool(contents.left_out)
    for name, why in sorted(contents.left_out.items()):
        lines.append(f"  {name if name.isprintable() else ascii(name)}: {why}")
    return "\n".join(lines)
