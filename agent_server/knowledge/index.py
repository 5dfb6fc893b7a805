"""The text index: SQLite FTS5 over some files. The files are the truth, so it can be rebuilt."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import anyio.to_thread
from anyio.from_thread import check_cancelled

from a3s_acp.codec import Json, dumps, loads, valid_unicode
from agent_server.config.places import append_private
from agent_server.errors import Failure
from agent_server.knowledge.files import Listing, locked
from agent_server.knowledge.words import terms
from agent_server.workspace.text import decode, encode

T = TypeVar("T")

# Raise it when the tables or `terms` change: a passage is removed by naming its terms again.
_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE sources (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp, inode, size, problem);
CREATE INDEX unread ON sources (problem) WHERE problem IS NOT NULL;
CREATE TABLE progress (source INTEGER PRIMARY KEY, about);
CREATE TABLE passages (id INTEGER PRIMARY KEY, source, ref, start, place, heading, text);
CREATE INDEX by_source ON passages (source, place);
CREATE INDEX by_ref ON passages (ref);
CREATE VIRTUAL TABLE terms USING fts5 (
    heading, text, content='', tokenize='porter unicode61 remove_diacritics 2'
);
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_PROGRESS = "SELECT id, about FROM sources LEFT JOIN progress ON source = id WHERE path = ?"
_ADD_TERMS = "INSERT INTO terms (terms, rowid, heading, text) VALUES (?,?,?,?)"
_COMMIT_SECONDS = 1


class Passage(NamedTuple):
    ref: str  # names the whole that it is a part of: a message, a file, a memory
    start: int  # within that whole
    text: str
    heading: str = ""
    place: int = 0  # of that whole within its file


class Shelf(NamedTuple):
    """Some files, and the database that indexes them. Each has its own, so none leaks or waits."""

    database: Path
    files: Callable[[], Listing]
    # Its second argument is for notes about the file, which are kept with its passages.
    read: Callable[[Path, Json], Iterator[Passage]]
    appended: bool = False  # the files only grow, and `read` goes on from where its notes say

    async def use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Bring the index up to date, and then do this with it, in a thread."""
        return await anyio.to_thread.run_sync(self._use, work)

    def _use(self, work: Callable[[sqlite3.Connection], T], may_rebuild: bool = True) -> T:
        with locked(self.database):
            try:
                with _opened(self.database) as db:
                    self._update(db)
                    return work(db)
            except (sqlite3.Error, ValueError) as error:
                _discard(self.database)
                if not may_rebuild:
                    raise Failure(f"Cannot build the index {self.database}: {error}.") from None
        return self._use(work, may_rebuild=False)

    def _update(self, db: sqlite3.Connection) -> None:
        known, stale = dict(db.execute("SELECT path, stamp FROM sources")), []
        for path, stat in self.files():
            if known.pop(name := encode(path), None) != _stamp(stat):
                stale.append((stat.st_mtime, name, stat))
        _erase(db, [*known])
        due = time.monotonic() + _COMMIT_SECONDS
        for _, name, stat in sorted(stale):
            self._add(db, name, stat)
            if time.monotonic() > due:  # so that a cancel or a crash loses little
                db.commit()
                due = time.monotonic() + _COMMIT_SECONDS
        db.commit()

    def _add(self, db: sqlite3.Connection, name: bytes, stat: os.stat_result) -> None:
        grown = "SELECT 1 FROM sources WHERE path = ? AND inode = ? AND size < ?"
        inode = str(stat.st_ino)  # it may not fit SQLite's integers
        if not (self.appended and db.execute(grown, (name, inode, stat.st_size)).fetchone()):
            _remove(db, name)
            db.execute("INSERT INTO sources (path) VALUES (?)", [name])
        source, stored = db.execute(_PROGRESS, [name]).fetchone()
        about, problem = loads(stored or "{}"), None
        try:
            for each in self.read(Path(decode(name)), about):
                check_cancelled()
                ref, heading = valid_unicode(each.ref), valid_unicode(each.heading)
                row = None, source, ref, each.start, each.place, heading, each.text
                number = db.execute("INSERT INTO passages VALUES (?,?,?,?,?,?,?)", row).lastrowid
                db.execute(_ADD_TERMS, (None, number, terms(heading), terms(each.text)))
        except (OSError, Failure) as error:
            problem = valid_unicode(getattr(error, "strerror", None) or str(error))
        state = _stamp(stat), inode, stat.st_size, problem, source
        db.execute("UPDATE sources SET stamp=?, inode=?, size=?, problem=? WHERE id=?", state)
        db.execute("REPLACE INTO progress VALUES (?,?)", (source, dumps(about)))


async def purge(databases: list[Path], path: Path) -> None:
    """Leave nothing of this file's text in these databases."""

    def purge_one(database: Path) -> None:
        with locked(database):
            try:
                with _opened(database) as db:
                    _erase(db, [encode(str(path))])
            except sqlite3.Error:
                _discard(database)

    for database in databases:
        await anyio.to_thread.run_sync(purge_one, database)


@contextlib.contextmanager
def _opened(database: Path) -> Iterator[sqlite3.Connection]:
    append_private(database, "")
    with contextlib.closing(sqlite3.connect(database)) as db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;")
        if db.execute("PRAGMA user_version").fetchone()[0] != _VERSION:
            db.executescript(_SCHEMA)  # fails over another version's tables, which rebuilds it
        yield db


def _stamp(stat: os.stat_result) -> int:
    return hash((stat.st_ino, stat.st_size, stat.st_ctime_ns))


def _discard(database: Path) -> None:
    database.unlink(missing_ok=True)
    Path(f"{database}-journal").unlink(missing_ok=True)


def _erase(db: sqlite3.Connection, names: list[bytes]) -> None:
    if sum(_remove(db, name) for name in names):
        # Until its segments are merged, FTS5 only marks the terms as deleted.
        db.execute("INSERT INTO terms (terms) VALUES ('optimize')")
    db.commit()


def _remove(db: sqlite3.Connection, name: bytes) -> bool:
    if (found := db.execute(_PROGRESS, [name]).fetchone()) is None:
        return False
    source = found[:1]
    rows = db.execute("SELECT id, heading, text FROM passages WHERE source = ?", source)
    db.executemany(_ADD_TERMS, (("delete", n, terms(head), terms(text)) for n, head, text in rows))
    db.execute("DELETE FROM passages WHERE source = ?", source)
    db.execute("DELETE FROM progress WHERE source = ?", source)
    db.execute("DELETE FROM sources WHERE id = ?", source)
    return True
