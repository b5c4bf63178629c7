"""The truth about everything: SQL by subject, the migrations, and the drivers."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from tidings.config import ConfigError, Settings
from tidings.model.time import Clock
from tidings.store import peeking
from tidings.store.database import Database, Transaction
from tidings.store.sqlite.driver import Sqlite

__all__ = ["Database", "Transaction", "move_to_postgres", "open_database", "peek", "sqlite_path"]

T = TypeVar("T")

POSTGRES = ("postgresql://", "postgres://")


async def open_database(settings: Settings, clock: Clock) -> Database:
    """Connect to the store, creating or migrating it as needed."""
    path = sqlite_path(settings)
    database = Sqlite(path, clock) if path else _postgres(settings.store.url, clock)
    await database.open()
    return database


def peek(settings: Settings, clock: Clock, work: Callable[[Transaction], T]) -> T | None:
    """Read one snapshot of the store, at whichever version it is. None if it has not been created."""
    if path := sqlite_path(settings):
        return peeking.in_file(path, clock.now(), work)
    need_postgres()
    return peeking.on_server(settings.store.url, clock.now(), work)


def sqlite_path(settings: Settings) -> Path | None:
    """The store's file, or None if it is on PostgreSQL."""
    url = settings.store.url
    if url.startswith(POSTGRES):
        return None
    if not url.startswith("sqlite:///"):
        raise ConfigError("`store.url` must look like sqlite:///tidings.db or postgresql://user@host/database.")
    return settings.directory / url.removeprefix("sqlite:///")


def move_to_postgres(settings: Settings, url: str, clock: Clock) -> dict[str, int]:
    """Move the SQLite store into an empty database. Returns the verified number of rows in each table."""
    path = sqlite_path(settings)
    if path is None:
        raise ConfigError("`store.url` names PostgreSQL already. Leave it on the SQLite store until that has moved.")
    if not url.startswith(POSTGRES):
        raise ConfigError("The place to move to must look like postgresql://user@host/database.")
    need_postgres()
    from tidings.store.moving import move

    return move(path, url, clock.now())


def _postgres(url: str, clock: Clock) -> Database:
    need_postgres()
    from tidings.store.postgres.driver import Postgres

    return Postgres(url, clock)


def need_postgres() -> None:
    if find_spec("psycopg") is None:
        raise ConfigError('PostgreSQL needs an extra: pip install "tidings[postgres]".')
