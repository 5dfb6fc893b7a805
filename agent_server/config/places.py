"""Where things are: the user's a3s folder, a workspace's boundary, and private files."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from a3s_acp.launch import Options

CONFIG = Path(".a3s", "config.acl")


class Places(NamedTuple):
    home: Path
    cwd: Path
    root: Path  # the git root, unless there is none or it is the home folder
    origin: Path | None = None  # in an agent's worktree: the root of which that is a copy

    @classmethod
    def find(cls, options: Options, cwd: Path) -> "Places":
        home, cwd = Path(options.home or "~").expanduser().resolve(), cwd.resolve()
        root = next((p for p in (cwd, *cwd.parents) if os.path.exists(p / ".git")), cwd)
        return cls(home, cwd, cwd if root in (home, Path.home().resolve()) else root)

    @property
    def user_dir(self) -> Path:
        return self.home / ".a3s"

    def in_origin(self, path: str) -> str:
        """The path that rules know it by."""
        if self.origin and f"{path}/".startswith(f"{self.root}/"):
            return f"{self.origin}{path.removeprefix(str(self.root))}"
        return path

    def kept_for(self, folder: Path) -> Path:
        """Where the user's decisions about a folder are kept, out of that folder's reach."""
        return self.user_dir / "workspaces" / folder_key(folder)

    def nearest(self, settings: Path) -> Path | None:
        """A workspace's settings file. One in a home folder is the user's, and does not count."""
        for folder in (self.cwd, *self.cwd.parents):
            if folder in (self.home, Path.home().resolve()):
                return None
            if os.path.exists(folder / settings):
                return folder / settings
        return None

    def expand(self, path: str) -> Path:
        return self.home / path[2:] if path == "~" or path.startswith("~/") else self.cwd / path


def folder_key(folder: Path) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", folder.name)[:40]
    return f"{name}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"


@contextlib.contextmanager
def adding_to(path: Path, mode: Literal["a+b", "xb"], rights: int = 0o666) -> Iterator[BinaryIO]:
    """All or nothing. Half of `bash(npm test)` would be a grant of `bash`."""
    is_new, size = not os.path.lexists(path), None
    try:
        with open(path, mode, opener=lambda name, flags: os.open(name, flags, rights)) as file:
            size = file.tell()
            yield file
    except BaseException as error:
        if size is not None:
            with contextlib.suppress(OSError):
                path.unlink() if is_new else os.truncate(path, size)
        if isinstance(error, OSError):
            error.filename = error.filename or str(path)
        raise


def append_private(path: Path, text: str) -> None:
    """Add to a file, on a new line. It is created readable by the user alone."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with adding_to(path, "a+b", 0o600) as file:
        if text and file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
            file.write(b"\n")
        file.write(text.encode())


def stored_lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig", "replace").split("\n")
    except (FileNotFoundError, NotADirectoryError):
        return []
