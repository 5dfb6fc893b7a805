"""Source packages that we did not write, from PyPI, npm and Debian 12."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# name: where from, what to ask for, and the folder in it that is the workspace
PACKAGES = {
    "django": ("pip", "django==5.1.4", "."),
    "networkx": ("pip", "networkx==3.4.2", "."),
    "rxjs": ("npm", "rxjs@7.8.1", "package/src"),
    "effect": ("npm", "effect@3.10.0", "package/src"),
    "go-tools": ("apt", "golang-golang-x-tools-dev", "usr/share/gocode/src/golang.org/x/tools"),
    "go-net": ("apt", "golang-golang-x-net-dev", "usr/share/gocode/src/golang.org/x/net"),
    "tokio": ("apt", "librust-tokio-dev", "usr/share/cargo/registry/tokio-*"),
    "regex-syntax": ("apt", "librust-regex-syntax-dev", "usr/share/cargo/registry/regex-syntax-*"),
}
# With their tests, which the benchmark of `testimpact` runs.
TESTED = {
    "boltons": ("sdist", "boltons==25.0.0", "boltons-*"),
    "pygments": ("sdist", "pygments==2.19.1", "pygments-*"),
}
_PIP = [sys.executable, "-m", "pip", "download", "-q", "--no-deps"]
_DOWNLOAD = {
    "pip": _PIP,
    "sdist": [*_PIP, "--no-binary", ",".join(TESTED)],
    "npm": ["npm", "pack", "-s"],
    "apt": ["apt-get", "download", "-qq"],
}


def fetch(folder):
    """Each becomes a folder in this one, unless it is there already."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (source, package, inside) in (PACKAGES | TESTED).items():
        if (folder / name).exists():
            continue
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run([*_DOWNLOAD[source], package], cwd=scratch, check=True, timeout=300)
            [archive], unpacked = Path(scratch).iterdir(), Path(scratch, "unpacked")
            if source == "apt":
                subprocess.run(["dpkg-deb", "-x", archive, unpacked], check=True)
            else:
                shutil.unpack_archive(archive, unpacked, "zip" if source == "pip" else "gztar")
            shutil.move(unpacked if inside == "." else next(unpacked.glob(inside)), folder / name)
