"""One model's vectors, by the digest of their text. These functions block."""

import contextlib
import heapq
import math
import operator
import sqlite3
from array import array
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from agent_server.config.places import append_private
from agent_server.errors import Failure
from agent_server.knowledge.files import locked

# Signs alone pick this many, which are then compared exactly. So no array library is needed.
_SHORTLIST = 1000
_SCHEMA = """
PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS vectors (digest BLOB UNIQUE, size, signs, vector);
CREATE INDEX IF NOT EXISTS brief ON vectors (digest, size, signs);
"""


class Vectors:
    def __init__(self, database: Path) -> None:
        self._database = database

    def missing(self, digests: Collection[bytes], size: int, prune: bool) -> set[bytes]:
        """A vector of another size is from another model that had the same name."""
        with self._opened() as db:
            stored = dict(db.execute("SELECT digest, size FROM vectors"))
            gone = [(d,) for d, n in stored.items() if n != size or (prune and d not in digests)]
            db.executemany("DELETE FROM vectors WHERE digest = ?", gone)
        return {digest for digest in digests if stored.get(digest) != size}

    def add(self, digests: Sequence[bytes], vectors: Sequence[list[float]]) -> None:
        rows = (
            (digest, len(vector), _signs(vector), array("f", _unit(vector)).tobytes())
            for digest, vector in zip(digests, vectors, strict=True)
        )
        with self._opened() as db:
            db.executemany("REPLACE INTO vectors VALUES (?,?,?,?)", rows)

    def nearest(self, query: list[float], among: Collection[bytes], most: int) -> list[bytes]:
        signs = int.from_bytes(_signs(query))
        with self._opened() as db:
            rows = db.execute("SELECT digest, signs FROM vectors WHERE size = ?", [len(query)])
            apart = (((signs ^ int.from_bytes(s)).bit_count(), d) for d, s in rows if d in among)

            def likeness(digest: bytes) -> float:
                found = db.execute("SELECT vector FROM vectors WHERE digest = ?", [digest])
                return float(sum(map(operator.mul, query, array("f", found.fetchone()[0]))))

            shortlist = [digest for _, digest in heapq.nsmallest(_SHORTLIST, apart)]
            return heapq.nlargest(most, shortlist, key=likeness)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with locked(self._database):
            append_private(self._database, "")
            try:
                with contextlib.closing(sqlite3.connect(self._database)) as db, db:
                    db.executescript(_SCHEMA)
                    yield db
            except sqlite3.Error as error:
                if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise Failure(f"Cannot use {self._database}: {error}.") from None
                self._database.unlink()
                raise Failure("The stored vectors were damaged, and will be made anew.") from None


def _unit(vector: list[float]) -> list[float]:
    length = math.hypot(*vector) or 1
    return [each / length for each in vector]


def _signs(vector: list[float]) -> bytes:
    bits = "".join("1" if each > 0 else "0" for each in vector)
    return int(bits, 2).to_bytes((len(bits) + 7) // 8)
