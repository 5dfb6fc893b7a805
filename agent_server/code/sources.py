"""The workspace's files that are neither ignored nor protected from reading."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import anyio.to_thread

from agent_server.code.languages import language_of, uncovered_language_of
from agent_server.policy.gate import Gate
from agent_server.policy.paths import GENERATED, may_be_protected
from agent_server.workspace.processes import env_outside
from agent_server.workspace.search import Search

MAX_FILES = 200_000


class Listing(NamedTuple):
    """Paths are absolute and sorted. Links are not followed."""

    sources: list[str]  # in a language that we parse
    others: list[str]
    notes: list[str]  # what a result that rests on this listing must add


async def list_files(gate: Gate, env: Mapping[bytes, bytes], start: Path | None = None) -> Listing:
    """Below `start`, or the workspace's root. The caller has had `start` itself approved."""
    start = start or gate.places.root
    search = Search(start, None, lambda _: True, env_outside(gate.paths.roots, env))
    found = await search.files(MAX_FILES)
    caveat = f"Only {MAX_FILES} files were looked at." if len(found) == MAX_FILES else search.caveat
    return await anyio.to_thread.run_sync(_sort_out, gate, str(start), found, caveat)


def _sort_out(gate: Gate, start: str, found: list[str], caveat: str) -> Listing:
    rules = [r for scope in gate.scopes for r in (*scope.deny, *scope.ask) if r.is_about("read")]
    stores = set(gate.paths.stores)

    @cache
    def about(folder: str) -> tuple[bool, bool]:
        installed = not GENERATED.isdisjoint(folder[len(start) :].split("/"))
        return installed, gate.paths.is_secret(f"{folder}/any")

    listing, withheld = Listing([], [], [caveat] if caveat else []), 0
    for path in found:
        folder, _, name = path.rpartition("/")
        installed, secret = about(folder)
        if installed:
            continue
        # Asking the gate about each file would take longer than the rest of a query.
        suspect = secret or path in stores or may_be_protected(name)
        suspect = suspect or any(rule.covers_path(path, gate.places) for rule in rules)
        if suspect and path != start and gate.protects("read", path):
            withheld += bool(language_of(name))
        else:
            (listing.sources if language_of(name) else listing.others).append(path)
    if withheld:
        listing.notes.append(f"{withheld} protected source file(s) left out.")
    return listing


def not_covered(paths: Iterable[str]) -> list[str]:
    """A note on those that are source code in a language that we do not parse, if any is."""
    counts = Counter(filter(None, map(uncovered_language_of, paths)))
    listed = ", ".join(f"{name} ({count})" for name, count in counts.most_common())
    return [f"Files in languages that are not covered: {listed}. Use grep there."] * bool(counts)
