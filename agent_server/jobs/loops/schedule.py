"""Loops in the user's crontab. An entry of ours ends in a mark; no other line is ever changed."""

import os
import re
import shlex
import subprocess
import sys
import zlib
from datetime import datetime

from cronsim import CronSim, CronSimError

from a3s_acp.launch import Options
from agent_server.config.places import Places, folder_key
from agent_server.errors import BadConfig, Failure
from agent_server.jobs.loops.spec import Loop
from agent_server.workspace.processes import env_outside

_MOST_BYTES = 990  # Vixie cron cuts a longer command off
_SECONDS = 30
_MINUTES = {"m": 1, "h": 60, "d": 1440, "w": 10_080}
_FIELDS = r"([0-9*,/-]+ ){3}([0-9*,/-]|[a-z]{3})+ ([0-9*,/-]|[a-z]{3})+"
_NO_CRONTAB = rb"no crontab for|can't open .*No such file"  # the second is BusyBox's
_WORDS = {"hourly": "1h", "daily": "1d", "weekly": "1w"}


def schedule_of(loop: Loop) -> str | None:
    """As cron's five fields. None if the loop is run only by hand."""
    cadence = loop.cadence.lower()
    if cadence == "manual":
        return None
    if interval := re.fullmatch(r"([1-9][0-9]{0,5})\s*([mhdw])", _WORDS.get(cadence, cadence)):
        minutes = int(interval[1]) * _MINUTES[interval[2]]
        minute = zlib.crc32(loop.name.encode()) % 60  # so that loops do not all start together
        if minutes < 60 and 60 % minutes == 0:
            return f"*/{minutes} * * * *"
        if minutes < 1440 and minutes % 60 == 0 and 1440 % minutes == 0:
            return f"{minute} */{minutes // 60} * * *"
        if minutes in (1440, 10_080):
            return f"{minute} 9 * * {'*' if minutes == 1440 else 1}"
    elif re.fullmatch(_FIELDS, fields := " ".join(cadence.split())) and next_run(fields):
        return fields
    raise BadConfig(
        f"Cron cannot keep the cadence {cadence[:100]!r}. Give minutes that divide an hour (15m), "
        "hours that divide a day (6h), 1d, 1w, cron's five fields, or manual."
    )


def next_run(schedule: str) -> datetime | None:
    try:
        return next(CronSim(schedule, datetime.now()), None)
    except CronSimError:
        return None


def entry_for(loop: Loop, options: Options) -> str:
    if (schedule := schedule_of(loop)) is None:
        raise BadConfig(f"The cadence of {loop.name} is manual. Set one in its loop.toml.")
    places = loop.folder.places
    flags = Options(
        workspace=str(places.root),
        config=options.config and os.path.abspath(os.path.expanduser(options.config)),
        home=str(places.home),
        model=options.model,
        mode="auto",
    ).to_flags()
    run = [sys.executable, "-P", "-m", "terminal_client", "code", "loop", "run", loop.name, *flags]
    output = shlex.quote(str(loop.folder.private / "cron.log"))
    command = f"{shlex.join(run)} >{output} 2>&1 {_mark(places)}{loop.name}"
    # Cron's own PATH has none of the user's tools.
    path = os.fsdecode(_environment(places).get(b"PATH", b""))
    for line in (f"PATH={shlex.quote(path)} {command}", command):
        if "\\" not in line and line.isprintable():
            line = line.replace("%", r"\%")  # to cron it is a line break, even in quotes
            if len(line.encode()) <= _MOST_BYTES:
                return f"{schedule} {line}"
    raise Failure("A path here is too long for cron, or has a backslash or a control character.")


class Crontab:
    """Its methods block."""

    def __init__(self, places: Places) -> None:
        self._places = places
        listed = self._run("-l")
        if listed.returncode and not re.search(_NO_CRONTAB, listed.stderr):
            raise Failure(f"Your crontab could not be read: {_said(listed)}")
        text = os.fsdecode(listed.stdout)
        self._lines = text.removesuffix("\n").split("\n") if text else []

    @property
    def entries(self) -> dict[str, str]:
        """This workspace's, by loop."""
        return {name: line for line in self._lines if (name := self._loop_of(line))}

    def set(self, name: str, entry: str | None) -> None:
        lines = [line for line in self._lines if self._loop_of(line) != name]
        lines += filter(None, [entry])
        written = self._run("-", given=os.fsencode("".join(f"{line}\n" for line in lines)))
        if written.returncode:
            raise Failure(f"Your crontab could not be written: {_said(written)}")

    def _loop_of(self, line: str) -> str | None:
        found = re.search(rf" {re.escape(_mark(self._places))}(\S+)\s*$", line)
        return found[1] if found and not line.lstrip().startswith("#") else None

    def _run(self, argument: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        env = {**_environment(self._places), b"LC_ALL": b"C"}
        try:
            return subprocess.run(
                ["crontab", argument], input=given, env=env, capture_output=True, timeout=_SECONDS
            )
        except FileNotFoundError:
            raise Failure("There is no crontab program on PATH. Install cron.") from None
        except subprocess.TimeoutExpired:
            raise Failure(f"crontab gave no answer in {_SECONDS} s.") from None


def _environment(places: Places) -> dict[bytes, bytes]:
    return dict(env_outside([str(places.root)], os.environb))


def _mark(places: Places) -> str:
    return f"# a3s-loop:{folder_key(places.root)}:"


def _said(process: subprocess.CompletedProcess[bytes]) -> str:
    said = " ".join(process.stderr.decode(errors="replace").split())[:300]
    return said or f"crontab exited with {process.returncode}."
