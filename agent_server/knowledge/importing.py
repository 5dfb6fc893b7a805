"""Copy files into the knowledge base. Whatever is left out is named, with the reason."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from anyio.from_thread import check_cancelled

from a3s_acp.codec import valid_unicode
from agent_server.errors import BadInput, Failure
from agent_server.knowledge.vault import Vault, read_document
from agent_server.masking import holds_secret
from agent_server.policy.paths import GENERATED, PathPolicy

MOST_FILES = 2000
_MOST_SEEN = 20_000


class Item(NamedTuple):
    path: Path
    name: Path  # among the vault's sources
    skipped: str = ""  # why
    encoding: str = ""


def plan(vault: Vault, start: Path, policy: PathPolicy) -> list[Item]:
    """Changes nothing."""
    if not os.path.exists(start):
        raise BadInput(f"{start} does not exist.")
    start = start.resolve()
    if start.is_relative_to(vault.folder):
        raise BadInput(f"{start} is in the knowledge base already.")
    items, taken = [], 0
    for path, reason in _walk(start) if start.is_dir() else [(start, "")]:
        check_cancelled()
        item = Item(path, Path(valid_unicode(str(path.relative_to(start.parent)))), reason)
        if not reason and taken == MOST_FILES:
            item = item._replace(skipped=f"past {MOST_FILES:,} files; import again to go on")
        items.append(item := item if item.skipped else _examine(vault, item, policy))
        taken += not item.skipped
        if len(items) > _MOST_SEEN:
            raise BadInput(f"{start} holds over {_MOST_SEEN:,} files. Import its folders in turn.")
    return items


def carry_out(vault: Vault, items: list[Item]) -> list[Item]:
    """The items, under the names that they got."""

    def copy(item: Item) -> Item:
        try:
            stored = vault.store(item.name, read_document(item.path)[0], str(item.path))
        except (OSError, Failure) as error:
            return item._replace(skipped=_reason(error))
        return item._replace(name=stored.relative_to(vault.sources))

    return [*map(copy, items)]


def _examine(vault: Vault, item: Item, policy: PathPolicy) -> Item:
    try:
        if policy.is_secret(str(item.path)):
            raise Failure("a file of secrets")
        text, encoding = read_document(item.path)
        if not text.strip():
            raise Failure("empty")
        if holds_secret(text):
            raise Failure("it holds one of your keys")
        if twin := vault.twin_of(item.name, text):
            raise Failure(f"already there as {vault.name_of(twin)}")
    except (OSError, Failure) as error:
        return item._replace(skipped=_reason(error))
    return item._replace(encoding=encoding)


def _walk(start: Path) -> Iterator[tuple[Path, str]]:
    """Each file, and each thing that is passed over, with the reason."""
    folders = [start]
    for folder in folders:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield folder, _reason(error)
            continue
        for entry in entries:
            path = Path(entry.path)
            if entry.is_symlink():
                yield path, "a link"
            elif entry.name.startswith("."):
                yield path, "hidden"
            elif not entry.is_dir():
                yield path, "" if entry.is_file() else "not a regular file"
            elif entry.name in GENERATED:
                yield path, "a folder that a tool generates"
            else:
                folders.append(path)


def _reason(error: OSError | Failure) -> str:
    return getattr(error, "strerror", None) or str(error)
