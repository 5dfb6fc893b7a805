"""The user's decisions about a workspace's settings. Each is tied to their exact content."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agent_server.config.places import Places, append_private, stored_lines

# What --trust covers: the content first seen, so that an agent cannot widen its rights mid-run.
_seen_first: dict[Path, str] = {}


class Claim(NamedTuple):
    """A workspace's settings files, and what they ask for beyond making things stricter."""

    files: list[Path]
    digest: str
    wants: list[str]

    @property
    def folder(self) -> Path:
        return self.files[0].parent.parent

    @property
    def names(self) -> str:
        return " and ".join(map(str, self.files))

    @property
    def question(self) -> str:
        return f"{self.names} sets {', '.join(self.wants)}. Have you read it, and trust it?"

    def __str__(self) -> str:
        return (
            f"{self.names} is not trusted, so these are ignored: {', '.join(self.wants)}. "
            "Read it, then run `a3s code trust`."
        )


def digest_of(sources: Iterable[str], scripts: Iterable[Path]) -> str:
    """Of the settings, and of the workspace's scripts that their hooks name."""
    whole = hashlib.sha256("\0".join(sources).encode())
    for script in scripts:
        with open(script, "rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def programs_named(command: str, folder: Path) -> list[Path]:
    """The programs in this folder that a hook's command names."""
    words = re.findall(r"""(?<=")[^"$]+(?=")|(?<=')[^']+(?=')|[^\s'";|&<>()]+""", command)
    paths = (Path(os.path.realpath(folder / word)) for word in words if "\0" not in word)
    readable = (p for p in paths if os.path.isfile(p) and os.access(p, os.R_OK))
    return [path for path in readable if path.is_relative_to(folder) and _is_program(path)]


def _is_program(path: Path) -> bool:
    """Not the log that a hook appends to, or the files that it checks."""
    return os.access(path, os.X_OK) or path.suffix in (".sh", ".py", ".js", ".mjs", ".ts", ".rb")


def is_trusted(claim: Claim | None, places: Places, for_this_run: bool) -> bool:
    digest = claim.digest if claim else ""
    if for_this_run and _seen_first.setdefault(places.cwd, digest) == digest:
        return True
    return claim is None or digest in stored_lines(places.kept_for(claim.folder) / "trusted")


def grant(claim: Claim, places: Places) -> None:
    append_private(places.kept_for(claim.folder) / "trusted", claim.digest + "\n")


def is_declined(subject: str, places: Places) -> bool:
    return subject in stored_lines(places.user_dir / "declined")


def decline(subject: str, places: Places) -> None:
    """Remember a no, so that the question is not put again."""
    append_private(places.user_dir / "declined", subject + "\n")
