"""The tables of a store, and how an older one becomes today's."""

import json
import sqlite3
from pathlib import Path

from ...support.errors import InputError
from .concealing import without_secrets

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"duel")

_TABLES = {
    "judges": "(id INTEGER PRIMARY KEY, identity TEXT NOT NULL UNIQUE, has_margins INTEGER NOT NULL)",
    # One of three is set: a pair's `margin`, another prompt's `scores` as JSON, or why it went `unanswered`.
    "judgements": """(
        judge INTEGER NOT NULL, prompt BLOB NOT NULL, replicate INTEGER NOT NULL,
        margin REAL, tokens INTEGER NOT NULL, time REAL NOT NULL, scores TEXT, unanswered TEXT,
        PRIMARY KEY (judge, prompt, replicate)) WITHOUT ROWID""",
    # Apart from the judgements, because passages with one text and two ids share theirs.
    # A pair has `first` and `second`; a prompt of another size has its ids in `shown`, as JSON.
    "names": """(
        judge INTEGER NOT NULL, query_id TEXT NOT NULL, first TEXT NOT NULL, second TEXT NOT NULL,
        shown TEXT NOT NULL, prompt BLOB NOT NULL,
        PRIMARY KEY (judge, query_id, first, second, shown, prompt)) WITHOUT ROWID""",
}
_FROM_FORMAT_1 = {
    "judgements": "judge, prompt, replicate, margin, tokens, time, NULL AS scores, NULL AS unanswered",
    "names": "judge, query_id, first, second, '' AS shown, prompt",
}


def format_of(db: sqlite3.Connection, path: Path) -> int:
    """0 for a new file. One that is neither new nor ours is refused."""
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise InputError(f"{path} is a database, but not a store of judgements")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, and this duelrank reads {FORMAT_VERSION}: upgrade it")
    return version if tables else 0


def upgrade(db: sqlite3.Connection, version: int) -> None:
    """Call it in a transaction. It always writes, so a store that cannot be written fails here."""
    if version == 0:
        for table, columns in _TABLES.items():
            db.execute(f"CREATE TABLE {table} {columns}")
    elif version == 1:
        _conceal_secrets(db)
        for table, cells in _FROM_FORMAT_1.items():
            db.execute(f"ALTER TABLE {table} RENAME TO old")
            db.execute(f"CREATE TABLE {table} {_TABLES[table]}")
            db.execute(f"INSERT INTO {table} SELECT {cells} FROM old")
            db.execute("DROP TABLE old")
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _conceal_secrets(db: sqlite3.Connection) -> None:
    """Format 1 kept a request's extra fields in the clear."""
    db.execute("PRAGMA secure_delete = ON")
    judges = db.execute("SELECT * FROM judges ORDER BY id").fetchall()
    db.execute("DELETE FROM judges")  # whole pages are wiped, with any stale copy of a row
    for number, identity, has_margins in judges:
        text = json.dumps(without_secrets(json.loads(identity)), sort_keys=True)
        # Judges that differed only in a secret stay apart, by a trailing space, so that both keep their answers.
        while not db.execute("INSERT OR IGNORE INTO judges VALUES (?, ?, ?)", (number, text, has_margins)).rowcount:
            text += " "


def view_as_current(db: sqlite3.Connection, version: int) -> None:
    """Let this connection read an older store as if it were upgraded, without writing to it."""
    for table, cells in _FROM_FORMAT_1.items() if version == 1 else ():
        db.execute(f"CREATE TEMP VIEW {table} AS SELECT {cells} FROM main.{table}")
