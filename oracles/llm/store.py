"""Judgements kept in SQLite, so that none is paid for twice or lost. It holds digests of texts, never texts."""

import json
import os
import random
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ...support.errors import InputError
from .claims import claim
from .concealing import without_secrets
from .judgement import COLUMNS, Judgement, Key, Names, name_cells, table_of_cells
from .schema import FORMAT_VERSION, format_of, upgrade, view_as_current

BUSY_SECONDS = 60
READING_KIB, WRITING_KIB = 200_000, 16_000  # of cache


def is_store(path: str | os.PathLike[str]) -> bool:
    """Asked of SQLite: were we to open and close the file, the locks of this process's other threads would go."""
    path = Path(path).expanduser()
    if not path.is_file() or path.stat().st_size < 512:  # the smallest page
        return False
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as db:
            db.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT
    return True


class Store:
    """A file that threads and processes may share, each through a Store of its own.

    Opened for `reading`, the file keeps its format, and need not be writable.
    """

    def __init__(self, path: str | os.PathLike[str], reading: bool = False) -> None:
        self.path = Path(path).expanduser().resolve()
        self._opened = time.time()
        with self._reporting(), ExitStack() as on_failure:
            if not reading:
                self._use_rollback_journal()
            self._db = on_failure.enter_context(closing(self._connect(reading)))
            self._db.execute(f"PRAGMA cache_size = -{READING_KIB if reading else WRITING_KIB}")
            if reading:
                view_as_current(self._db, format_of(self._db, self.path))
            else:
                with self._transaction():
                    upgrade(self._db, version := format_of(self._db, self.path))
                    if version == FORMAT_VERSION:  # that only showed that we may write
                        self._db.rollback()
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def register(self, identity: Mapping[str, Any], has_margins: bool) -> int:
        """The number under which this judge's answers are kept."""
        try:
            text = json.dumps(identity, sort_keys=True)
        except TypeError as error:
            raise InputError(f"a judge's identity must be text, numbers, lists or dicts: {error}") from None
        with self._transaction():
            self._db.execute("INSERT OR IGNORE INTO judges VALUES (NULL, ?, ?)", (text, has_margins))
            return self._db.execute("SELECT id FROM judges WHERE identity = ?", (text,)).fetchone()[0]

    def judges(self) -> dict[int, dict[str, Any]]:
        """The identity of each judge that has answered."""
        query = """SELECT id, identity FROM judges
            WHERE EXISTS (SELECT 1 FROM judgements WHERE judge = id AND unanswered IS NULL) ORDER BY id"""
        with self._reporting():
            return {number: without_secrets(json.loads(identity)) for number, identity in self._db.execute(query)}

    def has_margins(self, judge: int) -> bool:
        with self._reporting():
            return bool(self._db.execute("SELECT has_margins FROM judges WHERE id = ?", (judge,)).fetchone()[0])

    def get(self, judge: int, keys: Iterable[Key]) -> dict[Key, Judgement]:
        """A prompt that went unanswered before this store was opened is left out: it deserves another try."""
        query = """SELECT margin, tokens, time, scores, unanswered FROM judgements
            WHERE judge = ? AND prompt = ? AND replicate = ? AND (unanswered IS NULL OR time >= ?)"""
        with self._transaction("DEFERRED"):
            return {
                key: Judgement(*row) for key in keys for row in self._db.execute(query, (judge, *key, self._opened))
            }

    def put(
        self,
        judge: int,
        judgements: Mapping[Key, Judgement],
        names: Iterable[tuple[Names, bytes]] = (),
    ) -> bool:
        """Commit judgements, and the ids that prompts go by. False if any was answered before: that answer stands."""
        add = """INSERT INTO judgements VALUES (?, ?, ?, ?, ?, max(?, ?), ?, ?) ON CONFLICT (judge, prompt, replicate)
            DO UPDATE SET (margin, tokens, time, scores, unanswered)
            = (excluded.margin, excluded.tokens, excluded.time, excluded.scores, excluded.unanswered)
            WHERE unanswered IS NOT NULL"""
        # A failure must not look older than this Store, even if the clock is set back.
        rows = [
            (judge, *key, *each[:3], self._opened if each.unanswered else 0, *each[3:])
            for key, each in judgements.items()
        ]
        with self._transaction():
            added = self._db.executemany(add, rows).rowcount
            self._db.executemany(
                "INSERT OR IGNORE INTO names VALUES (?, ?, ?, ?, ?, ?)",
                [(judge, *name_cells(each), prompt) for each, prompt in names],
            )
        return added >= len(rows)

    def pairs_asked(self, judge: int, query_id: str, limit: int) -> list[tuple[str, str]]:
        query = "SELECT first, second FROM names WHERE judge = ? AND query_id = ? AND shown = '' LIMIT ?"
        with self._reporting():
            return self._db.execute(query, (judge, query_id, limit)).fetchall()

    @contextmanager
    def claim(self, judge: int, keys: Iterable[Key], limit: int) -> Iterator[list[Key]]:
        """Up to `limit` of the keys that no other thread or process is asking about."""
        with ExitStack() as held:
            with self._reporting():
                placed = ((int.from_bytes(key[0][:7]) ^ (judge << 32) ^ key[1], key) for key in keys)
                claimed = held.enter_context(claim(self.path, placed, limit))
            yield claimed

    def prompts(self, judge: int | None = None) -> pd.DataFrame:
        """All that one judge was asked, oldest first: prompts of any size, answered or not."""
        judge = self._choose(judge)
        # CROSS JOIN fixes the order. Left to itself, SQLite scans all the names for each judgement.
        query = """SELECT query_id, first, second, shown, margin, time, scores, unanswered
            FROM names CROSS JOIN judgements USING (judge, prompt) WHERE judge = ?"""
        clashes = """SELECT query_id, first, second, shown FROM names WHERE judge = ?
            GROUP BY query_id, first, second, shown HAVING count(*) > 1"""
        answered = """SELECT count(DISTINCT prompt) FROM names CROSS JOIN judgements USING (judge, prompt)
            WHERE (judge, query_id, first, second, shown) = (?, ?, ?, ?, ?)"""
        with self._transaction("DEFERRED"):
            for query_id, *shown in self._db.execute(clashes, (judge,)).fetchall():
                if self._db.execute(answered, (judge, query_id, *shown)).fetchone()[0] > 1:
                    raise InputError(
                        f"{self.path} has different texts under query {query_id}, documents "
                        f"{' and '.join(filter(None, shown))}: use the judgements.tsv that each run wrote"
                    )
            cells = self._db.execute(query, (judge,)).fetchall()
        cells.sort(key=lambda row: row[5])
        return table_of_cells([[[row[at] for row in cells] for at in range(len(COLUMNS))]], self.has_margins(judge))

    def _choose(self, judge: int | None) -> int:
        """By default the judge that holds every answer: the only one, or one that took over all of the others'."""
        judges = self.judges()
        if judge in judges:
            return judge
        if not judges:
            raise InputError(f"{self.path} has no judgements")
        lacks = """SELECT 1 FROM judgements AS other WHERE judge != :own AND unanswered IS NULL
            AND NOT EXISTS (SELECT 1 FROM judgements WHERE (judge, prompt, replicate, time, margin)
                IS (:own, other.prompt, other.replicate, other.time, other.margin))"""
        with self._reporting():
            for number in sorted(judges, reverse=True) if judge is None else ():
                if len(judges) == 1 or not self._db.execute(lacks, {"own": number}).fetchone():
                    return number
        raise InputError(f"choose a judge of {self.path}: {_describe(judges)}")

    def _connect(self, reading: bool) -> sqlite3.Connection:
        connect = partial(sqlite3.connect, timeout=BUSY_SECONDS, isolation_level=None, uri=True)
        if not reading:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            return connect(self.path.as_uri())
        try:
            with closing(connect(f"{self.path.as_uri()}?mode=rw")) as db:  # it falls back on read-only by itself
                db.execute("PRAGMA schema_version")
        except sqlite3.OperationalError:
            # Format 1 is read through side files. If they are not there and cannot be made, nobody is writing.
            side_files = any(Path(f"{self.path}-{side}").exists() for side in ("wal", "journal"))
            if side_files or os.access(self.path.parent, os.W_OK):
                raise
            return connect(f"{self.path.as_uri()}?mode=ro&immutable=1")
        return connect(f"{self.path.as_uri()}?mode=rw")

    def _use_rollback_journal(self) -> None:
        """With a rollback journal each commit lands in the one file, and no memory need be shared between machines.

        Format 1 had a write-ahead log. Leaving it moves its answers into the file, and needs the file to itself.
        """
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                with closing(self._connect(reading=False)) as db:
                    format_of(db, self.path)
                    db.execute("PRAGMA journal_mode = DELETE")
                return
            except sqlite3.OperationalError as error:  # this one statement ignores SQLite's busy time-out
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(random.SystemRandom().uniform(0, 0.05))

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[None]:
        with self._reporting(), self._db:
            self._db.execute(f"BEGIN {kind}")
            yield

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise InputError(f"cannot use the store {self.path}: {error}") from error


def _describe(judges: Mapping[int, Mapping[str, Any]]) -> str:
    """Each judge by its model, and by whatever tells it from the others."""

    def telling(name: str, value: Any) -> bool:
        return name == "model" or any(other.get(name) != value for other in judges.values())

    return "; ".join(
        f"{number} is "
        + ", ".join(f"{name}={str(value)[:40]!r}" for name, value in each.items() if telling(name, value))
        for number, each in judges.items()
    )
