"""From a path in some output to the workspace's file that it means."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path

from agent_server.code.documents import read_text
from agent_server.errors import ToolError
from agent_server.policy.gate import Gate
from agent_server.policy.paths import is_within
from agent_server.workspace.disk import MAX_TEXT_BYTES

_LIBRARY = re.compile(
    r"(?:^|/)(?:(?:site|dist)-packages|node_modules|\.cargo/registry|pkg/mod|lib/python[\d.]*)/"
    r"|^/rustc/|^/usr/(?:include|lib|local/go)/|^node:|^<"
)


class Locator:
    """Output may come from another folder or machine, so a path also counts by its ending."""

    def __init__(self, gate: Gate, files: Callable[[], Sequence[str]]) -> None:
        self._gate, self._files = gate, files
        self._found: dict[str, str | None] = {}

    def find(self, printed: str) -> str | None:
        """None if it is a library's file, is not here, or could be one of several."""
        if printed not in self._found:
            self._found[printed] = self._find(printed.replace("\\", "/"))
        return self._found[printed]

    def is_protected(self, printed: str) -> bool:
        path = self.find(printed) or os.path.realpath(self._gate.places.cwd / printed)
        return self._gate.protects("read", path)

    def lines(self, path: str) -> list[str]:
        """Nothing, unless the model could read the file unasked."""
        if self._gate.judge_path("read", "read", path).action != "allow":
            return []
        try:
            return read_text(Path(path), MAX_TEXT_BYTES).removesuffix("\n").split("\n")
        except (OSError, ToolError):
            return []

    def shown(self, path: str) -> str:
        return path.removeprefix(f"{self._gate.places.cwd}/")

    def _find(self, printed: str) -> str | None:
        places = self._gate.places
        if _LIBRARY.search(printed.removeprefix(str(places.root))):
            return None
        parts = [part for part in os.path.normpath(printed).split("/") if part not in ("", "..")]
        endings = ("/".join(parts[-size:]) for size in range(min(len(parts), 20), 1, -1))
        for name in (str(places.cwd / printed), printed, *endings):
            if os.path.isfile(path := os.path.join(places.root, name)):
                path = os.path.realpath(path)
                return path if is_within(path, self._gate.paths.roots) else None
        fits = defaultdict(list)
        for path in self._by_name.get(parts[-1], ()) if parts else ():
            own = path.removeprefix(f"{places.root}/").split("/")
            shared = sum(takewhile(bool, map(eq, reversed(own), reversed(parts))))
            if shared >= min(2, len(own), len(parts)):
                fits[shared, shared == len(own)].append(path)
        best = fits[max(fits)] if fits else []
        return best[0] if len(best) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for path in self._files():
            by_name[os.path.basename(path)].append(path)
        return by_name
