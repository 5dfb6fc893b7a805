"""Let a worktree use the original's installed packages, so that the project's tests run there.

A link to the whole folder would not do: it would lead an install into the original, and the
project's own packages back to the original's code.
"""

import contextlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from anyio.from_thread import check_cancelled

from agent_server.workspace.text import respelt

_NAMES = ("node_modules", ".venv", "venv", "env", ".env")
_NODE_CACHES = (".cache", ".tmp", ".vite", ".vite-temp")
_MOST_RESPELT = 1 << 18


def lend_installs(
    root: Path, copy: Path, folders: Iterable[str], may_copy: Callable[[str], bool]
) -> None:
    """Those in these folders that were not copied, since git ignores them. Blocks."""
    for name in (os.path.join(folder, name) for folder in folders for name in _NAMES):
        if not os.path.isdir(f"{root}/{name}") or os.path.lexists(copy / name):
            continue
        check_cancelled()
        source, target = root / name, copy / name
        is_node = source.name == "node_modules"
        if (is_node or os.path.isfile(source / "pyvenv.cfg")) and may_copy(str(source)):
            target.mkdir()
            (target / ".gitignore").write_text("*\n")
            with contextlib.suppress(OSError):  # the agent can still install them itself
                if is_node:
                    _link_packages(source, target)
                else:
                    _extend_virtualenv(root, copy, source, may_copy)


def _link_packages(source: Path, target: Path) -> None:
    """Links stay as they are, so those to the project's own packages lead into the copy."""
    target.mkdir(exist_ok=True)
    for entry in source.iterdir():
        link = target / entry.name
        if entry.is_symlink():
            link.symlink_to(os.readlink(entry))
        elif entry.is_dir() and (entry.name[0] == "@" or entry.name in (".bin", ".pnpm")):
            _link_packages(entry, link)
        elif source.name == ".bin" or (entry.is_dir() and entry.name not in _NODE_CACHES):
            link.symlink_to(entry)


def _extend_virtualenv(
    root: Path, copy: Path, source: Path, may_copy: Callable[[str], bool]
) -> None:
    """An empty one that also looks in the original's. Editable installs name the copy."""
    sites = [*source.glob("lib/*/site-packages")]
    files = [source / "pyvenv.cfg", *source.glob("bin/*")]
    files += (f for site in sites for kind in ("*.pth", "__editable__*") for f in site.glob(kind))
    for file in dict.fromkeys(files):
        if not may_copy(str(file)) or os.path.realpath(file.parent) != str(file.parent):
            continue
        target = copy / file.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.is_symlink():
            target.symlink_to(os.readlink(file))
        elif _is_small_text(file):
            target.write_text(respelt(file.read_text("utf-8"), root, copy), "utf-8")
            target.chmod(file.stat().st_mode & 0o777)
        else:
            target.symlink_to(file)
    for site in sites:
        (own := copy / site.relative_to(root)).mkdir(parents=True, exist_ok=True)
        # First by name, since other such files import from there. Last on the path, for the copy.
        with open(own / "!original.pth", "xb") as first, open(own / "~original.pth", "xb") as last:
            first.write(os.fsencode(site) + b"\n")
            last.write(f"import sys; sys.path.sort(key={str(site)!a}.__eq__)\n".encode())


def _is_small_text(file: Path) -> bool:
    if file.is_file() and file.stat().st_size <= _MOST_RESPELT:
        with contextlib.suppress(UnicodeDecodeError):
            return "\0" not in file.read_text("utf-8")
    return False
