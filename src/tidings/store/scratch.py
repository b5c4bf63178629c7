"""A private, empty store for work that must leave the real one alone."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import apsw

from tidings.store import schema
from tidings.store.database import Transaction
from tidings.store.sqlite.transaction import SqliteTransaction


@contextmanager
def scratch() -> Iterator[Transaction]:
    """It is in memory until it outgrows SQLite's cache, and then in a temporary file without a name."""
    with closing(apsw.Connection("")) as connection, connection:
        tx = SqliteTransaction(connection, 0)
        schema.migrate(tx, tx.run_script, "sqlite")
        yield tx
