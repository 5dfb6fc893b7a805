"""The tasks, their releases, and the hidden tests' verdict on a folder."""

import os
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import NamedTuple

_HERE = Path(__file__).resolve().parent
_TEST_SECONDS = 60
# The folder comes last on the path, so nothing in it can stand in for the standard library.
_RUN_TEST = """
import runpy, sys
_, folder, tests, name = sys.argv
sys.path.append(folder)
runpy.run_path(tests)[name]()
print("passed", name)
"""


class Release(NamedTuple):
    package: str
    version: str
    sha256: str


class Task(NamedTuple):
    name: str
    statement: str
    buggy: Release
    fixed: Release
    tests: Path


class Verdict(NamedTuple):
    fixed: bool  # the bug is gone
    kept: bool  # what worked beside it still does


def load():
    listed = tomllib.loads((_HERE / "tasks.toml").read_text("utf-8"))

    def task(name, package, statement):
        pins = listed["packages"][package]
        releases = (Release(package, *pins[which]) for which in ("buggy", "fixed"))
        return Task(name, statement, *releases, _HERE / "hidden" / f"{name}.py")

    return {name: task(name, **fields) for name, fields in listed["tasks"].items()}


def unpack(release, folder):
    """Wheels only, so fetching runs none of a package's code."""
    with tempfile.TemporaryDirectory() as scratch:
        pin = Path(scratch, "pin.txt")
        pin.write_text(f"{release.package}=={release.version} --hash=sha256:{release.sha256}")
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-cache-dir"]
        pip += ["--only-binary=:all:", "--dest", scratch, "--requirement", pin]
        done = subprocess.run(pip, capture_output=True, text=True, timeout=300)
        if done.returncode:
            raise SystemExit(f"Cannot fetch {release.package} {release.version}:\n{done.stderr}")
        [wheel] = Path(scratch).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
    return folder


def judge(task, folder):
    """This runs a model's code, so it gets no variables, no network and nowhere to write."""

    def passes(name):
        command = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all"]
        command += ["--die-with-parent", sys.executable, "-I", "-S", "-B", "-c", _RUN_TEST]
        try:
            done = subprocess.run(
                [*command, folder, task.tests, name],
                env={"PATH": os.environ["PATH"]},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TEST_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return False
        return done.stdout.endswith(f"passed {name}\n".encode())

    return Verdict(*map(passes, Verdict._fields))
