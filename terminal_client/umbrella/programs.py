"""Find programs and become them. A relative PATH entry would let any folder supply one."""

import os
import signal
import sys
from contextlib import suppress

from terminal_client.inert import complain

# -P, so that no file in the current folder can stand in for a module.
PYTHON = [sys.executable, "-P"]
A3S = [*PYTHON, "-m", "terminal_client"]


def path_folders() -> list[str]:
    return [folder for folder in os.get_exec_path() if os.path.isabs(folder)]


def find(name: str, folders: list[str]) -> str | None:
    for path in (os.path.join(folder, name) for folder in folders):
        if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None


def box_home() -> str:
    """The folder that Box's own installer uses too."""
    data = os.environ.get("XDG_DATA_HOME", "")
    default = os.path.join(data if os.path.isabs(data) else "~/.local/share", "a3s-box")
    return os.path.expanduser(os.environ.get("A3S_BOX_INSTALL_DIR") or default)


def find_tool(name: str) -> str | None:
    folders = path_folders()
    if name == "box":
        chosen = [box_home()] if os.environ.get("A3S_BOX_INSTALL_DIR") else []
        beside = os.path.dirname(sys.argv[0])
        folders = [*chosen, beside, *folders, os.path.expanduser("~/.local/bin"), box_home()]
    return None if "/" in name else find(f"a3s-{name}", folders)


def tools() -> dict[str, str]:
    """From each installed tool's name to the program that `a3s NAME` runs."""
    names = {"box"}
    for folder in path_folders():
        with suppress(OSError):
            names |= {file[4:] for file in os.listdir(folder) if file.startswith("a3s-")}
    usable = (name for name in sorted(names) if name[:1].isalnum() and name.isprintable())
    return {name: path for name in usable if (path := find_tool(name))}


def become(command: list[str]) -> int:
    """The program takes this process over, with its signals and exit code. Returns on failure."""
    sys.stdout.flush()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command[0], command)
    except OSError as error:
        complain(f"Cannot run {command[0]}: {error.strerror}.")
        return 126
