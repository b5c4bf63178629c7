"""Reads a store as it is, without creating or migrating it: the release that is running may still be an older one."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import apsw

from tidings.model.problems import Unavailable
from tidings.model.time import Instant
from tidings.store.database import Transaction
from tidings.store.sqlite.driver import BUSY_SECONDS
from tidings.store.sqlite.transaction import SqliteTransaction

T = TypeVar("T")


def in_file(path: Path, now: Instant, work: Callable[[Transaction], T]) -> T | None:
    if not path.exists():
        return None
    try:
        with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)) as file:
            file.set_busy_timeout(BUSY_SECONDS * 1000)
            file.execute("PRAGMA query_only = true; BEGIN")
            tx = SqliteTransaction(file, now)
            return work(tx) if tx.value("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'") else None
    except apsw.Error as error:
        raise Unavailable(f"Cannot read the store at {path}: {error}.") from None


def on_server(url: str, now: Instant, work: Callable[[Transaction], T]) -> T | None:
    import psycopg  # Only with the extra.

    from tidings.store.postgres.driver import PostgresTransaction
    from tidings.store.postgres.link import Link, Server

    server = Server(url)
    try:
        with closing(Link(server)) as link:
            link.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            tx = PostgresTransaction(link, now, 0, writing=False)
            return work(tx) if tx.value("SELECT to_regclass('migrations') IS NOT NULL") else None
    except psycopg.Error as error:
        raise Unavailable(f"Cannot read the store at {server.name}: {server.explain(error)}.") from None
