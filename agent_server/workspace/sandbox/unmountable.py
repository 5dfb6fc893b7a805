"""Settings that no mount can protect, being absent or links. They are checked afterwards."""

import contextlib
import os
from collections.abc import Iterable

Expected = dict[str, str | None]  # path: where its link leads, or None if nothing is there


def expect(paths: Iterable[str]) -> Expected:
    expected: Expected = {}
    for path in paths:
        if not os.path.lexists(path):
            expected[path] = None
        elif target := _link_target(path):
            expected[path] = target
            if not os.path.lexists(end := os.path.realpath(path)):
                expected[end] = None
    return expected


def put_back(expected: Expected) -> dict[str, str | None]:
    """Rename whatever has taken their place, so that nothing obeys it. Returns the new names."""
    changed = [
        path
        for path, target in expected.items()
        if (_link_target(path) != target if target else os.path.lexists(path))
        # A link on the way could lead to a file that the command has no right to have moved.
        and os.path.realpath(os.path.dirname(path)) == os.path.dirname(path)
    ]
    renamed: dict[str, str | None] = dict.fromkeys(changed)
    for path in changed:
        with contextlib.suppress(FileNotFoundError):
            os.rename(path, name := f"{path}.blocked-{os.urandom(3).hex()}")
            renamed[path] = name
        if target := expected[path]:
            os.symlink(target, path)
    return renamed


def _link_target(path: str) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None
