"""Our own questions to git. They write nothing, and run none of a repository's programs."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

_SECONDS = 30
_ENVIRONMENT = {b"GIT_OPTIONAL_LOCKS": b"0", b"GIT_NO_LAZY_FETCH": b"1", b"GIT_ALLOW_PROTOCOL": b""}


def query(root: Path, env: Mapping[bytes, bytes], *arguments: str, given: str = "") -> bytes:
    """Raises OSError or SubprocessError."""
    return subprocess.run(
        ["git", "--no-replace-objects", "-c", "core.fsmonitor=false", *arguments],
        cwd=root,
        env={**env, **_ENVIRONMENT},
        input=given.encode(),
        capture_output=True,
        check=True,
        timeout=_SECONDS,
        start_new_session=True,
    ).stdout


def tracked(root: Path, paths: Sequence[str], env: Mapping[bytes, bytes]) -> set[str]:
    if not paths:
        return set()
    try:
        names = query(root, env, "--literal-pathspecs", "ls-files", "-z", "--", *paths)
    except (OSError, subprocess.SubprocessError):
        return set()
    return {str(root / name) for name in os.fsdecode(names).split("\0") if name}
