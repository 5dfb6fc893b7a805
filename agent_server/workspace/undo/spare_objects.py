"""A hold on git's objects that outlasts their deletion, as by `rm -r .git` or a pruning `gc`."""

import contextlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Container, Iterator
from pathlib import Path
from typing import BinaryIO

from agent_server.workspace.undo.vault import MAX_COPIED_BYTES, MAX_COPIED_FILES, MAX_FILE_BYTES

_MAX_PACKS = 50  # git's own threshold for merging them
_MAX_STORES = 6


class SpareObjects:
    """Packs are held open, and loose objects are copied into a file that has no name.

    Unlike hard links, that works across file systems and leaves nothing behind after a crash.
    """

    def __init__(self) -> None:
        self._open = contextlib.ExitStack()
        self._packs: list[tuple[BinaryIO, BinaryIO]] = []  # each with its index
        self._loose: dict[str, tuple[int, int, int]] = {}  # id: descriptor, size and offset

    def hold(self, objects: Path, wanted: Container[str]) -> None:
        """As much as the limits allow. Loose ones first, since a running `gc` packs those."""
        stores = _with_alternates(objects)
        with contextlib.suppress(OSError):
            self._copy_loose(stores, wanted)
        packs = [pack for store in stores for pack in store.glob("pack/*.pack")]
        for pack in sorted(packs, key=_size, reverse=True)[:_MAX_PACKS]:
            with contextlib.suppress(OSError):
                self._packs.append((self._held(pack), self._held(pack.with_suffix(".idx"))))

    def loose(self, object_id: str, size: int) -> bytes | None:
        if object_id not in self._loose:
            return None
        header = b"blob %d\0" % size
        with contextlib.suppress(OSError, zlib.error):
            stored = os.pread(*self._loose[object_id])
            data = zlib.decompressobj().decompress(stored, len(header) + size)
            if data.startswith(header) and len(data) == len(header) + size:
                return data[len(header) :]
        return None

    @contextlib.contextmanager
    def repository(self, algorithm: str) -> Iterator[Path]:
        """A temporary git folder with the packs."""
        with tempfile.TemporaryDirectory(prefix="a3s-packs-") as name:
            folder = Path(name)
            (folder / "refs").mkdir()
            (folder / "objects/pack").mkdir(parents=True)
            (folder / "HEAD").write_text("ref: refs/heads/main\n")
            (folder / "config").write_text(
                f"[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {algorithm}\n"
            )
            for number, (pack, index) in enumerate(self._packs):
                _give_name(pack, folder / f"objects/pack/pack-{number}.pack")
                _give_name(index, folder / f"objects/pack/pack-{number}.idx")
            yield folder

    def close(self) -> None:
        self._open.close()

    def _held(self, path: Path) -> BinaryIO:
        return self._open.enter_context(open(path, "rb", buffering=0, opener=_without_waiting))

    def _copy_loose(self, stores: list[Path], wanted: Container[str]) -> None:
        copies = self._open.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        end = 0
        for object_id, path in _loose_objects(stores):
            if object_id in wanted and len(self._loose) < MAX_COPIED_FILES:
                with contextlib.suppress(OSError):
                    data = _read(path, most=min(MAX_FILE_BYTES, MAX_COPIED_BYTES - end))
                    if data and os.pwrite(copies.fileno(), data, end) == len(data):
                        self._loose[object_id] = copies.fileno(), len(data), end
                        end += len(data)


def _with_alternates(objects: Path) -> list[Path]:
    """A clone made with `--shared` or `--reference` borrows from other stores."""
    stores = [objects]
    for store in stores:
        with contextlib.suppress(OSError):
            lines = os.fsdecode(_read(f"{store}/info/alternates", most=1 << 16)).splitlines()
            stores += [store / line for line in lines if line][: _MAX_STORES - len(stores)]
    return stores


def _loose_objects(stores: list[Path]) -> Iterator[tuple[str, str]]:
    for folder in (folder for store in stores for folder in store.glob("??")):
        with contextlib.suppress(OSError):
            yield from ((folder.name + name, f"{folder}/{name}") for name in os.listdir(folder))


def _read(path: str, most: int) -> bytes:
    """Nothing if it is larger than that."""
    descriptor = _without_waiting(path, os.O_RDONLY)
    try:
        size = os.fstat(descriptor).st_size
        return os.read(descriptor, size) if size <= most else b""
    finally:
        os.close(descriptor)


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)  # a command may have put a pipe there


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _give_name(file: BinaryIO, path: Path) -> None:
    """Only Linux lets another process open a deleted file. Elsewhere it is copied."""
    if os.path.exists(held := f"/proc/{os.getpid()}/fd/{file.fileno()}"):
        path.symlink_to(held)
        return
    file.seek(0)
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
