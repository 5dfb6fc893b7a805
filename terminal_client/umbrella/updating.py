"""`a3s code update` and `/update`.

The update replaces the files that this process runs from, so nothing is imported after it.
"""

import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from a3s_acp import __version__
from a3s_acp.launch import Options
from terminal_client.inert import complain, report, write
from terminal_client.umbrella.installation import find_installation, local_path
from terminal_client.umbrella.programs import A3S, PYTHON, become, path_folders

_INSTALL_SECONDS, _CHECK_SECONDS, _LAST_LINES = 900, 60, 12


def update_command(words: list[str]) -> int:
    try:
        write(_update(*words))
    except ValueError as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def update_and_return(session_id: str, options: Options, plain: bool) -> int:
    """Whatever became of the update. The client has already printed how to resume by hand."""
    try:
        note = _update()
    except ValueError as error:
        note = str(error)
    except KeyboardInterrupt:
        note = "The update was interrupted."
    report(note)
    os.environ["A3S_UPDATE_NOTE"] = note  # a full screen would cover the line above
    if session_id:  # it has its own choices, which may have changed since the flags
        options = options._replace(model=None, mode=None, effort=None)
    verb = ["resume", session_id] if session_id else []
    return become([*A3S, "code", *verb, *options.to_flags(), *["--plain"] * plain])


def _update(named: str | None = None) -> str:
    source, commands = find_installation(named)
    shown, (_, files) = _without_password(source), _on_disk()
    report(f"Updating a3s {__version__} from {shown}…")
    for command in commands:
        _run(command, _INSTALL_SECONDS, "The update failed")
    version, new_files = _on_disk()
    broken = f"a3s {version} was installed, but does not start"
    if (said := _run([*A3S, "--version"], _CHECK_SECONDS, broken)) != f"a3s {version}":
        raise ValueError(f"a3s {version} was installed, but what starts is {said[:200]}.")
    _run([*PYTHON, "-c", "import agent_server.main"], _CHECK_SECONDS, broken)
    if version != __version__:
        return f"Updated a3s from {__version__} to {version}."
    if files != new_files:
        return f"Updated a3s to newer code, which is still version {version}."
    path = local_path(source)
    if path and path.is_dir():
        hint = " If that is a clone, pull there first."
    else:
        hint = " For another wheel or revision: a3s code update SOURCE"
    return f"a3s {version} is already what {shown} has.{hint}"


def _on_disk() -> tuple[str, set[str]]:
    """The installed version, and the checksums of its code."""
    folder = Path(__file__).parents[2]
    for found in map(metadata.PathDistribution, folder.glob("a3s-*.dist-info")):
        lines = (found.read_text("RECORD") or "").splitlines()
        return found.version, {
            each for each in lines if re.match(r"\w+/.*,sha256=", each) and ".pyc," not in each
        }
    raise ValueError(f"a3s is no longer installed in {folder}. Install it again.")


def _run(command: list[str], seconds: int, failure: str) -> str:
    """Away from the current folder, whose uv.toml or programs must have no say."""
    env = os.environ | {"PATH": os.pathsep.join(path_folders())}
    if Path(sys.prefix, "pipx_metadata.json").exists():
        env["PIPX_HOME"] = str(Path(sys.prefix).parents[1])
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd="/",
            env=env,
            timeout=seconds,
            errors="replace",
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ValueError(_without_password(f"{failure}: {error}")) from None
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip()).splitlines()[-_LAST_LINES:]
        raise ValueError(_without_password("\n".join([f"{failure}:", *said])))
    return done.stdout.strip()


def _without_password(text: str) -> str:
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", text)
