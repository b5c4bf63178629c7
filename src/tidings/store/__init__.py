"""The truth about everything: SQL by subject, the migrations, and the drivers."""

from pathlib import Path

from tidings.config import ConfigError, Settings
from tidings.model.time import Clock
from tidings.store.database import Database, Transaction
from tidings.store.sqlite import Sqlite

__all__ = ["Database", "Transaction", "open_database"]

POSTGRES = ("postgresql://", "postgres://")


async def open_database(settings: Settings, clock: Clock) -> Database:
    """Connect to the store, creating or migrating it as needed."""
    path = sqlite_path(settings)
    database = Sqlite(path, clock) if path else postgres_at(settings.store.url, clock)
    await database.open()
    return database


def sqlite_path(settings: Settings) -> Path | None:
    """The store's file, or None if it is on PostgreSQL."""
    url = settings.store.url
    if url.startswith(POSTGRES):
        return None
    if not url.startswith("sqlite:///"):
        raise ConfigError("`store.url` must look like sqlite:///tidings.db or postgresql://user@host/database.")
    return settings.directory / url.removeprefix("sqlite:///")


def postgres_at(url: str, clock: Clock) -> Database:
    try:
        from tidings.store.postgres import Postgres
    except ImportError:
        raise ConfigError('PostgreSQL needs an extra: pip install "tidings[postgres]".') from None
    return Postgres(url, clock)
