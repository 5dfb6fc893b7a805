"""Ranked search of a shelf, at a cost that does not grow with how common the words are."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from a3s_acp.codec import Json, loads
from agent_server.errors import BadInput
from agent_server.knowledge.index import Passage, Shelf
from agent_server.knowledge.words import clauses
from agent_server.workspace.text import decode

MAX_QUERY = 2000  # characters
_MOST_WORDS = 64
_MOST_SCORED = 2000
_HEADING_WEIGHT = 2.0
_RANKED = f"""
SELECT * FROM (
    SELECT rowid, -bm25(terms, {_HEADING_WEIGHT}, 1) AS score FROM terms WHERE terms MATCH ?
    ORDER BY rowid DESC LIMIT {_MOST_SCORED}
) ORDER BY score DESC, rowid DESC
"""
_COUNT = f"SELECT count(*) FROM (SELECT 1 FROM terms WHERE terms MATCH ? LIMIT {_MOST_SCORED + 1})"
_HITS = """
SELECT path, about, ref, start, text, heading, place
FROM passages JOIN sources ON passages.source = sources.id JOIN progress USING (source) WHERE
"""


class Hit(NamedTuple):
    path: Path
    about: Json  # the reader's notes on that file
    passage: Passage
    score: float = 0


class Found(NamedTuple):
    hits: list[Hit]
    unread: list[str]  # each file that could not be searched, and why

    @property
    def caveat(self) -> str:
        more = f", and {len(self.unread) - 5} more" * (len(self.unread) > 5)
        return f"Could not read {'; '.join(self.unread[:5])}{more}." * bool(self.unread)


async def search(
    shelf: Shelf,
    query: str,
    limit: int,
    keep: Callable[[Hit], bool] = lambda hit: True,
    per_ref: int = 1,
) -> Found:
    """Best first, with at most `per_ref` passages of any one message or file."""
    if len(query) > MAX_QUERY:
        raise BadInput(f"A query has at most {MAX_QUERY:,} characters.")
    if not (wanted := [*clauses(query).values()][:_MOST_WORDS]):
        raise BadInput("The query has no letters or digits to search for.")

    def work(db: sqlite3.Connection) -> Found:
        hits: list[Hit] = []
        taken: Counter[str] = Counter()
        for hit in _ranked(db, wanted):
            if taken[hit.passage.ref] < per_ref and keep(hit):
                taken[hit.passage.ref] += 1
                hits.append(hit)
            if len(hits) == limit:
                break
        problems = db.execute("SELECT path, problem FROM sources WHERE problem IS NOT NULL")
        return Found(hits, [f"{decode(path)} ({why})" for path, why in problems])

    return await shelf.use(work)


def hits_where(db: sqlite3.Connection, condition: str, *values: object) -> Iterator[Hit]:
    for path, about, *passage in db.execute(_HITS + condition, values):
        yield Hit(Path(decode(path)), loads(about), Passage(*passage))


def _ranked(db: sqlite3.Connection, wanted: list[str]) -> Iterator[Hit]:
    seen: set[int] = set()
    for expression in _expressions(db, wanted):
        for number, score in db.execute(_RANKED, [expression]).fetchall():
            if number not in seen:
                seen.add(number)
                for hit in hits_where(db, "passages.id = ?", number):
                    yield hit._replace(score=score)


def _expressions(db: sqlite3.Connection, wanted: list[str]) -> list[str]:
    """Any word may match. Where too many passages do, those with the rarer words go first."""
    counts = {clause: db.execute(_COUNT, [clause]).fetchone()[0] for clause in wanted}
    present = sorted(filter(counts.get, counts), key=counts.__getitem__)
    totals = accumulate(counts[clause] for clause in present)
    rare = present[: sum(total <= _MOST_SCORED for total in totals)]
    any_word = " OR ".join(present)
    if rare == present:
        return [any_word] * bool(present)
    return [f"({' OR '.join(rare)}) AND ({any_word})" if rare else " AND ".join(present), any_word]
