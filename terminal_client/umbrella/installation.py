"""Where this copy came from, and how its installer puts another in its place."""

import json
import os
import re
import shlex
import site
import sys
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from terminal_client.umbrella.programs import PYTHON, find, path_folders

_NAME_A_SOURCE = "Name a folder, a wheel or a git+URL: a3s code update SOURCE"


class Installation(NamedTuple):
    source: str  # always a URL: the name a3s in a package index is someone else's
    commands: list[list[str]]


def find_installation(named: str | None = None) -> Installation:
    """Raises ValueError if it cannot be updated, with what to do instead."""
    running = Path(__file__).parents[2]
    installed = next(iter(metadata.distributions(name="a3s", path=[str(running)])), None)
    if installed is None or (running / "pyproject.toml").exists():
        folder = shlex.quote(str(running))
        raise ValueError(
            f"This copy runs from the checkout {running}. To update it: git -C {folder} pull, "
            f"and if its dependencies changed, pip install -e {folder}"
        )
    source = _as_url(named) if named else _recorded_source(installed)
    if (path := local_path(source)) and not path.exists():
        raise ValueError(f"{path}, which this copy came from, is gone. {_NAME_A_SOURCE}")
    # Older versions of pip take a git URL with no host for a path.
    wanted, prefix = f"a3s @ {source.replace('+file:///', '+file://localhost/')}", Path(sys.prefix)
    if (prefix / "pipx_metadata.json").exists():
        # Not `pipx install --force`, which can delete the working copy when it fails.
        install = [_program("pipx"), "runpip", prefix.name, "install"]
    elif (installed.read_text("INSTALLER") or "").strip() == "uv":
        install = [_program("uv"), "pip", "install", "--python", sys.executable]
        return Installation(
            source, [[*install, "--compile-bytecode", "--reinstall-package", "a3s", wanted]]
        )
    else:
        install = [
            *PYTHON,
            "-m",
            "pip",
            "install",
            *["--user"] * (running == Path(site.getusersitepackages())),
        ]
    # The first brings new dependencies, but may skip new code that has the old version number.
    return Installation(
        source, [[*install, wanted], [*install, "--force-reinstall", "--no-deps", wanted]]
    )


def local_path(source: str) -> Path | None:
    return Path(unquote(urlsplit(source).path)) if source.startswith("file:") else None


def _recorded_source(installed: metadata.Distribution) -> str:
    try:
        record = json.loads(installed.read_text("direct_url.json") or "")
        url: str = record["url"]
        if vcs := record.get("vcs_info"):
            revision = vcs.get("requested_revision")
            url = f"{vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")
    except (ValueError, LookupError, TypeError):
        raise ValueError(
            f"This copy has no record of where it came from. {_NAME_A_SOURCE}"
        ) from None
    host = urlsplit(url).hostname
    if re.match(r"(git\+)?(http|git):", url) and host not in ("localhost", "127.0.0.1", "::1"):
        raise ValueError(f"This copy came from {host} without TLS. {_NAME_A_SOURCE}")
    return url + (f"#subdirectory={record['subdirectory']}" if record.get("subdirectory") else "")


def _as_url(named: str) -> str:
    if re.fullmatch(r"(git\+\w+|https)://\S+", named):
        return named
    path = Path(os.path.abspath(os.path.expanduser(named)))
    if not (path.is_file() or (path / "pyproject.toml").is_file()):
        raise ValueError(f"{named[:200]} is no source of a3s. {_NAME_A_SOURCE}")
    return path.as_uri()


def _program(name: str) -> str:
    if (found := find(name, path_folders())) is None:
        raise ValueError(f"This copy was installed with {name}, which is not on PATH.")
    return found
