"""Getting what was erased from SQLite's rows out of its files.

`secure_delete` zeroes a row and any page that comes free. That leaves two kinds of copy: earlier
versions of a page, in the write-ahead log and in the file until the log is written back, and
what stays in a page's unused space when rows that grew are moved to another.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from audition.errors import PlatformError
from audition.registry.database import Database

# Up to these sizes, a rewrite keeps writers waiting for about a second.
MOST_BYTES_TO_REWRITE = 100_000_000
_MOST_THUMBS_TO_REWRITE = 100_000
_MOST_EXCHANGES_TO_REWRITE = 100_000

_LOCK_SECONDS = 30
_READERS_MILLISECONDS = 200  # a checkpoint keeps writers out while it waits for readers
_PAUSE_SECONDS = 0.4

_THUMBS = "SELECT count(*) FROM feedback"
_EXCHANGES = "SELECT count(*) FROM exchanges"
_TRIGGERS = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
# Comments and saved chats are the only text in rows that grow. An emptied table's pages are zeroed.
_REWRITE = """
BEGIN IMMEDIATE;
{drop_triggers};
CREATE TEMP TABLE kept AS SELECT * FROM {table};
DELETE FROM {table};
INSERT INTO {table} SELECT * FROM kept;
DROP TABLE kept;
{create_triggers};
COMMIT;
"""


def clear_unused_space(registry: Database, *, comments: bool, saved_chats: bool) -> None:
    """Of the whole file while that is quick, and otherwise of the pages that hold those named."""
    start = time.monotonic()
    with _connection(registry) as connection:
        if _size(connection) <= MOST_BYTES_TO_REWRITE:
            connection.execute("VACUUM")
        else:
            if comments and _one(connection, _THUMBS) <= _MOST_THUMBS_TO_REWRITE:
                _rewrite(connection, "feedback")
            if saved_chats and _one(connection, _EXCHANGES) <= _MOST_EXCHANGES_TO_REWRITE:
                _rewrite(connection, "saved_chats")
                _rewrite(connection, "exchanges")
    time.sleep(time.monotonic() - start)  # so that a run of erasures leaves votes half the time


def compact(registry: Database) -> tuple[int, int]:
    """Rewrite the file, whatever its size. Returns its bytes before and after."""
    with _connection(registry) as connection:
        before = _size(connection)
        connection.execute("VACUUM")
        return before, _size(connection)


def empty_log(registry: Database, seconds: float) -> bool:
    """False if some reader needed the earlier pages for all that time."""
    end = time.monotonic() + seconds
    with _connection(registry) as connection:
        connection.execute(f"PRAGMA busy_timeout = {_READERS_MILLISECONDS}")
        while True:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")  # the bulk, which blocks nobody
            if not _one(connection, "PRAGMA wal_checkpoint(TRUNCATE)"):
                return True
            if time.monotonic() >= end:
                return False
            time.sleep(_PAUSE_SECONDS)


def _rewrite(connection: sqlite3.Connection, table: str) -> None:
    """Without its triggers, which would take most of the time, although no row changes."""
    triggers = dict(connection.execute(_TRIGGERS, (table,)))
    drop = ";".join(f'DROP TRIGGER "{name}"' for name in triggers)
    create = ";".join(triggers.values())
    connection.executescript(
        _REWRITE.format(table=table, drop_triggers=drop, create_triggers=create)
    )


@contextmanager
def _connection(registry: Database) -> Iterator[sqlite3.Connection]:
    """Not one of the pool's: these statements work only outside a transaction."""
    path = str(registry.engine.url.database)
    try:
        with closing(
            sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)
        ) as connection:
            connection.execute("PRAGMA secure_delete = ON")
            yield connection
    except sqlite3.OperationalError as error:
        raise PlatformError(
            f"The registry's file could not be rewritten ({error}). That takes its write lock, "
            "and free space of twice its size."
        ) from None


def _size(connection: sqlite3.Connection) -> int:
    return _one(connection, "PRAGMA page_count") * _one(connection, "PRAGMA page_size")


def _one(connection: sqlite3.Connection, query: str) -> int:
    return int(connection.execute(query).fetchall()[0][0])
