"""How often vector_search finds the right function, with and without embeddings.

PYTHONPATH=tests python -m benchmarks.code_search FOLDER [MODEL]

It needs the `embeddings` extra. The fastembed model is downloaded to FOLDER, once. The code is the
installed httpx (Encode OSS, BSD) and rich (Will McGugan, MIT). The questions and their labels, in
`code_queries.tsv`, are a model's.
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from benchmarks.rig import isolate
from support.scripted_model import call
from support.world import World


def labelled():
    for line in Path(__file__).with_name("code_queries.tsv").read_text().splitlines():
        if not line.startswith("#"):
            query, names = line.split("\t")
            yield query, set(names.split())


def measure(title, agent):
    ranks, seconds = [], []
    for query, wanted in labelled():
        began = time.monotonic()
        told = agent.result(call("vector_search", query=query, limit=10))
        seconds.append(time.monotonic() - began)
        assert ("text alone" in told) == (title == "text"), told
        found = [set(re.findall(r"\w+", h)) for h in re.findall(r"(?m)^\S+:\d+-\d+(.*)", told)]
        ranks.append(next((n for n, names in enumerate(found, 1) if names & wanted), 99))
    recall = ", ".join(f"@{k} {sum(rank <= k for rank in ranks)}" for k in (1, 5, 10))
    times = f"first {seconds[0]:.2f} s, then {statistics.median(seconds):.3f} s"
    print(f"{title}: of {len(ranks)}, {recall}; {times}", flush=True)


def main(folder, model):
    world = World(Path(tempfile.mkdtemp()), cold=True)
    (world.home / ".a3s" / "models").symlink_to(folder)
    for package in ("httpx", "rich"):
        source = Path(find_spec(package).origin).parent
        shutil.copytree(source, world.work / package, ignore=shutil.ignore_patterns("__pycache__"))
    agent = world.agent()
    agent.client.timeout = 3600
    measure("text", agent)
    world.configure(f'embeddings {{ model = "fastembed/{model}" }}')
    began = time.monotonic()
    progress = re.findall(r"of ([\d,]+) pieces", agent.prompt("/embed").text)
    print(f"embedded {progress[0]} pieces in {time.monotonic() - began:.0f} s", flush=True)
    measure("text and embeddings", agent)
    world.close()
    shutil.rmtree(world.root)


if __name__ == "__main__":
    models, name = Path(sys.argv[1]).resolve(), [*sys.argv[2:], "Xenova/all-MiniLM-L6-v2"][0]
    download = [sys.executable, "-m", "agent_server.semantic.local", name, models]
    subprocess.run(download, stdin=subprocess.DEVNULL, check=True)
    isolate()
    main(models, name)
