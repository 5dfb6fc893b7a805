"""Each scanner's false alarms on other people's code, by the model-labelled scanner_labels.tsv.

PYTHONPATH=tests python -m benchmarks.scanners FOLDER

What FOLDER lacks is fetched with pip, npm and apt-get, from Debian 12. None of it is run.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import anyio

from agent_server.code.languages import language_of
from agent_server.code.scanning.running import run_scan
from agent_server.code.sources import Listing

# The second set was added later. Only the rule for assigned secrets was then narrowed to suit it.
SETS = {
    "first": {
        "Python": "django==5.1.4 django-oscar==3.2.5 requests==2.32.3 flask==3.1.0",
        "TypeScript": "rxjs@7.8.1 @trpc/server@10.45.2 @keystone-6/core@5.8.0",
        "Go": "gin-gonic-gin jinzhu-gorm lib-pq prometheus-common cloudflare-cfssl",
        "Rust": "rusqlite ureq reqwest cargo",
    },
    "second": {
        "Python": "wagtail==6.3.1 buildbot==4.1.0 mezzanine==6.0.0",
        "TypeScript": "mongodb@6.12.0 @apollo/server@4.11.2",
        "Go": "mattn-go-sqlite3 go-sql-driver-mysql jmoiron-sqlx docker-docker",
        "Rust": "git2 native-tls",
    },
}
LABELS = Path(__file__).with_name("scanner_labels.tsv")
TODO_SAMPLE = 10  # of each language in each set, evenly spaced


def fetch(language, package, folder):
    if language == "Python":
        command = [sys.executable, "-m", "pip", "download", "--no-deps"]
        command += ["--only-binary=:all:", package]
    elif language == "TypeScript":
        command = ["npm", "pack", "-s", "--ignore-scripts", package]
    else:
        name = f"golang-github-{package}-dev" if language == "Go" else f"librust-{package}-dev"
        command = ["apt-get", "download", "-qq", name]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(command, cwd=scratch, check=True, capture_output=True, timeout=300)
        [archive] = Path(scratch).iterdir()
        folder.parent.mkdir(parents=True, exist_ok=True)
        if archive.suffix == ".deb":
            subprocess.run(["dpkg", "-x", archive, folder], check=True)
        else:
            shutil.unpack_archive(archive, folder, "zip" if archive.suffix == ".whl" else None)


def files_of(language, packages, root):
    for package in packages.split():
        folder = root / package.strip("@").replace("/", "-")
        if not folder.exists():
            fetch(language, package, folder)
        for path in sorted(folder.rglob("*")):
            if path.is_file() and not path.is_symlink() and path.suffix != ".map":
                # npm packages hold the same code again, compiled.
                compiled = language == "TypeScript" and path.suffix in (".js", ".mjs", ".cjs")
                if not compiled and not path.name.endswith(".d.ts"):
                    yield str(path)


def main(root):
    rows = (line.split("\t") for line in LABELS.read_text().splitlines()[1:])
    labels = {(place, rule): label for place, rule, label, *_ in rows}
    for name, languages in SETS.items():
        for language, packages in languages.items():
            files = [*files_of(language, packages, root)]
            listing = Listing([*filter(language_of, files)], [], [])
            listing.others.extend(path for path in files if not language_of(path))
            lines = sum(Path(path).read_bytes().count(b"\n") for path in listing.sources)
            print(f"{name}, {language}: {lines:,} lines")
            for scan in ("secret", "vuln", "nplusone", "todo"):
                began = time.perf_counter()
                found = anyio.run(run_scan, scan, listing, root, os.environb).findings
                seconds, counts = time.perf_counter() - began, Counter()
                step = max(1, len(found) // TODO_SAMPLE)
                for each in found[::step][:TODO_SAMPLE] if scan == "todo" else found:
                    place = f"{Path(each.path).relative_to(root)}:{each.line}"
                    counts[label := labels.get((place, each.rule), "unlabelled")] += 1
                    if label == "unlabelled":
                        print(place, each.rule, sep="\t", file=sys.stderr)
                print(f"  {scan:9}{len(found):5} found in {seconds:.1f} s  {dict(counts)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
