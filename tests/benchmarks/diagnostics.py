"""What the syntax check costs, says about valid code, and finds when a bracket is lost.

PYTHONPATH=tests python -m benchmarks.diagnostics FOLDER...

Each source file in the folders is taken for valid and is checked as if it had just been written.
"""

import random
import statistics
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from agent_server.code.languages import language_of
from agent_server.code.syntax_errors import new_error

SAMPLE = 300


def main(folders):
    files, chance = defaultdict(list), random.Random(1)
    for path in sorted(path for folder in folders for path in Path(folder).rglob("*")):
        is_source = path.is_file() and "testdata" not in path.parts and language_of(path.name)
        if is_source and 500 < path.stat().st_size < 100_000:
            files[language_of(path.name)].append(path)
    for language, paths in files.items():
        counts, seconds = Counter(), []
        for path in chance.sample(paths, min(SAMPLE, len(paths))):
            source, began = path.read_text(errors="replace"), time.perf_counter()
            slip = new_error(language, "", source)
            seconds.append(time.perf_counter() - began)
            counts["files"] += 1
            if slip:
                counts["called wrong" if slip.certain else "doubted"] += 1
            lines = source.split("\n")
            if closing := [n for n, line in enumerate(lines) if line.strip() in ("}", ")")]:
                del lines[chance.choice(closing)]
                counts["broken"] += 1
                counts["found"] += bool(new_error(language, source, "\n".join(lines)))
        print(f"{language.name}: {dict(counts)}, median {statistics.median(seconds) * 1e3:.1f} ms")


if __name__ == "__main__":
    main(sys.argv[1:])
