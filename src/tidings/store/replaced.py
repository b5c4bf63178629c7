"""Reads the store that a restore replaces. It may be damaged, or at an earlier version, and is left as it was.

So it is migrated and read in one transaction, which is never committed.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import apsw
import msgspec
from msgspec import Struct

from tidings.config import ConfigError
from tidings.model.problems import Invalid
from tidings.model.time import Instant
from tidings.store import need_postgres, schema
from tidings.store.database import Transaction
from tidings.store.sqlite import files as sqlite_files
from tidings.store.sqlite.transaction import SqliteTransaction

T = TypeVar("T")
S = TypeVar("S", bound=Struct)


class Unreadable(Exception):
    """Its message is the cause."""


class Replaced:
    def __init__(self, tx: Transaction, errors: type[Exception], explain: Callable[[Exception], str] = str) -> None:
        self._tx, self._errors, self._explain = tx, errors, explain

    def read(self, work: Callable[[Transaction], T]) -> T:
        try:
            return work(self._tx)
        except (self._errors, msgspec.DecodeError, ConfigError) as error:
            raise Unreadable(self._explain(error)) from None

    def pages(self, page: Callable[[Transaction, S | None], list[S]]) -> Iterator[list[S]]:
        """`page` is given the last row so far."""
        found = self.read(lambda tx: page(tx, None))
        while found:
            yield found
            found = self.read(lambda tx: page(tx, found[-1]))  # noqa: B023 - it is called at once.


def open_replaced(place: Path | str, now: Instant) -> AbstractContextManager[Replaced]:
    """`place` is a SQLite file or the URL of a PostgreSQL database."""
    return _open_file(place, now) if isinstance(place, Path) else _open_postgres(place, now)


@contextmanager
def _open_file(path: Path, now: Instant) -> Iterator[Replaced]:
    """Nothing else can open the file meanwhile, so no later opt-out can be missed."""
    with ExitStack() as stack:
        try:
            tx = SqliteTransaction(stack.enter_context(sqlite_files.alone_with(path)), now)
        except apsw.BusyError:
            raise Invalid(f"{path} is in use. Stop every Tidings process that runs on it, then restore.") from None
        except apsw.Error as error:
            raise Unreadable(str(error)) from None
        replaced = Replaced(tx, apsw.Error)
        replaced.read(lambda _: _bring_up_to_date(tx, tx.run_script, "sqlite"))
        yield replaced


@contextmanager
def _open_postgres(url: str, now: Instant) -> Iterator[Replaced]:
    need_postgres()
    import psycopg

    from tidings.store.postgres.driver import PostgresTransaction
    from tidings.store.postgres.link import Link, Server

    server = Server(url)
    try:
        link = Link(server)
    except psycopg.Error as error:
        raise Unreadable(server.explain(error)) from None
    with closing(link):
        replaced = Replaced(tx := PostgresTransaction(link, now, 0, writing=False), psycopg.Error, server.explain)
        replaced.read(lambda _: link.execute("BEGIN ISOLATION LEVEL REPEATABLE READ"))
        replaced.read(lambda _: _bring_up_to_date(tx, tx.run_script, "postgres"))
        yield replaced


def _bring_up_to_date(tx: Transaction, run_script: Callable[[str], object], driver: str) -> None:
    if schema.version(tx) != len(schema.migrations()):
        schema.migrate(tx, run_script, driver)
