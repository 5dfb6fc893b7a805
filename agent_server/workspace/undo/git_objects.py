"""Which files git already holds byte for byte, so that we need not copy them."""

import hashlib
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agent_server.workspace import git

_BATCH_BYTES = 32 << 20


def is_object(data: bytes, object_id: str) -> bool:
    algorithm = "sha1" if len(object_id) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0" % len(data) + data).hexdigest() == object_id


class GitObjects:
    """Outside a repository, or if git fails, it holds nothing."""

    def __init__(self, root: Path, env: Mapping[bytes, bytes]) -> None:
        self._root, self._env = root, env
        self.ids: dict[str, str] = {}  # by path from the root
        self._doubtful: set[str] = set()
        with_git = (root / ".git").exists()
        # Lines are: a tag, the mode, the id, the stage, a tab and the path.
        for line in self._names("ls-files", "--stage", "-v") if with_git else ():
            fields, _, path = line.partition("\t")
            self.ids[path] = fields[9:-2]
            if fields[0] != "H":  # git does not look at it, or it is in conflict
                self._doubtful.add(path)
        checker = ThreadPoolExecutor(1)
        self._check = checker.submit(self._compare)  # runs while the caller walks the tree
        checker.shutdown(wait=False)

    def exact_ids(self, sizes: Mapping[str, int]) -> dict[str, str]:
        """Of the files with these sizes, those that are surely the same as their objects."""
        try:
            changed, object_sizes = self._check.result()
        except (OSError, subprocess.SubprocessError):
            return {}
        doubtful = self._doubtful | changed
        doubtful.update(path for path, size in object_sizes.items() if sizes.get(path) != size)
        return {path: id_ for path, id_ in self.ids.items() if path not in doubtful}

    def read(self, wanted: Sequence[tuple[str, int]]) -> Iterator[tuple[str, bytes]]:
        """Objects by id and expected size. One that is gone or differs is left out."""
        batch: dict[str, int] = {}
        size = 0
        for count, (object_id, expected) in enumerate(wanted, 1):
            batch[object_id] = expected
            if (size := size + expected) > _BATCH_BYTES or count == len(wanted):
                yield from self._read_batch(batch)
                batch, size = {}, 0

    def _read_batch(self, batch: Mapping[str, int]) -> Iterator[tuple[str, bytes]]:
        try:
            output = self._run("cat-file", "--batch", "--buffer", given="\n".join(batch))
        except (OSError, subprocess.SubprocessError):
            return
        at = 0
        for object_id, expected in batch.items():
            end = output.index(b"\n", at) + 1
            size, at = output[at:end].split()[-1], end
            if size.isdigit():
                at = end + int(size) + 1
                if int(size) == expected:
                    yield object_id, output[end : at - 1]

    def _compare(self) -> tuple[set[str], dict[str, int]]:
        """The files that may differ, and where line ends may be converted, the objects' sizes."""
        if not self.ids:
            return set(), {}
        settings = os.fsdecode(self._run("config", "--list", "-z")).split("\0")
        filters = [line.partition("\n")[0] for line in settings if line.startswith("filter.")]
        switched_off = [word for name in filters for word in ("-c", f"{name}=")]
        listing = ("diff-files", "--name-only", "--ignore-submodules", "-z")
        changed = set(os.fsdecode(self._run(*switched_off, *listing)).split("\0"))
        attributes = (self._root / ".git/info/attributes").exists() or any(
            path.endswith(".gitattributes") for path in self.ids
        )
        if filters:
            changed.update(self._names("ls-files", ":(exclude,attr:!filter)", "."))
        if not attributes and not any(line.startswith("core.autocrlf\n") for line in settings):
            return changed, {}
        check = ("cat-file", "--batch-check=%(objectsize)", "--buffer")
        lines = self._run(*check, given="\n".join(self.ids.values())).splitlines()
        sizes = (int(line) if line.isdigit() else -1 for line in lines)
        return changed, dict(zip(self.ids, sizes, strict=True))

    def _names(self, verb: str, *arguments: str) -> list[str]:
        try:
            return os.fsdecode(self._run(verb, "-z", *arguments)).split("\0")[:-1]
        except (OSError, subprocess.SubprocessError):
            self.ids = {}
            return []

    def _run(self, *arguments: str, given: str = "") -> bytes:
        return git.query(self._root, self._env, *arguments, given=given)
